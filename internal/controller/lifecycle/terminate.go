package lifecycle

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	awsv1 "joiner.dev/joiner/api/aws/v1"
	"joiner.dev/joiner/api/condition"
	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/controller/core"
	"joiner.dev/joiner/internal/load/ingest"
	"joiner.dev/joiner/internal/provider"
)

// terminate ends a deleted claim: drain, await volumes, end the machine, and only once it is gone let
// the Node and then the claim go.
func (m *machine) terminate(ctx context.Context) (time.Duration, error) {
	if m.finished || !controllerutil.ContainsFinalizer(m.Claim, karpv1.TerminationFinalizer) {
		return 0, nil
	}
	if m.Node == nil && m.Claim.Status.NodeName != "" {
		// Only the API server can say that there is nothing to drain.
		node, err := core.Reread(ctx, m.Core, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.Claim.Status.NodeName}})
		if client.IgnoreNotFound(err) != nil {
			return 0, err
		}
		if err == nil && node.Spec.ProviderID == m.Claim.Status.ProviderID {
			m.Node = node
		}
	}
	if m.Node != nil && !m.ended && !condition.IsTrue(m.Claim, karpv1.ConditionInstanceTerminating) {
		if wait, err := m.vacate(ctx); wait != 0 || err != nil {
			return wait, err
		}
	}
	if wait, err := m.endMachine(ctx); wait != 0 || err != nil {
		return wait, err
	}
	if m.Node != nil {
		if held, err := m.awaitNodeRemoval(ctx); held || err != nil {
			return 0, err
		}
	}
	return 0, m.finalize(ctx)
}

// awaitNodeRemoval lets the Node go, and reports whether another finalizer still holds it. Its removal brings another pass.
func (m *machine) awaitNodeRemoval(ctx context.Context) (held bool, err error) {
	if err := m.releaseNode(ctx); err != nil {
		return false, err
	}
	if _, err := core.Reread(ctx, m.Core, m.Node); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	// A machine that ended by itself lacks the condition, and would use up its pool's budget for as long as it is held.
	return true, m.editClaimStatus(ctx, func(claim *karpv1.NodeClaim) {
		condition.SetTrue(claim, karpv1.ConditionInstanceTerminating, time.Now())
	})
}

// vacate empties the claim's node. It returns zero once the machine may be ended.
func (m *machine) vacate(ctx context.Context) (time.Duration, error) {
	deadline, err := m.drainDeadline(ctx)
	if err != nil {
		return 0, err
	}
	if err := m.closeNode(ctx); err != nil {
		return 0, err
	}
	// Other operators take the Node's deletion as their notice. The finalizer keeps it until the machine has gone.
	if controllerutil.ContainsFinalizer(m.Node, karpv1.TerminationFinalizer) {
		if err := core.Remove(ctx, m.Core, m.Node); err != nil {
			return 0, err
		}
	}
	// Pods on a machine that is gone will never finish, and no budget protects them.
	if !ingest.IsReady(m.Node) && m.due("vacate", 5*time.Second, 30*time.Second) {
		if _, presence, err := m.provider.Find(ctx, m.Claim, m.request()); err == nil && presence == provider.Gone {
			return 0, nil
		}
	}
	done, err := m.drain(ctx, deadline)
	if err != nil {
		return 0, err
	}
	if !done {
		return drainRecheck, m.editClaimStatus(ctx, func(claim *karpv1.NodeClaim) {
			condition.Set(claim, karpv1.ConditionDrained, metav1.ConditionUnknown, "Draining", "pods are waiting to be evicted", time.Now())
		})
	}
	attached := m.attachedVolumes()
	overdue := !deadline.IsZero() && time.Now().After(deadline)
	err = m.editClaimStatus(ctx, func(claim *karpv1.NodeClaim) {
		condition.SetTrue(claim, karpv1.ConditionDrained, time.Now())
		switch {
		case attached == 0:
			condition.SetTrue(claim, karpv1.ConditionVolumesDetached, time.Now())
		case overdue:
			condition.SetFalse(claim, karpv1.ConditionVolumesDetached, "TerminationGracePeriodElapsed", "volumes were still attached at the deadline", time.Now())
		default:
			condition.Set(claim, karpv1.ConditionVolumesDetached, metav1.ConditionUnknown, "AwaitingVolumeDetachment", "volumes are still attached", time.Now())
		}
	})
	if attached > 0 && !overdue {
		m.Events.Normal(m.Node, "AwaitingVolumeDetachment", "Awaiting deletion of bound volumeattachments")
		return drainRecheck, err
	}
	return 0, err
}

// drainDeadline returns when the node must be empty, or zero, and records it on the claim.
func (m *machine) drainDeadline(ctx context.Context) (time.Time, error) {
	deadline := ingest.DrainDeadline(m.Claim)
	if deadline.IsZero() || metav1.HasAnnotation(m.Claim.ObjectMeta, karpv1.AnnotationTerminationTimestamp) {
		return deadline, nil
	}
	text := deadline.UTC().Format(time.RFC3339)
	m.Events.Warn(m.Claim, "TerminationGracePeriodExpiring", "All pods will be deleted by "+text)
	return deadline, m.editClaim(ctx, func(claim *karpv1.NodeClaim) {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, karpv1.AnnotationTerminationTimestamp, text)
	})
}

// closeNode keeps new pods and load balancers' traffic away.
func (m *machine) closeNode(ctx context.Context) (err error) {
	before := m.Node
	m.Node, err = core.Edit(ctx, m.Core, m.Node, func(node *corev1.Node) {
		core.AddTaint(node, karpv1.DisruptedTaint())
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelNodeExcludeBalancers, "karpenter")
	})
	if m.Node != before {
		// Its pods need a place now, not only once they have been evicted.
		m.State.Replan()
	}
	return err
}

// endMachine returns zero once the provider has confirmed that the claim has no machine.
func (m *machine) endMachine(ctx context.Context) (time.Duration, error) {
	if m.ended || m.Claim.Status.ProviderID == "" && m.request() == "" {
		return 0, nil
	}
	if !m.due("terminate", time.Second, 10*time.Second) {
		return core.Until(m.nextCall), nil
	}
	found, presence, err := m.provider.Find(ctx, m.Claim, m.request())
	switch {
	case err != nil:
		return 0, fmt.Errorf("looking for the machine: %w", err)
	case presence == provider.Gone:
		m.ended = true
		if c := condition.Get(m.Claim, karpv1.ConditionInstanceTerminating); c != nil {
			m.Metrics.InstanceTermination.WithLabelValues(core.PoolOf(m.Claim)).Observe(time.Since(c.LastTransitionTime.Time).Seconds())
		}
		return 0, nil
	case presence == provider.NotYetSeen:
		return core.Until(m.nextCall), nil
	case m.Claim.Status.ProviderID == "":
		// The launch was never confirmed, yet its machine exists, and may have a node to drain.
		return core.Until(m.nextCall), m.editClaimStatus(ctx, func(claim *karpv1.NodeClaim) { claim.Status.ProviderID = found.ProviderID })
	}
	if err := m.Permit(); err != nil {
		return 0, err
	}
	if err := m.provider.Terminate(ctx, m.Claim.Status.ProviderID); err != nil {
		m.Metrics.TerminationFailures.WithLabelValues(m.Claim.Labels[corev1.LabelTopologyZone], m.Claim.Labels[awsv1.LabelZoneID]).Inc()
		return 0, fmt.Errorf("terminating %s: %w", m.Claim.Status.ProviderID, err)
	}
	return core.Until(m.nextCall), m.editClaimStatus(ctx, func(claim *karpv1.NodeClaim) {
		condition.SetTrue(claim, karpv1.ConditionInstanceTerminating, time.Now())
	})
}

func (m *machine) finalize(ctx context.Context) error {
	pool, zone := core.PoolOf(m.Claim), m.Claim.Labels[corev1.LabelTopologyZone]
	took := time.Since(m.Claim.DeletionTimestamp.Time)
	err := m.editClaim(ctx, func(claim *karpv1.NodeClaim) { controllerutil.RemoveFinalizer(claim, karpv1.TerminationFinalizer) })
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	m.finished = true
	m.Log.Info("terminated", "claim", m.Claim.Name, "node", m.Claim.Status.NodeName, "providerID", m.Claim.Status.ProviderID,
		"instanceType", m.Claim.Labels[corev1.LabelInstanceTypeStable])
	m.Metrics.ClaimsTerminated.WithLabelValues(pool, m.Claim.Labels[karpv1.LabelCapacityType], zone).Inc()
	m.Metrics.ClaimTermination.WithLabelValues(pool).Observe(took.Seconds())
	if m.Claim.Status.NodeName != "" {
		m.Metrics.NodesTerminated.WithLabelValues(pool, zone).Inc()
		m.Metrics.NodeTermination.WithLabelValues(pool).Observe(took.Seconds())
	}
	return nil
}

// releaseNode lets the Node object go.
func (m *machine) releaseNode(ctx context.Context) error {
	node, err := core.Edit(ctx, m.Core, m.Node, func(node *corev1.Node) { controllerutil.RemoveFinalizer(node, karpv1.TerminationFinalizer) })
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	return core.Remove(ctx, m.Core, node)
}

// removeUnclaimedNode finishes the deletion of a pool's Node whose claim was removed in spite of its finalizer.
// The sweep then ends the machine.
func (m *machine) removeUnclaimedNode(ctx context.Context) (time.Duration, error) {
	if m.finished || core.PoolOf(m.Node) == "" || !controllerutil.ContainsFinalizer(m.Node, karpv1.TerminationFinalizer) {
		return 0, nil
	}
	if m.stage != "unclaimed" {
		if err := m.rereadClaims(ctx); err != nil || m.State.MachineByProviderID(m.Node.Spec.ProviderID).Claim != nil {
			return 0, err
		}
		m.stage = "unclaimed"
	}
	if err := m.closeNode(ctx); err != nil {
		return 0, err
	}
	if done, err := m.drain(ctx, time.Time{}); !done || err != nil {
		return drainRecheck, err
	}
	if err := m.releaseNode(ctx); err != nil {
		return 0, err
	}
	m.finished = true
	m.sweepDue.Raise()
	return 0, nil
}
