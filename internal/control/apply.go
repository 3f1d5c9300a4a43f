package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/rand"

	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/order"
	"joiner.dev/joiner/internal/watch"
)

// commitment is a plan that is in the state, and whose claims are still to be created.
type commitment struct {
	// reason labels the metric of created claims.
	reason string
	// claims has one for each new node of the plan, in its order.
	claims []*karpv1.NodeClaim
}

// commit makes a verified plan part of the state: its claims count as capacity and against limits,
// and its pods have their promises. It writes nothing. The caller has held c.deciding since the plan's
// snapshot, and goes on to createClaims, for which it need not hold it.
func (c *Controller) commit(plan *model.Plan) (*commitment, error) {
	pools := make([]*karpv1.NodePool, len(plan.Nodes))
	for i, n := range plan.Nodes {
		// A claim carries its pool's hash, so it must be made from the very pool that was planned with.
		if pools[i] = c.state.SourceOf(n.Pool); pools[i] == nil {
			c.podPending.raise()
			return nil, fmt.Errorf("NodePool %s changed while it was planned for", n.Pool.Name)
		}
	}
	decision, committed := rand.String(8), &commitment{reason: "provisioned"}
	var orders []order.Order
	var assignments []watch.Assignment
	for i, n := range plan.Nodes {
		claim, o := newClaim(pools[i], n, c.freeName(n.Pool.Name)), order.New(n, decision)
		o.Attach(claim)
		c.state.Assume(claim.DeepCopy())
		committed.claims, orders = append(committed.claims, claim), append(orders, o)
		assignments = append(assignments, watch.Assignment{To: watch.ID{Claim: claim.Name}, Pods: n.Pods, Bought: true})
	}
	for _, e := range plan.Existing {
		assignments = append(assignments, watch.Assignment{To: watch.IDOf(e.Node), Pods: e.Pods})
	}
	for i, pods := range c.state.Promise(decision, assignments) {
		c.announce(assignments[i].To, pods)
		if i < len(orders) {
			for _, pod := range pods {
				orders[i].Pods = append(orders[i].Pods, order.PodID(pod.UID))
			}
			orders[i].Attach(committed.claims[i])
		}
	}
	return committed, nil
}

func (c *Controller) freeName(pool string) string {
	for {
		// A claim's name becomes a label value and a tag, so it must be short.
		name := strings.TrimRight(pool[:min(len(pool), 57)], ".-") + "-" + rand.String(5)
		if watch.Get[*karpv1.NodeClaim](c.state, "", name) == nil {
			return name
		}
	}
}

func (c *Controller) announce(id watch.ID, pods []watch.Pod) {
	message := "Pod should schedule on: nodeclaim/" + id.Claim
	if id.Claim == "" {
		message = "Pod should schedule on: node/" + id.Node
	}
	for _, pod := range pods {
		if pod.Node == "" {
			c.events.inBulk(pod, corev1.EventTypeNormal, "Nominated", message)
		}
	}
}

// createClaims writes a commitment's claims. One that fails is forgotten, and its pods are pending again.
func (c *Controller) createClaims(ctx context.Context, committed *commitment) error {
	return errors.Join(inParallel(committed.claims, func(claim *karpv1.NodeClaim) error {
		if err := c.createClaim(ctx, claim.DeepCopy()); err != nil {
			if pool := watch.Get[*karpv1.NodePool](c.state, "", poolOf(claim)); pool != nil {
				c.events.warn(pool, "FailedCreatingNodeClaim", err.Error())
			}
			c.state.Forget(claim.Name)
			return fmt.Errorf("creating NodeClaim %s: %w", claim.Name, err)
		}
		c.metrics.claimsCreated.WithLabelValues(committed.reason, poolOf(claim), cmp.Or(claim.Annotations[karpv1.AnnotationMinValuesRelaxed], "false")).Inc()
		return nil
	})...)
}

func (c *Controller) createClaim(ctx context.Context, claim *karpv1.NodeClaim) error {
	err := c.client.Create(ctx, claim)
	if err == nil {
		c.state.Learn(claim)
		return nil
	}
	// A lost reply may hide a claim that exists, and forgetting that one would buy for its pods twice.
	for attempt := range 5 {
		_, readErr := reread(ctx, c, claim)
		if readErr == nil {
			return nil
		}
		if apierrors.IsNotFound(readErr) || !sleep(ctx, backoff(time.Second, attempt, 10*time.Second)) {
			break
		}
	}
	return err
}
