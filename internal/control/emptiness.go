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
	"joiner.dev/joiner/internal/watch"
)

// emptyFor is the least time that a node must have been empty, so that pods being replaced can return to it.
const emptyFor = 5 * time.Second

// runEmptiness removes the nodes that have been empty for their pool's consolidateAfter.
func (c *Controller) runEmptiness(ctx context.Context) error {
	return c.repeat(ctx, "removing empty nodes", c.fleetChanged, time.Second, func(ctx context.Context) (time.Duration, error) {
		var wait time.Duration
		var empty []*model.Node
		for _, n := range c.state.Snapshot().Nodes {
			if at, removable := c.removableAt(n); removable && time.Now().Before(at) {
				wait = sooner(wait, until(at))
			} else if removable {
				empty = append(empty, n)
			}
		}
		return wait, errors.Join(inParallel(empty, func(n *model.Node) error { return c.removeEmpty(ctx, watch.IDOf(n)) })...)
	})
}

// removableAt returns when a node may go for being empty, if it stays as it is.
func (c *Controller) removableAt(n *model.Node) (time.Time, bool) {
	m, pool, room := c.state.Machine(watch.IDOf(n)), c.state.Pool(n.Pool), c.buffered.Load()
	if m.Claim == nil || pool == nil || room == nil || c.providerOf(m.Claim.Spec.NodeClassRef) == nil ||
		pool.Replicas != nil || pool.Disruption.ConsolidateAfter == model.Never ||
		n.Phase != model.Ready || !isVacant(n) || len(room.on[watch.IDOf(n)]) > 0 || !condition.IsTrue(m.Claim, karpv1.ConditionInitialized) {
		return time.Time{}, false
	}
	quiet := slices.MaxFunc([]time.Time{n.LastPodEvent, condition.Get(m.Claim, karpv1.ConditionInitialized).LastTransitionTime.Time}, time.Time.Compare)
	return slices.MaxFunc([]time.Time{quiet.Add(max(pool.Disruption.ConsolidateAfter, emptyFor)), n.NominatedUntil}, time.Time.Compare), true
}

func isVacant(n *model.Node) bool {
	return !n.DoNotDisrupt && evictionCost(n) == 0 &&
		!slices.ContainsFunc(n.Pods, func(g model.PodGroup) bool { return g.Class.Protected(time.Now()) })
}

func (c *Controller) removeEmpty(ctx context.Context, id watch.ID) error {
	m := c.state.Machine(id)
	if m.Claim == nil || m.Node == nil {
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
