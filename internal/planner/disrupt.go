package planner

import (
	"cmp"
	"fmt"
	"slices"

	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner/budget"
	"joiner.dev/joiner/internal/planner/fit"
)

// Scope narrows or widens a round of disruption. The zero value is what the controller does.
type Scope struct {
	// Unhurried sets aside budgets, windows and timers, to show what would happen in the end.
	Unhurried bool
	// Only, if set, is the one node to examine.
	Only *model.Node
	// Spared nodes stay, because planning for their removal fails.
	Spared map[*model.Node]bool
	// Resting, if set, says what keeps a node out of every action just now.
	Resting func(*model.Node) *model.Kept
	// Accounts, by claim, are what earlier rounds found wasted. With them a move must earn its price, and with nil it need not.
	Accounts map[string]model.Account
}

// Disrupt chooses the nodes to remove or replace now: the empty, then the drifted, then those for
// which there is a cheaper arrangement.
func Disrupt(s *model.Snapshot, scope Scope) *model.Disruption {
	d := newDisrupter(s, scope)
	empty, drifted, underused := d.triage()
	d.removeEmpty(d.examined(empty))
	d.replaceDrifted(d.examined(drifted))
	if !d.stopped {
		d.restoreFloors(d.examined(underused))
		d.consolidate(underused)
	}
	d.chooseRunDown()
	for i, n := range s.Nodes {
		if kept := d.kept[i]; kept != nil && !d.removed[i] && d.examines(n) {
			kept.Node = n
			d.result.Kept = append(d.result.Kept, *kept)
		}
	}
	return d.result
}

func (s Scope) examines(n *model.Node) bool { return s.Only == nil || n == s.Only }

// examined returns those of the sites that the round may act on.
func (d *disrupter) examined(sites []int) []int {
	if d.Only == nil {
		return sites
	}
	return slices.DeleteFunc(slices.Clone(sites), func(site int) bool { return !d.examines(d.snapshot.Nodes[site]) })
}

// disrupter builds one round. Each accepted action stays in the planner's state, so the next cannot
// count on the same room.
type disrupter struct {
	// planner is nil until compile. Most rounds find nothing to try, and never pay for it.
	*planner
	Scope
	snapshot *model.Snapshot
	// holdings are the planner's too, and follow each accepted action.
	holdings      *holdings
	replicaCounts map[workload]int
	// waste is, by pool, the share of the candidates' price that their pods do not earn.
	waste   map[string]float64
	guards  *guards
	pools   map[string]*model.Pool
	classOf map[*model.PodClass]*fit.Class
	census  map[string]budget.Census
	totals  map[string]poolTotals
	allowed map[[2]string]budget.Allowance
	// taken counts each pool's nodes in this round's actions.
	taken map[string]int

	// By site: what keeps the node, why it has drifted, and whether it goes or gets pods in this round.
	kept               []*model.Kept
	drift              []string
	removed, receiving []bool
	// buffered is, by site, the room that CapacityBuffers hold.
	buffered map[int][]model.PodGroup
	// stopped is set once an action was planned outside the shared state.
	stopped bool
	result  *model.Disruption
}

type poolTotals struct {
	price, disturbance float64
}

func newDisrupter(s *model.Snapshot, scope Scope) *disrupter {
	d := &disrupter{
		Scope: scope, snapshot: s, holdings: newHoldings(s), guards: newGuards(s), pools: map[string]*model.Pool{}, classOf: map[*model.PodClass]*fit.Class{},
		census: budget.Count(s.Nodes), totals: map[string]poolTotals{}, allowed: map[[2]string]budget.Allowance{}, taken: map[string]int{},
		kept: make([]*model.Kept, len(s.Nodes)), drift: make([]string, len(s.Nodes)),
		removed: make([]bool, len(s.Nodes)), receiving: make([]bool, len(s.Nodes)),
		buffered: map[int][]model.PodGroup{}, result: &model.Disruption{Eligible: map[string]int{}},
	}
	for _, pool := range s.Pools {
		d.pools[pool.Name] = pool
	}
	for _, n := range s.Nodes {
		if n.Claim != "" && n.Phase != model.Leaving {
			total := d.totals[n.Pool]
			d.totals[n.Pool] = poolTotals{total.price + n.Bill(), total.disturbance + Disturbance(n)}
		}
	}
	if scope.Unhurried {
		d.Accounts = nil
	}
	d.accrue()
	if len(s.Pending) > 0 {
		d.compile()
	}
	return d
}

// compile makes the planner's state, with the pending pods in it.
func (d *disrupter) compile() {
	if d.planner != nil {
		return
	}
	s := d.snapshot
	var pods []model.PodGroup
	list := func(groups []model.PodGroup) {
		for _, g := range groups {
			if _, listed := d.classOf[g.Class]; !listed && g.Class.Movable() {
				d.classOf[g.Class], pods = nil, append(pods, g)
			}
		}
	}
	list(s.Pending)
	for _, n := range s.Nodes {
		if n.Claim != "" && n.Phase != model.Leaving && !d.Spared[n] {
			list(n.Pods)
		}
	}
	d.planner = newPlanner(s, pods)
	d.planner.holdings = d.holdings
	for _, c := range d.Classes {
		for _, m := range c.Members {
			d.classOf[m.Class] = c
		}
	}
	// Pending pods have first call on spare room and on the limits.
	pending := d.place(d.classesFor(withoutBuffers(s.Pending)))
	d.keep(pending)
	*d.holdings = *pending.holdings
	d.placeBuffers()
	d.keepPreferences = true
	// A running pod is moved only to room that is there, or is bought for it. A starting node may never be usable,
	// and from one that is due to go the pod would be evicted again.
	for i, n := range s.Nodes {
		d.Sites[i].Open = d.Sites[i].Open && n.Phase == model.Ready && !d.isDueToGo(n)
		if d.removed[i] {
			d.Vacate(i)
		}
	}
}

func (d *disrupter) isDueToGo(n *model.Node) bool {
	pool := d.pools[n.Pool]
	if n.Drift == "" && !d.isExpiring(n) || pool == nil || d.guards.shield(n, model.Drifted) != nil {
		return false
	}
	// While drift is forbidden, as outside a window, the node may be there for a long time yet.
	return d.Unhurried || d.mayDisrupt(pool, model.Drifted)
}

// classesFor returns the compiled classes of some pods, with just those pods as members.
func (d *disrupter) classesFor(groups []model.PodGroup) []*fit.Class {
	var classes []*fit.Class
	copies := map[*fit.Class]*fit.Class{}
	for _, g := range groups {
		if !g.Class.Movable() {
			continue
		}
		whole := d.classOf[g.Class]
		part := copies[whole]
		if part == nil {
			part = new(*whole)
			part.Members, part.Count = nil, 0
			copies[whole], classes = part, append(classes, part)
		}
		part.Members, part.Count = append(part.Members, g), part.Count+g.Count
	}
	d.steps += 100 * len(groups)
	return classes
}

// keep makes an outcome part of the round. Room under the limits that it frees is not counted on,
// since the action may yet fail.
func (d *disrupter) keep(result *outcome) {
	for _, s := range result.onNodes {
		d.receiving[s.site] = true
	}
	d.keepQuotas(result)
}

func (d *disrupter) keepQuotas(result *outcome) {
	for i, left := range result.quotas {
		d.quotas.left[i] = min(d.quotas.left[i], left)
	}
}

// triage sorts the managed nodes by the reason for which they could go, and notes what keeps the rest.
func (d *disrupter) triage() (empty, drifted, underused []int) {
	for i, n := range d.snapshot.Nodes {
		if n.Claim == "" {
			continue
		}
		if d.kept[i] = d.busy(i); d.kept[i] != nil {
			continue
		}
		if d.drift[i] = cmp.Or(n.Drift, d.daemonDrift(n), d.nearExpiry(n)); d.drift[i] != "" {
			if d.kept[i] = d.guards.shield(n, model.Drifted); d.kept[i] == nil {
				drifted = append(drifted, i)
			}
		}
		unused := isEmpty(n) && len(d.buffered[i]) == 0
		switch kept := d.againstConsolidation(n, unused); {
		case kept != nil:
			d.kept[i] = cmp.Or(d.kept[i], kept)
		case unused:
			empty = append(empty, i)
		default:
			underused = append(underused, i)
			d.kept[i] = &model.Kept{Cause: model.CauseNotExamined, Detail: "the search has not come to it yet"}
		}
	}
	d.result.Eligible[model.Empty], d.result.Eligible[model.Drifted], d.result.Eligible[model.Underutilized] = len(empty), len(drifted), len(underused)
	return empty, drifted, underused
}

func (d *disrupter) busy(site int) *model.Kept {
	switch n := d.snapshot.Nodes[site]; {
	case n.Phase == model.Starting:
		return &model.Kept{Cause: model.CauseBusy, Detail: "it is still starting"}
	case n.Phase == model.Leaving:
		return &model.Kept{Cause: model.CauseBusy, Detail: "it is leaving already"}
	case d.pools[n.Pool] == nil:
		return &model.Kept{Cause: model.CausePolicy, Detail: "its pool " + n.Pool + " is not known"}
	case n.Foreign:
		return &model.Kept{Cause: model.CausePolicy, Detail: "it is another autoscaler's"}
	case d.Spared[n]:
		return &model.Kept{Cause: model.CauseNotExamined, Detail: "planning its removal fails, which is a bug in Joiner"}
	case d.receiving[site]:
		return wanted()
	case !d.Unhurried && d.snapshot.Now.Before(n.NominatedUntil):
		return &model.Kept{Cause: model.CauseTooRecent, Detail: "it has just been chosen for pods", Until: n.NominatedUntil}
	case !d.Unhurried && d.Resting != nil:
		return d.Resting(n)
	}
	return nil
}

func wanted() *model.Kept {
	return &model.Kept{Cause: model.CauseBusy, Detail: "its room is wanted for pods that are pending or moving"}
}

func (d *disrupter) againstConsolidation(n *model.Node, empty bool) *model.Kept {
	pool := d.pools[n.Pool]
	kept := cmp.Or(policyAgainst(n, pool, empty), d.guards.shield(n, model.Underutilized))
	if kept == nil && !d.Unhurried {
		return timersAgainst(n, pool, empty, d.snapshot.Now)
	}
	return kept
}

// spare is how many more of the pool's nodes may go for a reason in this round.
func (d *disrupter) spare(pool, reason string) int {
	if d.Unhurried {
		return len(d.snapshot.Nodes)
	}
	allowance, known := d.allowed[[2]string{pool, reason}]
	if !known {
		allowance = budget.Allowed(d.pools[pool].Disruption, d.census[pool], reason, d.snapshot.Now)
		if outage := budget.Outage(d.snapshot.Nodes); outage != "" {
			allowance = budget.Allowance{Why: outage}
		}
		d.allowed[[2]string{pool, reason}] = allowance
	}
	return allowance.Nodes - d.taken[pool]
}

// available reports whether a node can still join an action, and notes why not.
func (d *disrupter) available(site int, reason string) bool {
	pool := d.snapshot.Nodes[site].Pool
	switch {
	case d.removed[site]:
	case d.receiving[site]:
		d.kept[site] = wanted()
	case d.spare(pool, reason) <= 0 && d.drift[site] != "" && reason != model.Drifted:
		// Why it is not replaced has been noted, and matters more.
	case d.spare(pool, reason) <= 0:
		d.kept[site] = &model.Kept{Cause: model.CauseBudget, Detail: "it could go as " + reason + ", but " + d.allowed[[2]string{pool, reason}].Why}
		if reason == model.Underutilized {
			d.kept[site].Detail = "it is not considered for consolidation: " + d.allowed[[2]string{pool, reason}].Why
		}
	default:
		return true
	}
	return false
}

// try vacates the nodes and places their pods. The caller undoes it, or accepts it.
func (d *disrupter) try(sites []int) *outcome {
	var pods []model.PodGroup
	for _, site := range sites {
		d.Vacate(site)
		d.quotas.charge(d.Sites[site].Node, -1)
		d.holdings.addNode(d.Sites[site].Node, -1)
		pods = append(pods, d.podsAt(site)...)
	}
	result := d.place(d.classesFor(pods))
	for _, site := range sites {
		d.quotas.charge(d.Sites[site].Node, 1)
		d.holdings.addNode(d.Sites[site].Node, 1)
	}
	return result
}

// tryApart is try with room bought for all the pods.
func (d *disrupter) tryApart(sites []int) *outcome {
	roomy := d.roomy
	d.roomy = nil
	defer func() { d.roomy = roomy }()
	return d.try(sites)
}

func (d *disrupter) accept(reason, detail string, sites []int, result *outcome) *model.Action {
	d.keep(result)
	plan := d.assemble(result)
	nameNodes(plan)
	return d.record(reason, detail, sites, plan)
}

func (d *disrupter) record(reason, detail string, sites []int, plan *model.Plan) *model.Action {
	action := &model.Action{Reason: reason, Detail: detail, Plan: plan, Buffered: asRoom(plan)}
	covered := d.holdings.ledger.Covered()
	for _, site := range sites {
		n := d.snapshot.Nodes[site]
		action.Remove, d.removed[site] = append(action.Remove, n), true
		d.taken[n.Pool]++
		d.holdings.addNode(n, -1)
	}
	for _, n := range plan.Nodes {
		d.holdings.addPlanned(n, 1)
	}
	action.Covered = d.holdings.ledger.Covered() - covered
	d.result.Actions = append(d.result.Actions, action)
	return action
}

func (d *disrupter) removeEmpty(sites []int) {
	slices.SortStableFunc(sites, func(a, b int) int { return cmp.Compare(d.snapshot.Nodes[b].Price, d.snapshot.Nodes[a].Price) })
	for _, site := range sites {
		if !d.available(site, model.Empty) {
			continue
		}
		if kept := d.neededForFloor(d.snapshot.Nodes[site]); kept != nil {
			d.kept[site] = kept
			continue
		}
		if !slices.ContainsFunc(d.snapshot.Nodes[site].Pods, func(g model.PodGroup) bool { return g.Class.Movable() }) && d.planner == nil {
			d.record(model.Empty, "the node is empty", []int{site}, &model.Plan{})
			continue
		}
		d.compile()
		// Pods that cost nothing to evict still need room: a node bought for them would be empty in its turn.
		mark := d.Mark()
		result := d.try([]int{site})
		if len(result.unplaced) == 0 && (len(result.purchases) == 0 || d.Sites[site].Node.Phase == model.NotReady) {
			d.accept(model.Empty, "the node is empty", []int{site}, result)
			continue
		}
		d.Undo(mark)
		d.kept[site] = &model.Kept{Cause: model.CauseNoRoom, Detail: "its pods cost nothing to evict, but no other node has room for them"}
	}
}

// homeless explains a failed attempt by its first unplaced pod. The attempt must not be undone yet.
func (d *disrupter) homeless(result *outcome) *model.Kept {
	class := result.unplaced[0].class
	pod := class.Members[0].Class
	d.steps += len(d.Sites) * len(d.pools)
	return &model.Kept{Cause: model.CauseNoRoom,
		Detail: fmt.Sprintf("a pod of %s/%s would have nowhere to go: %s", pod.Namespace, pod.Workload, d.reasonFor(class, result.quotas))}
}
