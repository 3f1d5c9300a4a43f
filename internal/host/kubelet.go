package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"joiner.dev/joiner/internal/host/identity"
	"joiner.dev/joiner/internal/host/render"
)

func (s *session) needsIdentity() bool {
	return !identity.Valid(s.in.Facts.Certificate, s.in.Name, time.Now())
}

func (s *session) startKubelet(ctx context.Context) error {
	if s.in.ProviderID == "" {
		if err := s.Cluster.issuer.Bind(ctx, identity.Bindings(s.hasProxy())); err != nil {
			return err
		}
	}
	start := func(ctx context.Context) error { return s.activate(ctx, render.Kubelet) }
	if s.needsIdentity() {
		start = s.bootstrap
	}
	if err := start(ctx); err != nil {
		return err
	}
	// This also covers a credential that an interrupted run left behind.
	return s.do(ctx, `rm -f "$1"`, render.BootstrapKubeconfig)
}

// bootstrap starts the kubelet with a short-lived credential, and waits until it has its own.
func (s *session) bootstrap(ctx context.Context) (err error) {
	credential, err := s.Cluster.issuer.Issue(ctx, s.in.Name, s.in.Settings.Identity)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Cluster.issuer.Revoke(ctx, credential)) }()
	if credential.Token != "" {
		s.changed("issue", "bootstrap token")
	} else {
		s.changed("issue", "bootstrap certificate")
	}
	if err := s.do(ctx, `systemctl stop kubelet; rm -f "$1"`, render.ClientCertificate); err != nil {
		return err
	}
	if err := s.write(ctx, render.BootstrapFile(s.in, credential.Token, credential.Certificate, credential.Key)); err != nil {
		return err
	}
	if err := s.activate(ctx, render.Kubelet); err != nil {
		return err
	}
	if err := s.awaitCertificate(ctx, render.ClientCertificate, identity.Client(s.in.Name, credential)); err != nil {
		return err
	}
	// The kubelet has written a kubeconfig of its own, without the name by which to verify the API servers.
	return s.write(ctx, render.KubeletKubeconfigFile(s.in))
}

func (s *session) awaitCertificate(ctx context.Context, file string, expected identity.Expected) error {
	return s.await(ctx, func(ctx context.Context) (string, error) {
		passedOver, err := s.Cluster.issuer.Approve(ctx, expected)
		if err != nil {
			return "", err
		}
		output, err := s.sh(ctx, `if [ -s "$1" ]; then echo present; fi`, file)
		if err != nil || strings.Contains(output, "present") {
			return "", err
		}
		return strings.Join(append(passedOver, "the kubelet has not received "+file), "; "), nil
	})
}

// certifyServer also approves a pending renewal, which nothing in Kubernetes does.
func (s *session) certifyServer(ctx context.Context) error {
	return s.awaitCertificate(ctx, render.ServingCertificate, identity.Serving(s.in.Name, s.in.Facts.Addresses))
}

// awaitNode polls the Node. It rides out API errors, since the kubelet does too.
func (s *session) awaitNode(ctx context.Context, waitingFor func(*corev1.Node) string) error {
	return s.await(ctx, func(ctx context.Context) (string, error) {
		node, err := s.Cluster.client.CoreV1().Nodes().Get(ctx, s.in.Name, metav1.GetOptions{})
		if err != nil {
			return err.Error(), nil //nolint:nilerr // The error is what is being waited out.
		}
		return waitingFor(node), nil
	})
}

// register waits for the Node, and then does what needs one: its labels, and the bridge on its pod range.
func (s *session) register(ctx context.Context) error {
	err := s.awaitNode(ctx, func(node *corev1.Node) string {
		if s.in.PodCIDRs = node.Spec.PodCIDRs; s.in.Settings.Bridge && len(s.in.PodCIDRs) == 0 {
			return "the Node has no pod range for the bridge: kube-controller-manager needs --allocate-node-cidrs"
		}
		return ""
	})
	if err != nil {
		return err
	}
	if s.in.ProviderID == "" {
		if err := retry.RetryOnConflict(retry.DefaultBackoff, func() error { return s.updateNode(ctx) }); err != nil {
			return fmt.Errorf("setting labels and taints: %w", err)
		}
	}
	return s.place(ctx, render.BridgeFiles(s.in))
}

func (s *session) updateNode(ctx context.Context) error {
	nodes := s.Cluster.client.CoreV1().Nodes()
	node, err := nodes.Get(ctx, s.in.Name, metav1.GetOptions{})
	if err != nil || !s.decorate(node) {
		return err
	}
	if _, err = nodes.Update(ctx, node, metav1.UpdateOptions{}); err == nil {
		s.changed("update", "node/"+node.Name)
	}
	return err
}

// decorate adds the labels that a kubelet may not set, and the taints that it sets only when it first registers.
func (s *session) decorate(node *corev1.Node) (changed bool) {
	labels, taints := maps.Clone(node.Labels), slices.Clone(node.Spec.Taints)
	for key, value := range s.in.Labels {
		metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
	}
	for _, taint := range s.in.Taints {
		if at := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }); at >= 0 {
			node.Spec.Taints[at].Value = taint.Value
		} else {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
	return !maps.Equal(labels, node.Labels) || !slices.Equal(taints, node.Spec.Taints)
}

func (s *session) awaitReady(ctx context.Context) error {
	err := s.awaitNode(ctx, func(node *corev1.Node) string {
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue {
				return "the Node is not Ready: " + condition.Message
			} else if condition.Type == corev1.NodeReady {
				return ""
			}
		}
		return "the Node has no status"
	})
	if err != nil {
		return err
	}
	if err := s.awaitSteady(ctx); err != nil {
		return err
	}
	if s.in.ProviderID == "" {
		s.checkReachBack(ctx)
	}
	return nil
}

// awaitSteady guards against a Ready that dates from before a restart: the services must stay healthy for a while.
func (s *session) awaitSteady(ctx context.Context) error {
	needed, seen := 1, 0
	if s.existing != nil && len(s.result.Changes) > 0 {
		needed = 5
	}
	return s.await(ctx, func(ctx context.Context) (string, error) {
		waitingFor, err := s.unhealthy(ctx, render.Containerd, render.Balancer, render.Kubelet)
		if err != nil || waitingFor != "" {
			seen = 0
			return waitingFor, err
		}
		if seen++; seen < needed {
			return "the services have only just started", nil
		}
		return "", nil
	})
}

// checkReachBack takes the path of kubectl logs and exec.
func (s *session) checkReachBack(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err := s.Cluster.client.CoreV1().RESTClient().Get().Resource("nodes").Name(s.in.Name).SubResource("proxy").Suffix("healthz").Do(ctx).Error()
	if err != nil {
		s.warn("logs", "the API server cannot reach the kubelet, so kubectl logs and exec will fail: "+err.Error(),
			fmt.Sprintf("open port 10250 to the API servers, and let them resolve %s to %s or give them --kubelet-preferred-address-types=InternalIP", s.in.Name, s.in.IP))
	}
}
