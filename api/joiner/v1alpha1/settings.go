package v1alpha1

// The ways in which a kubelet gets its first credential.
const (
	IdentityAuto  = "auto"
	IdentityToken = "token"
	IdentityCSR   = "csr"
)

// The modes of kube-proxy. With ProxyNone it is not installed.
const (
	ProxyIPTables = "iptables"
	ProxyIPVS     = "ipvs"
	ProxyNFTables = "nftables"
	ProxyNone     = "none"
)

// NodeSettings configures the node that is made of a host. Every field is optional.
type NodeSettings struct {
	// APIServers lists each API server as ADDRESS:PORT. The default is the kubernetes Service's endpoints.
	APIServers []string `json:"apiServers,omitempty"`
	// LoadBalancerPort is where joiner-lb listens on the loopback address. The default is 6443.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	LoadBalancerPort int32 `json:"loadBalancerPort,omitempty"`
	// Identity is how the kubelet gets its first credential. The default, auto, tries a token first.
	// +kubebuilder:validation:Enum=auto;token;csr
	Identity string `json:"identity,omitempty"`

	// ProxyMode defaults to iptables, or to none where kube-proxy runs as a DaemonSet.
	// +kubebuilder:validation:Enum=iptables;ipvs;nftables;none
	ProxyMode string `json:"proxyMode,omitempty"`
	// StrictARP is kube-proxy's setting of that name, for ipvs.
	StrictARP bool `json:"strictARP,omitempty"`
	// ClusterCIDR is the range of all pods.
	ClusterCIDR string `json:"clusterCIDR,omitempty"`
	// ClusterDNS defaults to the address of the kube-dns Service.
	ClusterDNS []string `json:"clusterDNS,omitempty"`
	// ClusterDomain defaults to cluster.local.
	ClusterDomain string `json:"clusterDomain,omitempty"`
	// Bridge writes a bridge CNI config on the node's own pod range, for clusters with no network plug-in.
	Bridge bool `json:"bridge,omitempty"`

	// SandboxImage is the pause image. The default is containerd's.
	SandboxImage string `json:"sandboxImage,omitempty"`
	// RegistryMirrors gives, for a registry such as docker.io, the URLs to try first.
	RegistryMirrors map[string][]string `json:"registryMirrors,omitempty"`
	// InsecureRegistries are URLs of registries that use plain HTTP, or whose certificate is not to be verified.
	InsecureRegistries []string `json:"insecureRegistries,omitempty"`

	// MaxPods defaults to 110.
	// +kubebuilder:validation:Minimum=1
	MaxPods int32 `json:"maxPods,omitempty"`
	// PodPidsLimit caps the processes in one pod.
	PodPidsLimit int64 `json:"podPidsLimit,omitempty"`
	// KubeReserved is kept back for the kubelet and containerd, which then run in podruntime.slice.
	KubeReserved map[string]string `json:"kubeReserved,omitempty"`
	// SystemReserved is kept back for system.slice.
	SystemReserved map[string]string `json:"systemReserved,omitempty"`
	// EnforceReserved also caps those two cgroups at what is reserved for them.
	EnforceReserved bool `json:"enforceReserved,omitempty"`
	// EvictionHard replaces single thresholds. The others keep their defaults.
	EvictionHard map[string]string `json:"evictionHard,omitempty"`
	// CgroupDriver defaults to systemd.
	// +kubebuilder:validation:Enum=systemd;cgroupfs
	CgroupDriver string `json:"cgroupDriver,omitempty"`

	// BinDir receives the programs. The default is /opt/joiner/bin.
	BinDir string `json:"binDir,omitempty"`
	// KubeletDir defaults to /var/lib/kubelet.
	KubeletDir string `json:"kubeletDir,omitempty"`
	// ContainerdRoot is where containerd keeps images. The default is containerd's.
	ContainerdRoot string `json:"containerdRoot,omitempty"`
	// ContainerdState is where containerd keeps what a reboot may lose. The default is containerd's.
	ContainerdState string `json:"containerdState,omitempty"`
}
