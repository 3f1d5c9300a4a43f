// Package hosts supplies nodes from a finite stock of the user's own machines.
//
// A Host's status is the only record. It moves, always by compare-and-swap, around this cycle:
//
//	Checking → Available → Joining → Joined → Resetting → Checking
//
// A failure leads to SetAside, and from there, after a while, back to Checking. Launch and Terminate
// only change the phase; the work over SSH follows from it, so whoever leads next carries on.
package hosts

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"joiner.dev/joiner/api/joiner/v1alpha1"
	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/host"
	"joiner.dev/joiner/internal/provider"
)

// Options configure a Provider.
type Options struct {
	// Namespace holds the classes' Secrets.
	Namespace string
	// ReadOnly makes Start offer the stock as the Hosts' status shows it, and touch neither them nor their machines.
	ReadOnly bool
	Log      *slog.Logger
}

// installer is the part of host.Installer that the provider uses.
type installer interface {
	Check(context.Context, host.Spec) (*host.Result, error)
	Join(context.Context, host.Spec) (*host.Result, error)
	Reset(ctx context.Context, spec host.Spec, ours func(providerID string) bool) (*host.Result, error)
}

// Provider implements provider.Provider for HostClasses. It answers and works only while Start runs.
type Provider struct {
	config    *rest.Config
	client    client.Client
	namespace string
	readOnly  bool
	log       *slog.Logger
	// newInstaller reads a class's Secret and settings.
	newInstaller  func(context.Context, *v1alpha1.HostClass) (installer, error)
	changed, wake chan struct{}

	mu      sync.Mutex
	synced  bool
	hosts   map[string]*v1alpha1.Host
	classes map[string]*class
	// offered is what Class answers.
	offered map[string]provider.Class
	// held keeps each prepared launch's host from the next Prepare. It only saves wasted launches.
	held map[string]request
}

var _ provider.Provider = (*Provider)(nil)

// New returns a provider for a cluster, without connecting to it.
func New(config *rest.Config, options Options) (*Provider, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), karpv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	c, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	p := &Provider{
		config: config, client: c, namespace: options.Namespace, readOnly: options.ReadOnly, log: cmp.Or(options.Log, slog.Default()),
		changed: make(chan struct{}, 1), wake: make(chan struct{}, 1),
		hosts: map[string]*v1alpha1.Host{}, classes: map[string]*class{}, held: map[string]request{},
	}
	p.newInstaller = p.sshInstaller
	return p, nil
}

// ClassKind implements provider.Provider.
func (p *Provider) ClassKind() schema.GroupKind {
	return v1alpha1.GroupVersion.WithKind("HostClass").GroupKind()
}

// Changed implements provider.Provider.
func (p *Provider) Changed() <-chan struct{} { return p.changed }

// Class implements provider.Provider.
func (p *Provider) Class(name string) provider.Class {
	p.mu.Lock()
	defer p.mu.Unlock()
	offered, exists := p.offered[name]
	switch {
	case !p.synced:
		offered.NotReady, offered.Pending = "the hosts have not been read yet", true
	case !exists:
		offered.NotReady = "HostClass " + name + " does not exist"
	}
	return offered
}

// Drift implements provider.Provider: a node has drifted when its class's node settings or its host's zone have changed.
func (p *Provider) Drift(_ context.Context, claim *karpv1.NodeClaim) (string, error) {
	name, _ := hostOf(claim.Status.ProviderID)
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.hosts[name]
	if !serves(h, claim.Status.ProviderID) {
		return "", nil
	}
	c, zone := p.classes[h.Spec.ClassName], claim.Labels[corev1.LabelTopologyZone]
	switch {
	case c == nil || c.err != nil:
		// There would be nothing to replace it with.
	case h.Status.Claim.SettingsHash != settingsHash(c.object):
		return "NodeClassDrift", nil
	case zone != "" && zone != zoneOf(h):
		return "ZoneDrift", nil
	}
	return "", nil
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func since(h *v1alpha1.Host) time.Duration {
	if h.Status.Since == nil {
		return 0
	}
	return time.Since(h.Status.Since.Time)
}
