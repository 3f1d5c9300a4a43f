package decide

import (
	"errors"
	"fmt"
	"slices"

	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner/budget"
)

// restate puts an action in terms of another snapshot's nodes.
func restate(a *model.Action, s *model.Snapshot) (*model.Action, error) {
	current := func(then *model.Node) *model.Node {
		at := slices.IndexFunc(s.Nodes, func(n *model.Node) bool { return n.Claim == then.Claim && (n.Claim != "" || n.Name == then.Name) })
		if at < 0 {
			return nil
		}
		return s.Nodes[at]
	}
	plan := *a.Plan
	plan.Existing = nil
	rebased := &model.Action{Reason: a.Reason, Detail: a.Detail, Plan: &plan, Buffered: a.Buffered, Covered: a.Covered, TerminateFirst: a.TerminateFirst}
	for _, then := range a.Remove {
		n := current(then)
		if n == nil || n.Phase != then.Phase || isVetoed(n, a.Reason) || !slices.Equal(n.Pods, then.Pods) {
			return nil, fmt.Errorf("node %s has changed", then.Name)
		}
		rebased.Remove = append(rebased.Remove, n)
	}
	for _, e := range a.Plan.Existing {
		n := current(e.Node)
		if n == nil || n.Phase != model.Ready {
			return nil, fmt.Errorf("node %s has gone, or is not ready", e.Node.Name)
		}
		plan.Existing = append(plan.Existing, model.Placement{Node: n, Pods: e.Pods})
	}
	return rebased, nil
}

// isVetoed reports whether a zonal shift or the node's own annotation forbids an action.
func isVetoed(n *model.Node, reason string) bool {
	if n.Shifted {
		return true
	}
	if reason == model.Unhealthy {
		return n.DoNotRepair
	}
	return n.DoNotDisrupt
}

// Rebase restates an action in terms of a later snapshot, or says why it no longer holds there.
func Rebase(a *model.Action, s *model.Snapshot) (*model.Action, error) {
	rebased, err := restate(a, s)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(rebased.Remove, func(n *model.Node) bool { return s.Now.Before(n.NominatedUntil) }) {
		return nil, errors.New("a node has just been chosen for pods")
	}
	going, census := map[string]int{}, budget.Count(s.Nodes)
	for _, n := range rebased.Remove {
		at := slices.IndexFunc(s.Pools, func(pool *model.Pool) bool { return pool.Name == n.Pool })
		if at < 0 {
			return nil, errors.New("its pool has gone")
		}
		going[n.Pool]++
		if allowed := budget.Allowed(s.Pools[at].Disruption, census[n.Pool], a.Reason, s.Now); allowed.Nodes < going[n.Pool] {
			return nil, errors.New(allowed.Why)
		}
	}
	return rebased, checkAction(s, rebased)
}
