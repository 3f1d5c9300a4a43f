package hosts

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"joiner.dev/joiner/api/condition"
	"joiner.dev/joiner/api/joiner/v1alpha1"
	"joiner.dev/joiner/internal/host"
	"joiner.dev/joiner/internal/host/remote"
	"joiner.dev/joiner/internal/host/render"
)

const (
	knownHostsKey = "known_hosts"
	// reloadInterval bounds how long a changed Secret or bundle goes unnoticed.
	reloadInterval = time.Minute
)

// class is a HostClass with the means to work on its hosts. It is never changed in place.
type class struct {
	object *v1alpha1.HostClass
	// installer is nil when there is no way to log in. err may be set even so: hosts can then only be reset.
	installer installer
	err       error
	loaded    time.Time
}

func (c *class) notReady() string {
	switch {
	case c.object.DeletionTimestamp != nil:
		return "HostClass " + c.object.Name + " is being deleted"
	case c.err != nil:
		return "HostClass " + c.object.Name + ": " + c.err.Error()
	}
	return ""
}

// classOf returns the host's class if it exists, and an error unless hosts can join with it.
func (p *Provider) classOf(h *v1alpha1.Host) (*class, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.classes[h.Spec.ClassName]
	if c == nil {
		return nil, fmt.Errorf("HostClass %s does not exist", h.Spec.ClassName)
	}
	if why := c.notReady(); why != "" {
		return c, errors.New(why)
	}
	return c, nil
}

func (p *Provider) loadClass(ctx context.Context, object *v1alpha1.HostClass, old *class) *class {
	same := old != nil && old.object.UID == object.UID && old.object.Generation == object.Generation
	if same && (old.err == nil && time.Since(old.loaded) < reloadInterval || time.Since(old.loaded) < syncInterval) {
		return &class{object: object, installer: old.installer, err: old.err, loaded: old.loaded}
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	c := &class{object: object, loaded: time.Now()}
	if c.installer, c.err = p.newInstaller(ctx, object); c.err != nil {
		return c
	}
	if c.err = render.Validate(object.Spec.Node); c.err != nil {
		return c
	}
	if info, err := os.Stat(object.Spec.Bundle); err != nil || !info.IsDir() {
		c.err = fmt.Errorf("the bundle %s is not a folder in the controller's file system", object.Spec.Bundle)
	}
	return c
}

func (p *Provider) sshInstaller(ctx context.Context, object *v1alpha1.HostClass) (installer, error) {
	settings := object.Spec.SSH
	var secret corev1.Secret
	name := client.ObjectKey{Namespace: p.namespace, Name: settings.SecretName}
	if err := p.client.Get(ctx, name, &secret); err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", name, err)
	}
	key, err := ssh.ParsePrivateKey(secret.Data[corev1.SSHAuthPrivateKey])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s needs a key without a passphrase in %s: %w", name, corev1.SSHAuthPrivateKey, err)
	}
	if len(secret.Data[knownHostsKey]) == 0 {
		return nil, fmt.Errorf("the Secret %s has no %s, and hosts' keys must be verified", name, knownHostsKey)
	}
	dialer := &remote.Dialer{User: settings.User, Keys: []ssh.Signer{key}}
	if dialer.HostKeys, err = remote.ParseHostKeys(secret.Data[knownHostsKey], knownHostsKey+" of Secret "+name.String()); err != nil {
		return nil, err
	}
	if settings.Jump != "" {
		jump, err := remote.ParseTarget(settings.Jump)
		if err != nil {
			return nil, fmt.Errorf("ssh.jump: %w", err)
		}
		dialer.Jump = &jump
	}
	cluster, err := host.Connect(ctx, p.config)
	if err != nil {
		return nil, err
	}
	return &host.Installer{Cluster: cluster, Dialer: dialer, Bundle: object.Spec.Bundle}, nil
}

func (c *class) spec(h *v1alpha1.Host, providerID string) (host.Spec, error) {
	target, err := remote.ParseTarget(h.Spec.Address)
	spec := host.Spec{Target: target, Node: render.Node{Name: h.Name, ProviderID: providerID}, Settings: c.object.Spec.Node}
	if h.Status.Claim != nil {
		spec.Node.Taints = h.Status.Claim.Taints
	}
	return spec, err
}

func (c *class) check(ctx context.Context, h *v1alpha1.Host, providerID string) (*host.Result, error) {
	spec, err := c.spec(h, providerID)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return c.installer.Check(ctx, spec)
}

// settingsHash covers only fields that are set, so that a new optional field drifts no node. It leaves out
// Identity, which matters only while joining.
func settingsHash(object *v1alpha1.HostClass) string {
	settings := object.Spec.Node
	settings.Identity = ""
	// The settings came from JSON, so they encode.
	data, _ := json.Marshal(settings)
	return fmt.Sprintf("v1:%.8x", sha256.Sum256(data))
}

// report writes a class's status, and keeps the class for as long as one of its hosts is claimed.
func (p *Provider) report(ctx context.Context, c *class, hosts []*v1alpha1.Host) error {
	object := c.object.DeepCopy()
	status := &object.Status
	status.Hosts, status.Available = int32(len(hosts)), 0
	for _, h := range hosts {
		if inStock(h) {
			status.Available++
		}
	}
	ready := metav1.Condition{Type: condition.Ready, Status: metav1.ConditionTrue, Reason: condition.Ready, ObservedGeneration: object.Generation}
	if ready.Message = c.notReady(); ready.Message != "" {
		ready.Status, ready.Reason = metav1.ConditionFalse, "Unusable"
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	if !equality.Semantic.DeepEqual(*status, c.object.Status) {
		if err := p.client.Status().Update(ctx, object); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	return p.patchFinalizer(ctx, object, slices.ContainsFunc(hosts, func(h *v1alpha1.Host) bool { return h.Status.Claim != nil }))
}
