package host

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api/joiner/v1alpha1"
	"joiner.dev/joiner/internal/host"
	"joiner.dev/joiner/internal/host/render"
)

// nodeFlags configure the nodes. Each one that is given outranks the inventory.
type nodeFlags struct {
	settings        v1alpha1.NodeSettings
	labels          map[string]string
	taints, mirrors []string
}

func (n *nodeFlags) register(cmd *cobra.Command) {
	flags, s := cmd.Flags(), &n.settings
	flags.StringToStringVar(&n.labels, "label", nil, "node label, as KEY=VALUE")
	flags.StringSliceVar(&n.taints, "taint", nil, "node taint, as KEY[=VALUE]:EFFECT")
	flags.StringSliceVar(&s.APIServers, "api-server", nil, "an API server, as ADDRESS:PORT (default: the kubernetes Service's endpoints)")
	flags.Int32Var(&s.LoadBalancerPort, "lb-port", 0, "joiner-lb's port on each node's loopback address (default 6443)")
	flags.StringVar(&s.Identity, "identity", "", "how a kubelet gets its first credential: auto, token or csr (default auto)")
	flags.StringVar(&s.ProxyMode, "proxy-mode", "", "iptables, ipvs, nftables or none (default: iptables, or none if kube-proxy is a DaemonSet)")
	flags.StringVar(&s.ClusterCIDR, "cluster-cidr", "", "the range of all pods")
	flags.StringSliceVar(&s.ClusterDNS, "cluster-dns", nil, "DNS address for pods (default: the kube-dns Service's)")
	flags.StringVar(&s.ClusterDomain, "cluster-domain", "", "the cluster's DNS domain (default cluster.local)")
	flags.BoolVar(&s.Bridge, "bridge", false, "write a bridge CNI config on each node's pod range, for clusters with no network plug-in")
	flags.StringVar(&s.SandboxImage, "sandbox-image", "", "the pause image (default: containerd's)")
	flags.StringArrayVar(&n.mirrors, "registry-mirror", nil, "a mirror, as REGISTRY=URL; mirrors are tried in order")
	flags.StringArrayVar(&s.InsecureRegistries, "insecure-registry", nil, "URL of a registry that uses HTTP, or whose certificate is not verified")
	flags.Int32Var(&s.MaxPods, "max-pods", 0, "pods per node (default 110)")
	flags.StringToStringVar(&s.KubeReserved, "kube-reserved", nil, "kept back for the kubelet and containerd, such as cpu=500m,memory=1Gi")
	flags.StringToStringVar(&s.SystemReserved, "system-reserved", nil, "kept back for the rest of the system")
	flags.BoolVar(&s.EnforceReserved, "enforce-reserved", false, "also cap those two cgroups at what is reserved")
	flags.StringToStringVar(&s.EvictionHard, "eviction-hard", nil, "eviction thresholds, such as memory.available=500Mi")
}

func (n *nodeFlags) apply(cmd *cobra.Command, spec *host.Spec) error {
	n.override(cmd, &spec.Settings)
	spec.Settings.RegistryMirrors = map[string][]string{}
	for _, mirror := range n.mirrors {
		registry, url, ok := strings.Cut(mirror, "=")
		if !ok {
			return fmt.Errorf("--registry-mirror %q is not REGISTRY=URL, such as docker.io=https://mirror.example.com", mirror)
		}
		spec.Settings.RegistryMirrors[registry] = append(spec.Settings.RegistryMirrors[registry], url)
	}
	labels := map[string]string{}
	maps.Copy(labels, spec.Node.Labels)
	maps.Copy(labels, n.labels)
	spec.Node.Labels = labels
	for _, text := range n.taints {
		pair, effect, ok := strings.Cut(text, ":")
		if !ok {
			return fmt.Errorf("--taint %q is not KEY[=VALUE]:EFFECT", text)
		}
		key, value, _ := strings.Cut(pair, "=")
		spec.Node.Taints = append(spec.Node.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	// The name may be known only once the host has been asked.
	node := spec.Node
	node.Name = cmp.Or(node.Name, "unnamed")
	return errors.Join(node.Validate(), render.Validate(spec.Settings))
}

func (n *nodeFlags) override(cmd *cobra.Command, to *v1alpha1.NodeSettings) {
	from, given := n.settings, cmd.Flags().Changed
	take(given("api-server"), &to.APIServers, from.APIServers)
	take(given("lb-port"), &to.LoadBalancerPort, from.LoadBalancerPort)
	take(given("identity"), &to.Identity, from.Identity)
	take(given("proxy-mode"), &to.ProxyMode, from.ProxyMode)
	take(given("cluster-cidr"), &to.ClusterCIDR, from.ClusterCIDR)
	take(given("cluster-dns"), &to.ClusterDNS, from.ClusterDNS)
	take(given("cluster-domain"), &to.ClusterDomain, from.ClusterDomain)
	take(given("bridge"), &to.Bridge, from.Bridge)
	take(given("sandbox-image"), &to.SandboxImage, from.SandboxImage)
	take(given("insecure-registry"), &to.InsecureRegistries, from.InsecureRegistries)
	take(given("max-pods"), &to.MaxPods, from.MaxPods)
	take(given("kube-reserved"), &to.KubeReserved, from.KubeReserved)
	take(given("system-reserved"), &to.SystemReserved, from.SystemReserved)
	take(given("enforce-reserved"), &to.EnforceReserved, from.EnforceReserved)
	take(given("eviction-hard"), &to.EvictionHard, from.EvictionHard)
}

func take[T any](given bool, to *T, from T) {
	if given {
		*to = from
	}
}
