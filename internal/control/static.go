package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"joiner.dev/joiner/api/condition"
	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/watch"
)

// The planner buys what a static pool lacks. This file removes what it has too much of.

func staticShortfall(pool *model.Pool, used usage) bool {
	return pool.Replicas != nil && pool.NotReady == "" && used.nodes < *pool.Replicas
}

func anyStaticShortfall(snapshot *model.Snapshot) bool {
	usages := usageOf(snapshot)
	return slices.ContainsFunc(snapshot.Pools, func(pool *model.Pool) bool { return staticShortfall(pool, usages[pool.Name]) })
}

// scaleIn deletes a static pool's surplus: unlaunched claims first, then empty nodes, then those cheapest to disturb.
func (c *Controller) scaleIn(ctx context.Context, pool *model.Pool, snapshot *model.Snapshot) error {
	source := watch.Get[*karpv1.NodePool](c.state, "", pool.Name)
	if pool.Replicas == nil || !c.options.Gates.StaticCapacity || source == nil || c.providerOf(source.Spec.Template.Spec.NodeClassRef) == nil {
		return nil
	}
	type candidate struct {
		claim *karpv1.NodeClaim
		rank  int
		cost  float64
	}
	var candidates []candidate
	for _, n := range snapshot.Nodes {
		if n.Pool != pool.Name || n.Phase == model.Leaving {
			continue
		}
		if claim := watch.Get[*karpv1.NodeClaim](c.state, "", n.Claim); claim != nil {
			candidates = append(candidates, candidate{claim, scaleInRank(claim, n), evictionCost(n)})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Or(a.rank-b.rank, cmp.Compare(a.cost, b.cost)) })
	surplus := candidates[:max(0, len(candidates)-*pool.Replicas)]
	return errors.Join(inParallel(surplus, func(s candidate) error {
		if s.claim.UID == "" {
			// It is still being created, and its creation brings another pass.
			return nil
		}
		if err := remove(ctx, c, s.claim); err != nil {
			return err
		}
		c.record(Decision{Action: ScaleIn, Nodes: []string{s.claim.Name},
			Detail: fmt.Sprintf("removing %s: pool %s has %d replicas", s.claim.Name, pool.Name, *pool.Replicas)})
		return nil
	})...)
}

func scaleInRank(claim *karpv1.NodeClaim, n *model.Node) int {
	switch {
	case !condition.IsTrue(claim, karpv1.ConditionLaunched):
		return 0
	case n.DoNotDisrupt || slices.ContainsFunc(n.Pods, func(g model.PodGroup) bool { return g.Class.Protected(time.Now()) }):
		return 3
	case evictionCost(n) == 0:
		return 1
	}
	return 2
}

// evictionCost is zero for a node that counts as empty.
func evictionCost(n *model.Node) float64 {
	cost := 0.0
	for _, g := range n.Pods {
		if g.Class.Movable() {
			cost += max(0, g.Class.EvictionCost) * float64(g.Count)
		}
	}
	return cost
}
