package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"joiner.dev/joiner/api/condition"
	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/watch"
)

const (
	drainRecheck    = time.Second
	evictionsAtOnce = 4
	// stuckAfter is how long past its grace period a pod may linger before the drain stops waiting for it.
	stuckAfter = time.Minute
	// criticalPriority is that of system-cluster-critical, which system-node-critical is above.
	criticalPriority = 2_000_000_000
	// evictionTimeout cuts short the client's own retries of a refusal.
	evictionTimeout = 10 * time.Second
)

// eviction is the pacing of one pod's eviction.
type eviction struct {
	next     time.Time
	attempts int
}

// drain evicts the node's first wave of pods, and returns how many pods of all waves are left.
// A deadline that is not zero overrides budgets and do-not-disrupt.
func (m *machine) drain(ctx context.Context, deadline time.Time) (int, error) {
	pods := m.drainable()
	if len(pods) == 0 && (m.Claim == nil || !condition.IsTrue(m.Claim, karpv1.ConditionDrained)) {
		// Only the API server can say that no pod has come since the watch last spoke.
		if err := m.rereadPods(ctx, m.Node.Name); err != nil {
			return 0, err
		}
		pods = m.drainable()
	}
	if len(pods) == 0 {
		return 0, nil
	}
	if m.evictions == nil {
		m.evictions = map[types.UID]eviction{}
	}
	first := waveOf(slices.MinFunc(pods, func(a, b watch.Pod) int { return waveOf(a) - waveOf(b) }))
	// The largest go first, while their successors still have the most room to choose from.
	slices.SortStableFunc(pods, func(a, b watch.Pod) int { return cmp.Compare(sizeOf(b.Class), sizeOf(a.Class)) })
	now := time.Now()
	var calls []func() error
	for _, pod := range pods {
		switch pacing := m.evictions[pod.UID]; {
		case mustGo(pod, deadline, now):
			calls = append(calls, func() error { return m.force(ctx, pod, deadline) })
		case waveOf(pod) != first || !pod.Deleted.IsZero():
		case pod.Class.Protected(now):
			m.events.warn(m.Node, "FailedDraining", fmt.Sprintf("Failed to drain node, pod %s has %s", pod.NamespacedName, karpv1.AnnotationDoNotDisrupt))
		case m.awaitsSurge(pod):
		case !now.Before(pacing.next):
			m.evictions[pod.UID] = eviction{now.Add(backoff(time.Second, pacing.attempts, 10*time.Second)), pacing.attempts + 1}
			calls = append(calls, func() error { return m.evict(ctx, pod) })
		}
	}
	var errs []error
	for batch := range slices.Chunk(calls, evictionsAtOnce) {
		errs = append(errs, inParallel(batch, func(call func() error) error { return call() })...)
	}
	return len(pods), errors.Join(errs...)
}

func (m *machine) drainable() []watch.Pod {
	return slices.DeleteFunc(m.state.PodsOn(m.Node.Name), func(pod watch.Pod) bool {
		return stays(pod) || !pod.Deleted.IsZero() && time.Since(pod.Deleted) > stuckAfter
	})
}

// stays reports whether a pod would only come back if it were evicted.
func stays(pod watch.Pod) bool {
	taint := karpv1.DisruptedTaint()
	return pod.Class.Role == model.Mirror || slices.ContainsFunc(pod.Class.Tolerations, func(t corev1.Toleration) bool {
		return t.ToleratesTaint(logr.Discard(), &taint, false)
	})
}

// waveOf orders pods so that those that others depend on go last: ordinary, daemon, critical, critical daemon.
func waveOf(pod watch.Pod) int {
	wave := 0
	if pod.Class.Role == model.Daemon {
		wave++
	}
	if pod.Class.Priority >= criticalPriority {
		wave += 2
	}
	return wave
}

// mustGo reports whether a pod has to be deleted now to be gone by the deadline.
func mustGo(pod watch.Pod, deadline, now time.Time) bool {
	if deadline.IsZero() {
		return false
	}
	if pod.Deleted.IsZero() {
		return !now.Before(deadline.Add(-pod.GracePeriod))
	}
	// One that is already on its way is hurried only if that would make a difference.
	const slack = 3 * time.Second
	return pod.Deleted.After(deadline.Add(slack)) && pod.Deleted.After(now.Add(slack))
}

func (m *machine) evict(ctx context.Context, pod watch.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, evictionTimeout)
	defer cancel()
	object := objectOf(pod)
	err := m.client.SubResource("eviction").Create(ctx, object, &policyv1.Eviction{
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}},
	})
	switch {
	case err == nil:
		m.metrics.evictions.Inc()
		m.events.inBulk(pod, corev1.EventTypeNormal, "Evicted", "Evicted pod: "+m.whyLeaving())
	case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
	default:
		// A refusal is the pod's budget at work. It must not slow the node's other pods, so it is no error.
		m.events.warn(m.Node, "FailedDraining", fmt.Sprintf("Failed to drain node, evicting %s: %v", pod.NamespacedName, err))
	}
	return nil
}

func (m *machine) whyLeaving() string {
	if m.Claim != nil {
		if c := condition.Get(m.Claim, karpv1.ConditionDisruptionReason); c != nil {
			return c.Reason
		}
	}
	return "Forceful Termination"
}

func (m *machine) force(ctx context.Context, pod watch.Pod, deadline time.Time) error {
	// Zero seconds would remove the object while its containers may still run.
	grace := max(1, int64(min(time.Until(deadline), pod.GracePeriod).Seconds()))
	err := m.client.Delete(ctx, objectOf(pod), client.GracePeriodSeconds(grace), client.Preconditions{UID: &pod.UID})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	if err == nil {
		m.events.normal(objectOf(pod), "Disrupted",
			"Deleting the pod, whatever its budget or do-not-disrupt, because its node's terminationGracePeriod ends at "+deadline.UTC().Format(time.RFC3339))
	}
	return err
}

// attachedVolumes counts the attachments that the drain should have freed.
func (m *machine) attachedVolumes() int {
	staying := map[string]bool{}
	for _, pod := range m.state.PodsOn(m.Node.Name) {
		for _, name := range pod.Claims {
			if claim := watch.Get[*corev1.PersistentVolumeClaim](m.state, pod.Namespace, name); claim != nil {
				staying[claim.Spec.VolumeName] = true
			}
		}
	}
	count := 0
	for _, attachment := range m.state.Attachments(m.Node.Name) {
		if volume := attachment.Spec.Source.PersistentVolumeName; volume != nil && !staying[*volume] {
			count++
		}
	}
	return count
}

// rereadPods brings the state up to date with the pods that have come to a node.
func (c *Controller) rereadPods(ctx context.Context, node string) error {
	var pods corev1.PodList
	if err := c.client.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node}); err != nil {
		return fmt.Errorf("listing the pods on %s: %w", node, err)
	}
	for i := range pods.Items {
		c.state.Learn(&pods.Items[i])
	}
	return nil
}
