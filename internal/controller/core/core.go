// Package core is what the controller's loops share: the cache, the client, events, metrics and the journal.
package core

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/provider"
	"joiner.dev/joiner/internal/record"
	"joiner.dev/joiner/internal/state"
)

// Core is what the controller's loops share.
type Core struct {
	Options   Options
	Log       *slog.Logger
	Client    client.WithWatch
	Providers map[schema.GroupKind]provider.Provider
	State     *state.State
	Events    *Events
	Metrics   *Metrics
	Health    PoolHealth
	Journal   Journal
	recalled  recalledShortages
	podLists  *semaphore.Weighted

	// The step's loop sets this, for the others to read.
	Buffered atomic.Pointer[BufferRoom]

	// Each of these wakes a loop.
	PodPending, PromisesChanged, PoolsChanged, FleetChanged, DriftDue Signal
}

// New returns a Core whose state is empty. notify hears of each change, with the state locked.
func New(kube client.WithWatch, providers []provider.Provider, options Options, notify func(state.Change)) *Core {
	settings := &options.Settings
	settings.BatchIdle, settings.BatchMax, settings.Shadow = options.BatchIdle, options.BatchMax, options.Shadow
	settings.NodeRepair, settings.StaticCapacity = options.Gates.NodeRepair, options.Gates.StaticCapacity
	c := &Core{
		Options: options, Log: options.Log, Client: kube, Providers: map[schema.GroupKind]provider.Provider{},
		Events: newEvents(kube.Scheme()), Metrics: NewMetrics(), podLists: semaphore.NewWeighted(mostPodLists),
		PodPending: NewSignal(), PromisesChanged: NewSignal(), PoolsChanged: NewSignal(), FleetChanged: NewSignal(), DriftDue: NewSignal(),
	}
	for _, p := range c.Metrics.meter(providers) {
		c.Providers[p.ClassKind()] = p
	}
	c.State = state.New(state.Config{
		Class: c.classOf, Suspects: c.Health.suspectsOf, Settings: options.Settings, Surge: options.Surge, Notify: notify,
		Serves: func(ref karpv1.NodeClassReference) bool { return c.ProviderOf(ref) != nil },
		Unreadable: func(kind string, err error) {
			options.Log.Warn("planning without "+kind+" objects until they can be listed: upgrade Joiner's chart to use them", "error", err)
		},
	})
	c.recalled.pools, c.recalled.lapsed = map[types.UID]*record.Memory{}, c.State.RefreshPools
	c.Events.nodeOf = func(claim *karpv1.NodeClaim) *corev1.Node { return c.State.Machine(state.ID{Claim: claim.Name}).Node }
	return c
}

// ProviderOf returns nil for a class of another autoscaler, whose pools and claims are left alone.
func (c *Core) ProviderOf(ref karpv1.NodeClassReference) provider.Provider {
	return c.Providers[schema.GroupKind{Group: ref.Group, Kind: ref.Kind}]
}

// classOf is what a pool can launch, with every reason that it may launch nothing just now.
func (c *Core) classOf(pool *karpv1.NodePool) provider.Class {
	ref := pool.Spec.Template.Spec.NodeClassRef
	p := c.ProviderOf(ref)
	if p == nil {
		return provider.Class{NotReady: fmt.Sprintf("no provider for %s.%s is switched on (see --providers)", ref.Kind, ref.Group)}
	}
	class := p.Class(ref.Name)
	class.Types = c.recalled.apply(pool, class.Types)
	if err := c.Validate(pool); err != nil {
		class.NotReady = err.Error()
	}
	return class
}

// Permit is asked before a machine is launched or terminated.
func (c *Core) Permit() error {
	if c.Options.Permit == nil {
		return nil
	}
	return c.Options.Permit()
}

// Validate says what is wrong with a pool that the API server accepted.
func (c *Core) Validate(pool *karpv1.NodePool) error {
	if pool.Spec.Replicas != nil && !c.Options.Gates.StaticCapacity {
		return errors.New("spec.replicas needs the feature gate StaticCapacity")
	}
	if text, set := pool.Annotations[RegistrationTimeoutAnnotation]; set {
		if timeout, err := time.ParseDuration(text); err != nil || timeout <= 0 {
			return fmt.Errorf("annotation %s: %q is not a duration such as \"30m\"", RegistrationTimeoutAnnotation, text)
		}
	}
	return pool.Validate().ToAggregate()
}
