package controlplane

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/tools/txtar"

	"joiner.dev/joiner/internal/sandbox/child"
	"joiner.dev/joiner/internal/sandbox/toolcache"
)

//go:embed source.txtar
var source []byte

// The versions that source.txtar requires.
const (
	etcdVersion       = "v3.7.0"
	kubernetesVersion = "v1.37.2"
)

var (
	builtEtcd       = toolcache.Set{Name: "etcd", Pin: etcdVersion, Fill: buildEtcd}
	builtKubernetes = toolcache.Set{Name: "kubernetes-source", Pin: kubernetesVersion, Fill: buildKubernetes}
)

func buildEtcd(ctx context.Context, dir string, progress io.Writer) error {
	fmt.Fprintf(progress, "building etcd %s into %s; this happens once and takes a minute or two\n", etcdVersion, dir)
	return build(ctx, "etcd", dir, "", progress)
}

func buildKubernetes(ctx context.Context, dir string, progress io.Writer) error {
	fmt.Fprintf(progress, "building Kubernetes %s into %s; this happens once and takes about 15 CPU minutes\n", kubernetesVersion, dir)
	fmt.Fprintln(progress, "(with micromamba, mamba or conda on PATH, the sandbox downloads it instead)")
	parts := strings.Split(strings.TrimPrefix(kubernetesVersion, "v"), ".")
	stamp := fmt.Sprintf("-X %[1]s.gitVersion=%s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s",
		"k8s.io/component-base/version", kubernetesVersion, parts[0], parts[1])
	if err := build(ctx, "kube", dir, stamp, progress); err != nil {
		return err
	}
	for _, name := range kubernetesPrograms {
		if err := os.Symlink("kube", filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// build compiles one program of the embedded module into dir.
func build(ctx context.Context, program, dir, ldflags string, progress io.Writer) error {
	if _, err := exec.LookPath("go"); err != nil {
		return fmt.Errorf("install Go, or put etcd %s or later and %s on PATH: %w", oldestEtcd, strings.Join(kubernetesPrograms, ", "), err)
	}
	files, err := txtar.FS(txtar.Parse(source))
	if err != nil {
		return err
	}
	module := filepath.Join(dir, "source")
	if err := os.CopyFS(module, files); err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-v", "-mod=readonly", "-buildvcs=false", "-ldflags", "-s -w "+ldflags, "-o", filepath.Join(dir, program), "./"+program)
	cmd.Dir, cmd.Env = module, append(os.Environ(), "GOWORK=off", "GOOS=", "GOARCH=")
	output := &buildOutput{}
	cmd.Stdout, cmd.Stderr = output, output

	finished := make(chan error, 1)
	go func() { finished <- child.Run(ctx, cmd) }()
	for started := time.Now(); ; {
		select {
		case <-time.After(10 * time.Second):
			fmt.Fprintf(progress, "  %s: %d modules fetched and packages compiled after %s\n", program, output.lines.Load(), time.Since(started).Round(time.Second))
		case err := <-finished:
			if err == nil || errors.Is(err, ctx.Err()) {
				return err
			}
			text := output.text.String()
			return fmt.Errorf("go build: %w\n%s", err, text[max(0, len(text)-2000):])
		}
	}
}

// buildOutput keeps what go build -v prints, which is a line for each step.
type buildOutput struct {
	lines atomic.Int64
	text  bytes.Buffer
}

func (b *buildOutput) Write(p []byte) (int, error) {
	b.lines.Add(int64(bytes.Count(p, []byte("\n"))))
	return b.text.Write(p)
}
