package decide

import (
	"fmt"
	"slices"

	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner/budget"
)

// poolHealth counts a pool's nodes, the unhealthy ones, and those of them that are being deleted by force.
type poolHealth struct{ nodes, unhealthy, forced int }

// repair replaces the nodes that have been unhealthy for too long, the longest overdue first.
func (st *step) repair() {
	if !st.Settings.NodeRepair {
		return
	}
	due := slices.DeleteFunc(slices.Clone(st.managed), func(n *model.Node) bool {
		return n.Unhealthy == "" || st.isForced(n) || st.isFrozen(n) || !st.reached(n.RepairAt)
	})
	if len(due) == 0 {
		return
	}
	slices.SortStableFunc(due, func(a, b *model.Node) int { return a.RepairAt.Compare(b.RepairAt) })
	health := st.healthByPool()
	for _, n := range due {
		switch why := vetoOfRepair(n, health[n.Pool]); {
		case n.Phase == model.Leaving && !st.Settings.LegacyRepair:
		case why != "":
			st.blockRepair(n, why)
		case st.Settings.LegacyRepair:
			st.forceRepair(n, health[n.Pool])
		case n.Phase == model.Starting:
			// It has never served, so there is nothing for a budget or a replacement to protect.
			st.delete(n, Unhealthy, n.Unhealthy)
		case st.pools[n.Pool] != nil:
			st.replaceUnhealthy(n)
		}
	}
}

func (st *step) healthByPool() map[string]*poolHealth {
	health := map[string]*poolHealth{}
	for _, n := range st.managed {
		if health[n.Pool] == nil {
			health[n.Pool] = &poolHealth{}
		}
		h := health[n.Pool]
		h.nodes++
		if n.Unhealthy != "" {
			h.unhealthy++
		}
		if n.Unhealthy != "" && st.isForced(n) {
			h.forced++
		}
	}
	return health
}

func (st *step) isForced(n *model.Node) bool {
	return n.Deleted && !n.Deadline.IsZero() && !n.Deadline.After(st.Now)
}

// vetoOfRepair holds back when more than a fifth of a pool is unhealthy, since new nodes would most likely be so too.
func vetoOfRepair(n *model.Node, h *poolHealth) string {
	if n.Shifted {
		return "its zone is under a zonal shift"
	}
	if n.DoNotRepair {
		return "the node has the annotation karpenter.sh/do-not-repair"
	}
	if h.unhealthy > (h.nodes+4)/5 {
		return fmt.Sprintf("%d of the pool's %d nodes are unhealthy, which is more than a fifth", h.unhealthy, h.nodes)
	}
	return ""
}

func (st *step) blockRepair(n *model.Node, why string) {
	st.emit(Effect{Kind: Warn, Nodes: []*model.Node{n}, Reason: "NodeRepairBlocked", Detail: why})
}

func (st *step) forceRepair(n *model.Node, h *poolHealth) {
	if pool := st.pools[n.Pool]; pool != nil {
		allowed := budget.LegacyRepairs(pool.Disruption, budget.Census{Nodes: h.nodes, Disrupted: h.forced}, st.Now)
		if allowed.Nodes == 0 {
			st.wake(st.budgetsTurn())
			st.blockRepair(n, allowed.Why)
			return
		}
	}
	h.forced++
	st.delete(n, Unhealthy, n.Unhealthy)
}

func (st *step) replaceUnhealthy(n *model.Node) {
	allowed := st.allowed(n, model.Unhealthy)
	if allowed.Nodes == 0 {
		st.wake(st.budgetsTurn())
		st.blockRepair(n, allowed.Why)
		return
	}
	if !st.takeTurn(n) {
		return
	}
	action, err := st.replaceFirst(n)
	if err != nil && st.Settings.TerminateFirstRepair && st.canTerminateFirst(n, allowed) {
		action, err = terminateFirst(n), nil
	}
	if err != nil {
		st.blockRepair(n, err.Error())
		return
	}
	st.begin(action, model.Unhealthy, n.Unhealthy)
}
