// Package facts describes a host: a script that looks at it, and a parser for what the script prints.
package facts

import (
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Script prints a host's facts. Its arguments are the API servers' addresses and ports, in pairs.
//
//go:embed probe.sh
var Script string

// ContainerdConfig is containerd's config file.
const ContainerdConfig = "/etc/containerd/config.toml"

// Facts is what was found on a host.
type Facts struct {
	System, OS, Kernel, Hostname string
	// Arch is named as Go and Kubernetes name it.
	Arch string
	Time time.Time
	// Sizes are in bytes. The disk is the one under /var/lib.
	CPUs, Memory, Swap, Disk, DiskFree int64

	Systemd, Resolved, SELinux, UFW bool
	// SharedKernel marks a host that is itself a container, and may change only its network's settings.
	SharedKernel bool
	// CanLowerOOMScore is false where CAP_SYS_RESOURCE is withheld.
	CanLowerOOMScore bool
	CgroupVersion    int64
	Controllers      []string
	// Modules are loaded, built in or loadable.
	Modules, Tools []string
	// Plugins and Networks are the paths of CNI programs and configs.
	Plugins, Networks []string
	// Units holds the relevant services that exist, by name without ".service".
	Units map[string]Unit

	ContainerdVersion string
	// ContainerdConfig is the config as it was before Joiner changed it.
	ContainerdConfig []byte
	ControlPlanePod  bool
	// Traces are files that other installers leave on a node.
	Traces []string

	// State is nil on a host that Joiner has not touched.
	State *State
	// Certificate is the kubelet's client certificate, as PEM.
	Certificate []byte

	Ports     []int
	Addresses []string
	// Source is the address from which the host reaches the first API server.
	Source string
	// Reach says which API servers accept a connection. One that is absent could not be tried.
	Reach map[string]bool
}

// Unit is a systemd service.
type Unit struct {
	Active, Enabled bool
}

// Parse reads Script's output. Other lines, such as a login's greeting, are passed over.
func Parse(output string) (*Facts, error) {
	p := parser{values: map[string][]string{}}
	for line := range strings.Lines(output) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		p.values[name] = append(p.values[name], value)
	}
	if !p.has("end") {
		return nil, errors.New("the host's answer was cut short")
	}
	f := &Facts{}
	p.machine(f)
	p.software(f)
	p.network(f)
	p.installation(f)
	if p.err != nil {
		return nil, p.err
	}
	return f, nil
}

type parser struct {
	values map[string][]string
	err    error
}

var architectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

func (p *parser) machine(f *Facts) {
	const capSysResource = 1 << 24
	f.System, f.OS, f.Kernel, f.Hostname = p.text("system"), p.text("os"), p.text("kernel"), p.text("hostname")
	f.Arch = p.text("machine")
	if arch, ok := architectures[f.Arch]; ok {
		f.Arch = arch
	}
	f.Time = time.Unix(p.number(p.text("time"), 10), 0)
	f.CPUs = p.number(p.text("cpus"), 10)
	f.Memory, f.Swap = p.number(p.text("memory"), 10)*1024, p.number(p.text("swap"), 10)*1024
	disk := words(p.text("disk"))
	f.Disk, f.DiskFree = p.number(disk[0], 10)*p.number(disk[1], 10), p.number(disk[0], 10)*p.number(disk[2], 10)
	f.SharedKernel = p.has("shared-kernel")
	f.CanLowerOOMScore = p.number(p.text("capabilities"), 16)&capSysResource != 0
	f.CgroupVersion, f.Controllers = p.number(p.text("cgroup"), 10), p.values["controller"]
}

func (p *parser) software(f *Facts) {
	f.Systemd, f.Resolved, f.SELinux, f.UFW = p.has("systemd"), p.has("resolved"), p.has("selinux"), p.has("ufw")
	f.Modules, f.Tools, f.Plugins, f.Networks = p.values["module"], p.values["tool"], p.values["plugin"], p.values["network"]
	f.ContainerdVersion, f.ControlPlanePod, f.Traces = p.text("containerd"), p.has("control-plane"), p.values["trace"]
	f.Units = map[string]Unit{}
	for _, line := range p.values["unit"] {
		unit := words(line)
		f.Units[unit[0]] = Unit{Active: unit[1] == "active", Enabled: unit[2] == "enabled"}
	}
}

func (p *parser) network(f *Facts) {
	f.Addresses, f.Source = p.values["address"], p.text("source")
	for _, port := range p.values["port"] {
		f.Ports = append(f.Ports, int(p.number(port, 16)))
	}
	f.Reach = map[string]bool{}
	for _, line := range p.values["reach"] {
		reach := words(line)
		f.Reach[net.JoinHostPort(reach[0], reach[1])] = reach[2] == "yes"
	}
}

func (p *parser) installation(f *Facts) {
	f.Certificate, f.ContainerdConfig = p.file("certificate"), p.file("containerd-config")
	if !p.has("state") {
		return
	}
	state, err := parseState(p.file("state"))
	if err != nil {
		p.err = err
		return
	}
	f.State = state
	if slices.Contains(state.Files, ContainerdConfig) {
		f.ContainerdConfig = p.file("containerd-original")
	}
}

func (p *parser) has(name string) bool { return len(p.values[name]) > 0 }

func (p *parser) text(name string) string {
	if values := p.values[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// number reads an absent value as zero.
func (p *parser) number(text string, base int) int64 {
	n, err := strconv.ParseInt(text, base, 64)
	if err != nil && text != "" {
		p.err = fmt.Errorf("the host answered %q where a number was due", text)
	}
	return n
}

func (p *parser) file(name string) []byte {
	data, err := base64.StdEncoding.DecodeString(p.text(name))
	if err != nil {
		p.err = fmt.Errorf("the host's %s is garbled: %w", name, err)
	}
	return data
}

func words(line string) (first [3]string) {
	copy(first[:], strings.Fields(line))
	return first
}
