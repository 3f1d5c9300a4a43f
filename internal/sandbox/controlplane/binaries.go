package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"k8s.io/apimachinery/pkg/util/version"

	"joiner.dev/joiner/internal/sandbox/toolcache"
)

// BinVariable names the variable that points to a folder of control plane programs, to use before all others.
const BinVariable = "JOINER_SANDBOX_BIN"

var (
	kubernetesPrograms = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
	packagedKubernetes = toolcache.Conda("kubernetes-conda", "kubernetes-server=1.34.3")
	// An older etcd cannot report a watch's progress, which the API server's streamed lists need.
	oldestEtcd = version.MajorMinor(3, 6)
)

// Binaries holds the paths of a control plane's programs.
type Binaries struct {
	Etcd, APIServer, ControllerManager, Scheduler string
}

// FindBinaries prefers programs that are on the machine, then conda-forge's, and builds what is left from pinned Go modules.
func FindBinaries(ctx context.Context, progress io.Writer) (Binaries, error) {
	paths, err := findKubernetes(ctx, progress)
	if err != nil {
		return Binaries{}, err
	}
	etcd, err := findEtcd(ctx, progress)
	return Binaries{Etcd: etcd, APIServer: paths[0], ControllerManager: paths[1], Scheduler: paths[2]}, err
}

func findKubernetes(ctx context.Context, progress io.Writer) ([]string, error) {
	if dir := os.Getenv(BinVariable); dir != "" {
		paths, err := lookIn(dir, kubernetesPrograms...)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", BinVariable, err)
		}
		return paths, nil
	}
	if paths, err := lookIn("", kubernetesPrograms...); err == nil {
		return paths, nil
	}
	if packagedKubernetes.Installed() || !builtKubernetes.Installed() {
		err := packagedKubernetes.Install(ctx, progress)
		if err == nil {
			return lookIn(filepath.Join(packagedKubernetes.Dir(), "bin"), kubernetesPrograms...)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if !errors.Is(err, toolcache.ErrNoConda) {
			fmt.Fprintln(progress, err)
		}
	}
	if err := builtKubernetes.Install(ctx, progress); err != nil {
		return nil, err
	}
	return lookIn(builtKubernetes.Dir(), kubernetesPrograms...)
}

func findEtcd(ctx context.Context, progress io.Writer) (string, error) {
	for _, dir := range []string{os.Getenv(BinVariable), ""} {
		if paths, err := lookIn(dir, "etcd"); err == nil && recentEtcd(ctx, paths[0]) {
			return paths[0], nil
		}
	}
	return filepath.Join(builtEtcd.Dir(), "etcd"), builtEtcd.Install(ctx, progress)
}

func recentEtcd(ctx context.Context, path string) bool {
	output, err := exec.CommandContext(ctx, path, "--version").Output()
	if err != nil {
		return false
	}
	var major, minor uint
	_, err = fmt.Sscanf(string(output), "etcd Version: %d.%d", &major, &minor)
	return err == nil && version.MajorMinor(major, minor).AtLeast(oldestEtcd)
}

// lookIn finds every program in dir, or on PATH if dir is empty.
func lookIn(dir string, programs ...string) ([]string, error) {
	paths := make([]string, len(programs))
	for i, name := range programs {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		if paths[i], err = filepath.Abs(path); err != nil {
			return nil, err
		}
	}
	return paths, nil
}
