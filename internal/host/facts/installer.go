package facts

import "slices"

// RivalUnits are the services by which other installers run a node.
var RivalUnits = []string{"kubelet", "kube-proxy", "kube-lb", "k3s-agent", "rke2-agent", "k0sworker"}

// ControlPlane returns what shows that the host runs an API server, or "".
func (f *Facts) ControlPlane() string {
	for _, name := range []string{"kube-apiserver", "k3s", "rke2-server", "k0scontroller"} {
		if _, ok := f.Units[name]; ok {
			return name + ".service"
		}
	}
	if f.ControlPlanePod {
		return "a kube-apiserver static pod"
	}
	return ""
}

// OtherInstaller returns what shows that another installer made this host a node, or "".
func (f *Facts) OtherInstaller() string {
	if f.State != nil {
		return ""
	}
	for _, name := range RivalUnits {
		if _, ok := f.Units[name]; ok {
			return name + ".service"
		}
	}
	if len(f.Traces) > 0 {
		return f.Traces[0]
	}
	return ""
}

// NeedsRuntime reports whether containerd is Joiner's to install.
func (f *Facts) NeedsRuntime() bool {
	if f.State != nil {
		return f.State.OwnsRuntime
	}
	_, present := f.Units["containerd"]
	return !present
}

// NodeIP picks the node's address: the one that the user reaches it by if that is its own,
// or else the one from which it reaches the API servers.
func (f *Facts) NodeIP(dialled string) string {
	switch {
	case slices.Contains(f.Addresses, dialled):
		return dialled
	case slices.Contains(f.Addresses, f.Source):
		return f.Source
	case len(f.Addresses) > 0:
		return f.Addresses[0]
	}
	return ""
}
