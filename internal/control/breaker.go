package control

import (
	"context"
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/budget"
	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/watch"
)

const (
	// failuresToTrip is how many of a pool's replacements in a row must start and fail to become nodes.
	// Those that EC2 had no capacity for cost nothing, and only slow the pool down.
	failuresToTrip = 3
	// driftsToTrip is how often in a row a node's replacement must itself drift within freshFor.
	driftsToTrip = 5
	freshFor     = 15 * time.Minute
)

// breaker stops a pool's voluntary disruption when it does more harm than good. It trips by annotating
// the pool, so that it holds across restarts and people can see it and reset it.
type breaker struct {
	*Controller
	// failures counts by pool, and rollbacks by source.
	failures, rollbacks map[string]int
	replacements        map[string]*replacement
}

// replacement is what is remembered of a claim that was bought to replace another.
type replacement struct {
	made     time.Time
	launched bool
	// drifts is how many fresh nodes drifted, one after another, to lead to this one.
	drifts int
}

func newBreaker(c *Controller) breaker {
	return breaker{Controller: c, failures: map[string]int{}, rollbacks: map[string]int{}, replacements: map[string]*replacement{}}
}

func (b *breaker) noteReplacements(a *model.Action, record action) {
	gone := func(claim string) bool { return watch.Get[*karpv1.NodeClaim](b.state, "", claim) == nil }
	maps.DeleteFunc(b.rollbacks, func(claim string, _ int) bool { return gone(claim) })
	maps.DeleteFunc(b.replacements, func(claim string, r *replacement) bool { return time.Since(r.made) > freshFor && gone(claim) })
	drifts := 0
	if source := b.replacements[record.Sources[0]]; source != nil && a.Reason == model.Drifted && time.Since(source.made) < freshFor {
		drifts = source.drifts + 1
	}
	for _, name := range record.Replacements {
		b.replacements[name] = &replacement{made: time.Now(), drifts: drifts}
	}
}

func (b *breaker) observe(claim *karpv1.NodeClaim) {
	if b.replacements[claim.Name] == nil {
		b.replacements[claim.Name] = &replacement{made: claim.CreationTimestamp.Time}
	}
	b.replacements[claim.Name].launched = claim.Status.ProviderID != ""
}

// succeeded counts an action whose sources were deleted.
func (b *breaker) succeeded(ctx context.Context, u *underway) error {
	if len(u.Replacements) == 0 {
		return nil
	}
	pool := poolOf(u.waiting[0].Claim)
	delete(b.failures, pool)
	if r := b.replacements[u.Replacements[0]]; r != nil && r.drifts >= driftsToTrip {
		r.drifts = 0
		return b.trip(ctx, pool, fmt.Sprintf("%d replacements in a row drifted as soon as they were made", driftsToTrip))
	}
	return nil
}

// failed counts a rolled back action, and returns how long its sources are to be left alone.
func (b *breaker) failed(ctx context.Context, u *underway, why *objection) (time.Duration, error) {
	source := u.waiting[0].Claim
	rest := backoff(5*time.Second, b.rollbacks[source.Name], 30*time.Minute)
	b.rollbacks[source.Name]++
	if r := b.replacements[why.failed]; r == nil || !r.launched {
		return rest, nil
	}
	pool := poolOf(source)
	delete(b.replacements, why.failed)
	if b.failures[pool]++; b.failures[pool] < failuresToTrip {
		return rest, nil
	}
	delete(b.failures, pool)
	return rest, b.trip(ctx, pool, fmt.Sprintf("%d replacements in a row failed, last because %v", failuresToTrip, why))
}

func (b *breaker) trip(ctx context.Context, name, why string) error {
	pool := watch.Get[*karpv1.NodePool](b.state, "", name)
	if pool == nil {
		return nil
	}
	message := "Voluntary disruption is paused: " + why + "; " + budget.HowToResume(name, budget.BreakerAnnotation)
	b.events.warn(pool, "DisruptionPaused", message)
	b.record(Decision{Action: Pause, Detail: "pool " + name + ": " + message})
	_, err := edit(ctx, b.Controller, pool, func(pool *karpv1.NodePool) {
		metav1.SetMetaDataAnnotation(&pool.ObjectMeta, budget.BreakerAnnotation, why)
	})
	return err
}
