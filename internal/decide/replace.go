package decide

import (
	"time"

	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner"
	"joiner.dev/joiner/internal/planner/budget"
)

// This file replaces single nodes outside a round: the unhealthy, and those that must go before their replacements can come.

const (
	// retryAfter spaces the plans for a node that cannot be replaced.
	retryAfter = 30 * time.Second
	// refillTakes covers a provider's next count of a reservation, by default a minute away, and the plan that follows it.
	refillTakes = 90 * time.Second
)

// census is taken once in a step, and only if it is needed.
func (st *step) census() map[string]budget.Census {
	if st.counted == nil {
		st.counted = budget.Count(st.Nodes)
	}
	return st.counted
}

func (st *step) allowed(n *model.Node, reason string) budget.Allowance {
	return budget.Allowed(st.pools[n.Pool].Disruption, st.census()[n.Pool], reason, st.Now)
}

// takeTurn reports whether a node may be planned for now. A step plans for one at most, and only on room that it has not given out.
func (st *step) takeTurn(n *model.Node) bool {
	memory := st.memory.Claims[n.Claim]
	if !st.reached(latest(memory.CoolDown, memory.Tried.Add(retryAfter), n.NominatedUntil)) {
		return false
	}
	if st.turnTaken || st.gaveRoom() {
		st.wake(st.Now.Add(Gap))
		return false
	}
	st.turnTaken, memory.Tried = true, st.Now
	st.memory.Claims[n.Claim] = memory
	st.wake(st.Now.Add(retryAfter))
	return true
}

// replaceFirst returns an action that has passed its check, or why the node's pods have no room.
func (st *step) replaceFirst(n *model.Node) (*model.Action, error) {
	action := &model.Action{Remove: []*model.Node{n}}
	var refusal error
	fault := Contain(func() error {
		action.Plan, refusal = planner.Replacement(st.Snapshot, n)
		if action.Plan == nil {
			return nil
		}
		return checkAction(st.Snapshot, action)
	})
	if fault != nil {
		st.result.Faults = append(st.result.Faults, fault)
		return nil, fault
	}
	return action, refusal
}

func terminateFirst(n *model.Node) *model.Action {
	return &model.Action{Remove: []*model.Node{n}, Plan: &model.Plan{}, TerminateFirst: true}
}

func (st *step) begin(a *model.Action, reason, detail string) {
	if a.TerminateFirst {
		detail += "; it goes first, since its replacement needs its place"
	}
	a.Reason, a.Detail = reason, detail
	st.emit(Effect{Kind: Disrupt, Nodes: a.Remove, Action: a, Reason: reason, Detail: detail})
}

// holdsScarcePlace reports whether the node's own place may be the only one for its replacement.
func (st *step) holdsScarcePlace(n *model.Node) bool {
	return st.pools[n.Pool].Replicas != nil || n.CapacityType == model.Reserved
}

// canTerminateFirst keeps a node's share of the budget in use until its replacement serves. Otherwise a
// roll would take down node after node while the first replacement was still booting.
func (st *step) canTerminateFirst(n *model.Node, allowed budget.Allowance) bool {
	unsettled := 0
	for _, other := range st.managed {
		if other.Pool != n.Pool {
			continue
		}
		if other.Action != nil && len(other.Action.Replacements) > 0 {
			// The pool has a place to spare, and will have it back.
			return false
		}
		if other.Phase == model.Starting || other.Ending {
			unsettled++
		}
	}
	if !st.holdsScarcePlace(n) || unsettled >= allowed.Nodes || !st.reached(st.memory.Pools[n.Pool].Vacated.Add(refillTakes)) {
		return false
	}
	refills := false
	// A pod that makes planning panic has been reported by replaceFirst.
	_ = Contain(func() error {
		refills = planner.CanRefill(st.Snapshot, n)
		return nil
	})
	return refills
}

// countVacating notes when an action has freed a scarce place. For a while nothing else shows that it is free, or about to be filled.
func (st *step) countVacating() {
	if !st.Settings.TerminateFirstDrift && !st.Settings.TerminateFirstRepair {
		return
	}
	vacating := map[string]int{}
	for _, n := range st.managed {
		if n.Deleted && n.Action != nil && st.pools[n.Pool] != nil && st.holdsScarcePlace(n) {
			vacating[n.Pool]++
		}
	}
	for _, pool := range st.Pools {
		memory := st.memory.Pools[pool.Name]
		if vacating[pool.Name] == memory.Vacating {
			continue
		}
		if vacating[pool.Name] < memory.Vacating {
			memory.Vacated = st.Now
		}
		memory.Vacating = vacating[pool.Name]
		st.memory.Pools[pool.Name] = memory
	}
}

// terminateDrifted removes a drifted node that no round can replace, because its replacement needs its place.
func (st *step) terminateDrifted() {
	if !st.Settings.TerminateFirstDrift {
		return
	}
	allowances := map[string]budget.Allowance{}
	for _, n := range st.managed {
		inService := n.Phase == model.Ready || n.Phase == model.NotReady
		if n.Drift == "" || !inService || st.pools[n.Pool] == nil || !st.holdsScarcePlace(n) {
			continue
		}
		allowed, known := allowances[n.Pool]
		if !known {
			allowed = st.allowed(n, model.Drifted)
			allowances[n.Pool] = allowed
		}
		if allowed.Nodes == 0 {
			st.wake(st.budgetsTurn())
			continue
		}
		if !st.takeTurn(n) || budget.Outage(st.Nodes) != "" || planner.IsShielded(st.Snapshot, n, model.Drifted) {
			continue
		}
		// One that can be replaced first is the round's.
		if _, err := st.replaceFirst(n); err != nil && st.canTerminateFirst(n, allowed) {
			st.begin(terminateFirst(n), model.Drifted, n.Drift)
		}
	}
}
