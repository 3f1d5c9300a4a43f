package planner

import (
	"cmp"
	"slices"

	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner/budget"
	"joiner.dev/joiner/internal/planner/fit"
)

// kube-scheduler sends each new pod to the emptiest node, so no node ever empties by itself. Steering new pods away from
// the nodes that are to go lets pods that end do the work of evictions, and lets a node that protected jobs hold run dry.
// The steering is a preference, which keeps no pod from a node, so an estimate is enough to choose the nodes.

// chooseRunDown lists the nodes that wait to be replaced, and those that their pool could do without.
func (d *disrupter) chooseRunDown() {
	if d.Accounts == nil {
		return
	}
	staying := map[string][]int{}
	for site, n := range d.snapshot.Nodes {
		pool := d.pools[n.Pool]
		if n.Claim == "" || n.Foreign || pool == nil || n.Phase != model.Ready || n.Cordoned || d.removed[site] {
			continue
		}
		outdated := n.Drift != "" || d.isExpiring(n)
		if outdated && !n.DoNotDisrupt && d.mayDisrupt(pool, model.Drifted) {
			d.result.RunDown = append(d.result.RunDown, n)
		} else {
			staying[n.Pool] = append(staying[n.Pool], site)
		}
	}
	left := d.holdings
	for _, pool := range d.snapshot.Pools {
		if d.mayDisrupt(pool, model.Empty) {
			left = d.runDownSurplus(staying[pool.Name], left)
		}
	}
}

// mayDisrupt reports whether a pool's windows and budgets allow a reason at all just now.
func (d *disrupter) mayDisrupt(pool *model.Pool, reason string) bool {
	return budget.Allowed(pool.Disruption, budget.Census{Nodes: 1}, reason, d.snapshot.Now).Nodes > 0
}

// runDownSurplus takes those of a pool's nodes that have the fewest pods for their price, for as long as its spare room
// adds up to them. It returns the holdings without them.
func (d *disrupter) runDownSurplus(sites []int, left *holdings) *holdings {
	type candidate struct {
		*model.Node
		podsPerDollar float64
	}
	var candidates []candidate
	var spare model.Resources
	for _, site := range sites {
		n := d.snapshot.Nodes[site]
		spare = spare.Plus(n.Allocatable, 1).Plus(model.Requested(n.Pods), -1).Plus(model.Requested(d.buffered[site]), -1)
		if len(d.buffered[site]) == 0 && d.mayEmpty(n) {
			candidates = append(candidates, candidate{n, Disturbance(n) / n.Bill() / float64(persistence(n))})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.podsPerDollar, b.podsPerDollar) })
	open := len(sites)
	for _, c := range candidates {
		if open == 1 || !c.Allocatable.Within(model.Resources{}.Plus(spare, persistence(c.Node))) {
			continue
		}
		if left.matter() {
			after := left.clone()
			after.addNode(c.Node, -1)
			if after.sunkFloor(left) != nil || after.ledger.Covered() < left.ledger.Covered()-negligible {
				continue
			}
			left = after
		}
		d.result.RunDown, spare = append(d.result.RunDown, c.Node), spare.Plus(c.Allocatable, -1)
		open--
	}
	return left
}

// persistence keeps the taint from moving with every pod: a node that has it need only be half as good a choice.
func persistence(n *model.Node) int {
	if n.RunningDown {
		return 2
	}
	return 1
}

// mayEmpty reports whether the node would be removed once empty, at a saving, and no pod prefers to be on it.
func (d *disrupter) mayEmpty(n *model.Node) bool {
	// To kube-scheduler a soft taint outweighs any other preference.
	preferred := !d.snapshot.Settings.IgnorePreferences && slices.ContainsFunc(n.Pods, func(g model.PodGroup) bool {
		return g.Class.Movable() && fit.HasPreferences(g.Class)
	})
	return n.Price > 0 && !n.DoNotDisrupt && !preferred && policyAgainst(n, d.pools[n.Pool], true) == nil
}
