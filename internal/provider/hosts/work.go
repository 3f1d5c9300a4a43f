package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"joiner.dev/joiner/api/joiner/v1alpha1"
	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/host"
	"joiner.dev/joiner/internal/host/facts"
	"joiner.dev/joiner/internal/model"
)

const (
	checkTimeout    = 45 * time.Second
	recheckInterval = 5 * time.Minute
	// joinTimeout covers all attempts, and is shorter than the time that the controller gives a node to register.
	joinTimeout  = 10 * time.Minute
	joinAttempts = 2
	// resetPatience is how long a host that cannot be reset keeps its claim. It is reset before it is used again.
	resetPatience = 2 * time.Minute
	retryPause    = 2 * time.Second
)

type task func(context.Context, *v1alpha1.Host) error

// next returns what a host needs now, if anything, and the least time between two such pieces of work.
func (p *Provider) next(h *v1alpha1.Host) (task, time.Duration) {
	status, deleted := h.Status, h.DeletionTimestamp != nil
	_, classErr := p.classOf(h)
	switch {
	case status.Phase == v1alpha1.HostResetting:
		return p.reset, 5 * retryPause
	case status.Claim != nil && (deleted || status.Phase == v1alpha1.HostSetAside):
		return p.dropClaim, 5 * retryPause
	case deleted:
		return func(ctx context.Context, h *v1alpha1.Host) error { return p.setFinalizer(ctx, h.Name, false) }, retryPause
	case status.Phase == v1alpha1.HostJoined:
		return nil, 0
	case status.Phase == v1alpha1.HostJoining && classErr == nil:
		return p.join, retryPause
	case status.Phase == "", status.Phase == v1alpha1.HostSetAside && since(h) >= backOff(status.Failures):
		return p.move(func(s *v1alpha1.HostStatus) { enter(s, v1alpha1.HostChecking) }), retryPause
	case status.Phase == v1alpha1.HostChecking && classErr != nil && status.Message != classErr.Error():
		return p.move(func(s *v1alpha1.HostStatus) { s.Message = classErr.Error() }), retryPause
	case status.Phase == v1alpha1.HostChecking && classErr == nil:
		return p.admit, retryPause
	case status.Phase == v1alpha1.HostAvailable && classErr == nil && since(h) >= recheckInterval:
		return p.measure, recheckInterval
	}
	return nil, 0
}

// backOff runs from 30 seconds to 16 minutes.
func backOff(failures int32) time.Duration { return 30 * time.Second << min(max(failures-1, 0), 5) }

// unmoved holds for as long as a host stays in the phase that it was seen in.
func unmoved(seen *v1alpha1.Host) func(*v1alpha1.Host) bool {
	return func(h *v1alpha1.Host) bool {
		return h.UID == seen.UID && h.Status.Phase == seen.Status.Phase && h.Status.Serial == seen.Status.Serial
	}
}

// move records the result of some work, unless the host has moved on.
func (p *Provider) move(change func(*v1alpha1.HostStatus)) task {
	return func(ctx context.Context, h *v1alpha1.Host) error {
		_, err := p.update(ctx, h.Name, unmoved(h), change)
		return err
	}
}

func (p *Provider) fail(ctx context.Context, h *v1alpha1.Host, cause error) error {
	return p.move(func(s *v1alpha1.HostStatus) { setAside(s, cause) })(ctx, h)
}

// admit clears away what an earlier launch may have left, and then checks the host.
func (p *Provider) admit(ctx context.Context, h *v1alpha1.Host) error {
	if twin := p.twinOf(h); twin != "" {
		return p.fail(ctx, h, fmt.Errorf("the Host %s has the same address", twin))
	}
	var node corev1.Node
	if err := p.client.Get(ctx, client.ObjectKey{Name: h.Name}, &node); client.IgnoreNotFound(err) != nil {
		return err
	}
	if launchOf(h)(node.Spec.ProviderID) {
		// If the Node has pods, its finalizer has them drained. The next round finds it gone.
		return client.IgnoreNotFound(p.client.Delete(ctx, &node, client.Preconditions{UID: &node.UID}))
	}
	if err := p.wipe(ctx, h); err != nil {
		return p.fail(ctx, h, err)
	}
	return p.measure(ctx, h)
}

// twinOf names an earlier Host with the same address. Two joins at once would both find the machine bare.
func (p *Provider) twinOf(h *v1alpha1.Host) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, other := range p.hosts {
		earlier := cmp.Or(other.CreationTimestamp.Compare(h.CreationTimestamp.Time), cmp.Compare(other.Name, h.Name)) < 0
		if earlier && other.Spec.Address == h.Spec.Address && p.sameJump(other, h) {
			return other.Name
		}
	}
	return ""
}

// sameJump is false for hosts behind different jump hosts, whose addresses may coincide. The caller holds the lock.
func (p *Provider) sameJump(a, b *v1alpha1.Host) bool {
	first, second := p.classes[a.Spec.ClassName], p.classes[b.Spec.ClassName]
	return first != nil && second != nil && first.object.Spec.SSH.Jump == second.object.Spec.SSH.Jump
}

func launchOf(h *v1alpha1.Host) func(providerID string) bool {
	return func(providerID string) bool {
		name, ours := hostOf(providerID)
		return ours && name == h.Name
	}
}

// measure checks a host that has no claim, and keeps it in stock, with its size, or sets it aside.
func (p *Provider) measure(ctx context.Context, h *v1alpha1.Host) error {
	c, err := p.classOf(h)
	if err != nil {
		return err
	}
	result, err := c.check(ctx, h, providerIDPrefix+h.Name+"/next")
	if err != nil {
		return p.fail(ctx, h, err)
	}
	return p.move(func(s *v1alpha1.HostStatus) {
		if s.Phase != v1alpha1.HostAvailable {
			enter(s, v1alpha1.HostAvailable)
		}
		record(s, result.Facts)
	})(ctx, h)
}

func record(s *v1alpha1.HostStatus, f *facts.Facts) {
	s.Message, s.Architecture, s.Addresses = "", f.Arch, f.Addresses
	s.Capacity = model.Resources{CPU: f.CPUs * 1000, Memory: f.Memory, Storage: f.Disk}.List()
}

func (p *Provider) join(ctx context.Context, h *v1alpha1.Host) error {
	c, err := p.classOf(h)
	if err != nil {
		return err
	}
	if h.Status.Claim == nil {
		return p.fail(ctx, h, errors.New("it was joining without a claim"))
	}
	spec, err := c.spec(h, h.Status.Claim.ProviderID)
	if err != nil {
		return p.fail(ctx, h, err)
	}
	joinCtx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	var result *host.Result
	for range joinAttempts {
		if result, err = c.installer.Join(joinCtx, spec); err == nil || joinCtx.Err() != nil {
			break
		}
	}
	if err != nil {
		return p.fail(ctx, h, err)
	}
	return p.move(func(s *v1alpha1.HostStatus) {
		enter(s, v1alpha1.HostJoined)
		s.Failures, s.Addresses = 0, result.Facts.Addresses
	})(ctx, h)
}

// dropClaim deletes the NodeClaim of a host that failed to join or is being withdrawn.
// The controller then drains the node, if there is one, calls Terminate, and plans again.
func (p *Provider) dropClaim(ctx context.Context, h *v1alpha1.Host) error {
	var claim karpv1.NodeClaim
	if err := p.client.Get(ctx, client.ObjectKey{Name: h.Status.Claim.Name}, &claim); err != nil {
		// Without a claim, the host is the orphan sweep's.
		return client.IgnoreNotFound(err)
	}
	if claim.DeletionTimestamp != nil || !serves(h, claim.Status.ProviderID) {
		return nil
	}
	return client.IgnoreNotFound(p.client.Delete(ctx, &claim, client.Preconditions{UID: &claim.UID}))
}

func (p *Provider) reset(ctx context.Context, h *v1alpha1.Host) error {
	err := p.wipe(ctx, h)
	if err != nil && since(h) < resetPatience {
		return err
	}
	return p.move(func(s *v1alpha1.HostStatus) {
		s.Claim = nil
		switch {
		case err != nil:
			setAside(s, fmt.Errorf("it could not be reset: %w", err))
		case s.Message != "":
			// Its join failed, and would fail again just now.
			enter(s, v1alpha1.HostSetAside)
		default:
			enter(s, v1alpha1.HostChecking)
		}
	})(ctx, h)
}

// wipe undoes any join that the controller made under this Host's name.
func (p *Provider) wipe(ctx context.Context, h *v1alpha1.Host) error {
	c, err := p.classOf(h)
	if c == nil || c.installer == nil {
		return err
	}
	spec, err := c.spec(h, "")
	if err != nil {
		return err
	}
	// Cleaning needs no settings, and the class's may be the reason for the reset.
	spec.Settings = v1alpha1.NodeSettings{}
	ctx, cancel := context.WithTimeout(ctx, resetPatience)
	defer cancel()
	_, err = c.installer.Reset(ctx, spec, launchOf(h))
	return err
}

// describe fits a failure, with the end of its journal, into a status message.
func describe(err error) string {
	const limit = 2000
	text := err.Error()
	if step, ok := errors.AsType[*host.StepError](err); ok && len(step.Journal) > 0 {
		text += " (journal: " + strings.Join(step.Journal[max(len(step.Journal)-3, 0):], " | ") + ")"
	}
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
