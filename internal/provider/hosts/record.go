package hosts

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"joiner.dev/joiner/api/joiner/v1alpha1"
)

// finalizer keeps a claimed Host, and its class, until the host has been reset.
const finalizer = "joiner.dev/reset"

// learn takes a host from the watch, a read or our own write, whichever is newest.
func (p *Provider) learn(h *v1alpha1.Host) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known := p.hosts[h.Name]; known != nil {
		if order, err := resourceversion.CompareResourceVersion(h.ResourceVersion, known.ResourceVersion); err == nil && order <= 0 {
			return
		}
	}
	p.hosts[h.Name] = h.DeepCopy()
	signal(p.wake)
}

func (p *Provider) forget(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.hosts, name)
	delete(p.held, name)
	signal(p.wake)
}

// read asks the API server, and returns nil for a host that does not exist.
func (p *Provider) read(ctx context.Context, name string) (*v1alpha1.Host, error) {
	h := &v1alpha1.Host{}
	err := p.client.Get(ctx, client.ObjectKey{Name: name}, h)
	switch {
	case apierrors.IsNotFound(err):
		p.forget(name)
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading Host %s: %w", name, err)
	}
	p.learn(h)
	return h, nil
}

// update changes a host's status if, at the moment of the write, the condition holds. It returns the host as it then is.
func (p *Provider) update(ctx context.Context, name string, holds func(*v1alpha1.Host) bool, change func(*v1alpha1.HostStatus)) (h *v1alpha1.Host, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if h, err = p.read(ctx, name); h == nil || !holds(h) {
			return err
		}
		before := h.Status.DeepCopy()
		if change(&h.Status); equality.Semantic.DeepEqual(before, &h.Status) {
			return nil
		}
		// The watch can report this very write, and so cancel the work that made it, before the reply has come.
		writing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		if err := p.client.Status().Update(writing, h); err != nil {
			return fmt.Errorf("updating Host %s: %w", name, err)
		}
		if h.Status.Phase != before.Phase {
			p.log.Info("host changed phase", "host", name, "phase", h.Status.Phase, "message", h.Status.Message)
		}
		p.learn(h)
		return nil
	})
	return h, err
}

// setFinalizer adds the finalizer, or removes it from a host that has no claim.
func (p *Provider) setFinalizer(ctx context.Context, name string, wanted bool) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		h, err := p.read(ctx, name)
		if h == nil || !wanted && h.Status.Claim != nil {
			return err
		}
		return p.patchFinalizer(ctx, h, wanted)
	})
}

func (p *Provider) patchFinalizer(ctx context.Context, object client.Object, wanted bool) error {
	patch := client.MergeFromWithOptions(object.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	if wanted && object.GetDeletionTimestamp() == nil && controllerutil.AddFinalizer(object, finalizer) ||
		!wanted && controllerutil.RemoveFinalizer(object, finalizer) {
		return client.IgnoreNotFound(p.client.Patch(ctx, object, patch))
	}
	return nil
}

func enter(status *v1alpha1.HostStatus, phase v1alpha1.HostPhase) {
	if status.Phase == v1alpha1.HostAvailable {
		status.Serial++
	}
	status.Phase, status.Since = phase, new(metav1.Now())
}

func setAside(status *v1alpha1.HostStatus, cause error) {
	enter(status, v1alpha1.HostSetAside)
	status.Failures++
	status.Message = describe(cause)
}
