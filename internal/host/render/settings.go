package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"joiner.dev/joiner/api/joiner/v1alpha1"
	"joiner.dev/joiner/internal/host/remote"
	"joiner.dev/joiner/internal/lb"
)

var defaultEviction = map[string]string{
	"memory.available": "300Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%", "imagefs.available": "15%",
}

// WithDefaults fills in each setting whose default does not depend on the cluster.
func WithDefaults(s v1alpha1.NodeSettings) v1alpha1.NodeSettings {
	s.LoadBalancerPort = cmp.Or(s.LoadBalancerPort, 6443)
	s.Identity = cmp.Or(s.Identity, v1alpha1.IdentityAuto)
	s.ClusterDomain = cmp.Or(s.ClusterDomain, "cluster.local")
	s.MaxPods = cmp.Or(s.MaxPods, 110)
	s.CgroupDriver = cmp.Or(s.CgroupDriver, "systemd")
	s.BinDir = path.Clean(cmp.Or(s.BinDir, "/opt/joiner/bin"))
	s.KubeletDir = path.Clean(cmp.Or(s.KubeletDir, "/var/lib/kubelet"))
	// The kubelet zeroes every threshold that a config leaves out.
	eviction := maps.Clone(defaultEviction)
	maps.Copy(eviction, s.EvictionHard)
	s.EvictionHard = eviction
	return s
}

var (
	// Folders go into units and mount tables, so they hold nothing that either would read as syntax.
	folderPattern = regexp.MustCompile(`^(/[A-Za-z0-9_][-A-Za-z0-9_.+]*){2,}/?$`)
	imagePattern  = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_./:@]*$`)
)

// Validate names each setting that is wrong. It accepts those that are not set.
func Validate(s v1alpha1.NodeSettings) error {
	var v problems
	v.oneOf("identity", s.Identity, v1alpha1.IdentityAuto, v1alpha1.IdentityToken, v1alpha1.IdentityCSR)
	v.oneOf("proxy mode", s.ProxyMode, v1alpha1.ProxyIPTables, v1alpha1.ProxyIPVS, v1alpha1.ProxyNFTables, v1alpha1.ProxyNone)
	v.oneOf("cgroup driver", s.CgroupDriver, "systemd", "cgroupfs")
	v.require(s.MaxPods >= 0, "max pods", s.MaxPods, "a positive number")
	v.require(s.PodPidsLimit >= -1, "pod PIDs limit", s.PodPidsLimit, "a positive number or -1")
	for _, dir := range []string{s.BinDir, s.KubeletDir, s.ContainerdRoot, s.ContainerdState} {
		v.require(dir == "" || folderPattern.MatchString(dir), "folder", dir, "an absolute path, two or more levels deep, of letters, digits and -_.+")
	}
	v.network(s)
	v.registries(s)
	v.amounts("kube-reserved", s.KubeReserved, false, "cpu", "memory", "ephemeral-storage", "pid")
	v.amounts("system-reserved", s.SystemReserved, false, "cpu", "memory", "ephemeral-storage", "pid")
	v.amounts("eviction-hard", s.EvictionHard, true,
		"memory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree", "pid.available")
	return errors.Join(v...)
}

type problems []error

func (v *problems) require(ok bool, what string, value any, expected string) {
	if !ok {
		*v = append(*v, fmt.Errorf("%s %q is not %s", what, fmt.Sprint(value), expected))
	}
}

func (v *problems) oneOf(what, value string, allowed ...string) {
	v.require(value == "" || slices.Contains(allowed, value), what, value, "one of "+strings.Join(allowed, ", "))
}

func (v *problems) network(s v1alpha1.NodeSettings) {
	v.require(s.LoadBalancerPort >= 0 && s.LoadBalancerPort <= 65535, "load balancer port", s.LoadBalancerPort, "a port")
	for _, server := range s.APIServers {
		v.require(lb.CheckAddress(server) == nil && isHostPort(server), "API server", server, "ADDRESS:PORT")
	}
	for _, address := range s.ClusterDNS {
		v.require(net.ParseIP(address) != nil, "cluster DNS", address, "an IP address")
	}
	for cidr := range strings.SplitSeq(s.ClusterCIDR, ",") {
		_, err := netip.ParsePrefix(cidr)
		v.require(s.ClusterCIDR == "" || err == nil, "cluster CIDR", cidr, "a range such as 10.244.0.0/16")
	}
	domain := strings.TrimSuffix(s.ClusterDomain, ".")
	v.require(s.ClusterDomain == "" || len(validation.IsDNS1123Subdomain(domain)) == 0, "cluster domain", s.ClusterDomain, "a DNS name")
}

func (v *problems) registries(s v1alpha1.NodeSettings) {
	v.require(s.SandboxImage == "" || imagePattern.MatchString(s.SandboxImage), "sandbox image", s.SandboxImage, "an image name")
	urls := slices.Clone(s.InsecureRegistries)
	for _, registry := range slices.Sorted(maps.Keys(s.RegistryMirrors)) {
		v.require(isHostPort(registry), "registry", registry, "a name such as docker.io")
		urls = append(urls, s.RegistryMirrors[registry]...)
	}
	for _, text := range urls {
		u, err := url.Parse(text)
		if err == nil && u.User != nil {
			v.require(false, "registry URL", u.Redacted(), "allowed to hold credentials")
			continue
		}
		v.require(err == nil && (u.Scheme == "http" || u.Scheme == "https") && isHostPort(u.Host), "registry URL", text, "http://HOST or https://HOST")
	}
}

func isHostPort(text string) bool {
	target, err := remote.ParseTarget(text)
	return err == nil && target.User == ""
}

func (v *problems) amounts(what string, amounts map[string]string, shares bool, names ...string) {
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		v.require(slices.Contains(names, name), what, name, "one of "+strings.Join(names, ", "))
		if _, ok := Percentage(amounts[name]); ok && shares {
			continue
		}
		q, err := resource.ParseQuantity(amounts[name])
		v.require(err == nil && q.Sign() >= 0, what+" "+name, amounts[name], "an amount such as 500m or 1Gi")
	}
}

// Percentage reads a threshold such as "10%".
func Percentage(text string) (float64, bool) {
	number, ok := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(number, 64)
	return percent, ok && err == nil && percent >= 0 && percent <= 100
}
