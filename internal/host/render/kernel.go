package render

import (
	"slices"
	"strings"

	"joiner.dev/joiner/api/joiner/v1alpha1"
)

const sysctlFile = "/etc/sysctl.d/95-joiner.conf"

// Modules names the kernel features that a node needs in this proxy mode.
func Modules(proxyMode string) []string {
	modules := []string{"overlay", "br_netfilter", "nf_conntrack"}
	switch proxyMode {
	case v1alpha1.ProxyIPVS:
		return append(modules, "ip_vs")
	case v1alpha1.ProxyNFTables:
		return append(modules, "nf_tables")
	}
	return modules
}

// kernelFiles prepare the host at each boot. Swap is turned off there, not in fstab, so that removal brings it back.
func kernelFiles(in Input) []File {
	sysctls := []string{"net.ipv4.ip_forward = 1", "net.bridge.bridge-nf-call-iptables = 1", "net.bridge.bridge-nf-call-ip6tables = 1"}
	if strings.Contains(in.IP+in.Settings.ClusterCIDR, ":") {
		sysctls = append(sysctls, "net.ipv6.conf.all.forwarding = 1")
	}
	if in.Settings.ProxyMode == v1alpha1.ProxyIPVS {
		// ipvs forgets a connection after 900 idle seconds.
		sysctls = append(sysctls, "net.ipv4.tcp_keepalive_time = 600")
	}
	steps := []string{"Type=oneshot", "RemainAfterExit=yes"}
	if !in.Facts.SharedKernel {
		sysctls = append(sysctls, "fs.inotify.max_user_instances = 8192", "fs.inotify.max_user_watches = 524288")
		// modprobe may fail for a feature that is built in. A missing one fails the sysctl step.
		steps = append(steps,
			"ExecStart=-"+command(slices.Concat([]string{"/usr/bin/env", "modprobe", "--all"}, Modules(in.Settings.ProxyMode))...),
			"ExecStart=/usr/bin/env swapoff --all")
	}
	steps = append(steps, "ExecStart="+command("/usr/bin/env", "sysctl", "--load="+sysctlFile))
	return []File{
		text(sysctlFile, header+strings.Join(sysctls, "\n")+"\n", Restart(Prepare)),
		serviceFile(Prepare, []string{"Description=Kernel settings for Kubernetes", "After=swap.target systemd-sysctl.service"}, steps),
	}
}
