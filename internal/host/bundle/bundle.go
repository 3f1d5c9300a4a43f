// Package bundle reads the local folder from which nodes are installed.
//
//	SHA256SUMS                       as sha256sum writes it; only files that it lists are used
//	kubelet, kube-proxy, joiner-lb
//	containerd, containerd-shim-runc-v2, ctr, runc, crictl
//	cni/*                            CNI plug-ins
//	*.tar                            images to import
//
// Files are recognised by name at any depth. For hosts of several architectures,
// the folder holds one such folder for each, named amd64, arm64 and so on.
package bundle

import (
	"crypto/sha256"
	"debug/buildinfo"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const sumsFile = "SHA256SUMS"

// The programs that a bundle may hold.
var (
	// NodePrograms are installed on every host.
	NodePrograms = []string{"kubelet", "kube-proxy", "joiner-lb", "crictl"}
	// RuntimePrograms are installed on a host that has no containerd.
	RuntimePrograms = []string{"containerd", "containerd-shim-runc-v2", "ctr", "runc"}
)

// Item is a file whose checksum has been verified.
type Item struct {
	Path, SHA256 string
}

// Bundle is the files for one architecture, each under its base name.
type Bundle struct {
	Programs, Plugins, Images map[string]Item
	// KubeletVersion is empty when it cannot be told without running the kubelet on a host.
	KubeletVersion string
	// ContainerdV2 is set when the bundle's containerd is version 2.
	ContainerdV2 bool
}

// Open reads and verifies the bundle for one architecture, as Go names it.
func Open(dir, arch string) (*Bundle, error) {
	// An absolute path keeps "kubelet" from being looked up in PATH.
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(dir, arch, sumsFile)); err == nil {
		dir = filepath.Join(dir, arch)
	}
	sums := filepath.Join(dir, sumsFile)
	text, err := os.ReadFile(sums)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist: put kubelet, kube-proxy, joiner-lb and cni/* in the folder, and list them with sha256sum", sums)
	} else if err != nil {
		return nil, err
	}
	listed, err := parseSums(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", sums, err)
	}
	b := &Bundle{Programs: map[string]Item{}, Plugins: map[string]Item{}, Images: map[string]Item{}}
	for _, item := range listed {
		if err := b.add(dir, item, arch); err != nil {
			return nil, err
		}
	}
	if kubelet, ok := b.Programs["kubelet"]; ok {
		b.KubeletVersion = kubeletVersion(kubelet.Path, arch)
	}
	if info, err := buildinfo.ReadFile(b.Programs["containerd"].Path); err == nil {
		b.ContainerdV2 = strings.Contains(info.Path, "/containerd/v2/")
	}
	return b, nil
}

var sumLine = regexp.MustCompile(`^([0-9a-fA-F]{64})[ \t]+\*?(.+)$`)

func parseSums(text string) ([]Item, error) {
	var items []Item
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		match := sumLine.FindStringSubmatch(line)
		if match == nil {
			return nil, fmt.Errorf("line %d is not a SHA-256 checksum and a file name", i+1)
		}
		if !filepath.IsLocal(match[2]) {
			return nil, fmt.Errorf("line %d: %q is outside the folder", i+1, match[2])
		}
		items = append(items, Item{Path: path.Clean(match[2]), SHA256: strings.ToLower(match[1])})
	}
	return items, nil
}

var pluginName = regexp.MustCompile(`^[a-z][-a-z0-9_]*$`)

func (b *Bundle) add(dir string, item Item, arch string) error {
	name, folder := path.Base(item.Path), path.Dir(item.Path)
	var group map[string]Item
	switch {
	case strings.HasSuffix(name, ".tar"):
		group, arch = b.Images, ""
	case slices.Contains(NodePrograms, name), slices.Contains(RuntimePrograms, name):
		group = b.Programs
	case strings.Contains(folder, "cni") && pluginName.MatchString(name):
		group = b.Plugins
	default:
		return nil
	}
	item.Path = filepath.Join(dir, item.Path)
	if other, ok := group[name]; ok && other.SHA256 != item.SHA256 {
		return fmt.Errorf("%s and %s differ, and only one can be installed", other.Path, item.Path)
	}
	group[name] = item
	return item.verify(arch)
}

var machines = map[elf.Machine]string{
	elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_PPC64: "ppc64le", elf.EM_S390: "s390x",
}

func (i Item) verify(arch string) error {
	file, err := os.Open(i.Path)
	if err != nil {
		return fmt.Errorf("%s lists a file that cannot be read: %w", sumsFile, err)
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); sum != i.SHA256 {
		return fmt.Errorf("%s has the checksum %s, but %s says %s", i.Path, sum, sumsFile, i.SHA256)
	}
	// A plug-in may be a script, which runs anywhere.
	if program, err := elf.NewFile(file); err == nil && arch != "" && machines[program.Machine] != arch {
		return fmt.Errorf("%s is not built for %s: put that architecture's files in a sub-folder of that name", i.Path, arch)
	}
	return nil
}
