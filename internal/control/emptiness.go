package control

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"joiner.dev/joiner/api/condition"
	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner"
	"joiner.dev/joiner/internal/watch"
)

// runEmptiness removes the nodes that have been empty for their pool's consolidateAfter, within its budgets.
func (c *Controller) runEmptiness(ctx context.Context) error {
	return c.repeat(ctx, "removing empty nodes", c.fleetChanged, time.Second, func(ctx context.Context) (time.Duration, error) {
		snapshot := c.state.Snapshot()
		if !slices.ContainsFunc(snapshot.Nodes, func(n *model.Node) bool { return n.Claim != "" && n.Phase == model.Ready && isVacant(n) }) {
			return 0, nil
		}
		var empty []*model.Node
		for _, action := range planner.Disrupt(snapshot, planner.Scope{SkipSearch: true}).Actions {
			if action.Reason == model.Empty {
				empty = append(empty, action.Remove...)
			}
		}
		// The timers and schedules that keep the other empty nodes run out without any event.
		return 2 * time.Second, errors.Join(inParallel(empty, func(n *model.Node) error { return c.removeEmpty(ctx, watch.IDOf(n)) })...)
	})
}

func isVacant(n *model.Node) bool {
	return !n.DoNotDisrupt && evictionCost(n) == 0 &&
		!slices.ContainsFunc(n.Pods, func(g model.PodGroup) bool { return g.Class.Protected(time.Now()) })
}

func (c *Controller) removeEmpty(ctx context.Context, id watch.ID) error {
	m := c.state.Machine(id)
	if m.Claim == nil || m.Node == nil || c.providerOf(m.Claim.Spec.NodeClassRef) == nil {
		return nil
	}
	if err := c.rereadPods(ctx, m.Node.Name); err != nil {
		return err
	}
	c.deciding.Lock()
	n := c.state.View(id)
	vacant := n != nil && isVacant(n)
	c.state.SetLeaving(id, vacant)
	c.deciding.Unlock()
	if !vacant {
		return nil
	}
	defer c.state.SetLeaving(id, false)
	claim, err := editStatus(ctx, c, m.Claim, func(claim *karpv1.NodeClaim) {
		condition.Set(claim, karpv1.ConditionDisruptionReason, metav1.ConditionTrue, model.Empty, model.Empty, time.Now())
	})
	if err == nil {
		err = remove(ctx, c, claim)
	}
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	c.events.normal(claim, "DisruptionTerminating", "Disrupting NodeClaim: Empty")
	c.metrics.claimsDisrupted.WithLabelValues("empty", n.Pool, n.CapacityType).Inc()
	c.metrics.disruptions.WithLabelValues("delete", "empty", "empty").Inc()
	c.record(Decision{Action: model.Empty, Nodes: []string{n.Name}, HourlyCost: -n.Price, Detail: "removing " + n.Name + ", which is empty"})
	return nil
}
