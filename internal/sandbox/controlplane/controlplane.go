// Package controlplane runs a real etcd, kube-apiserver, kube-controller-manager and kube-scheduler on free ports, without root.
package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"joiner.dev/joiner/internal/sandbox/child"
)

// ServiceCIDR is the range of the cluster's Service addresses.
const ServiceCIDR = "10.96.0.0/16"

const (
	loopback     = "127.0.0.1"
	apiServiceIP = "10.96.0.1"
	startTimeout = 5 * time.Minute
)

// Options shape a control plane. The zero value is a whole one.
type Options struct {
	// Dir receives the logs, which stay, and the state, which Stop removes. By default both are temporary.
	Dir string
	// Address is the IP on which the API server listens; 127.0.0.1 by default.
	Address string
	// NoControllerManager leaves out the controller manager, and the admission steps that would wait for it:
	// pods then need no ServiceAccount, and new Nodes get no not-ready taint.
	NoControllerManager bool
	// NoScheduler leaves out the scheduler.
	NoScheduler bool
	// CRDs holds YAML files to install before Start returns.
	CRDs fs.FS
	// These flags come after the defaults, and so override them.
	APIServerFlags, ControllerManagerFlags, SchedulerFlags []string
	// PodProxy is the URL of an HTTP proxy that stands in for every pod and Service. Without it, they refuse the API server's calls.
	PodProxy string
	// Env adds NAME=value settings to every program's environment.
	Env []string
	// Progress hears about downloads and builds; stderr by default.
	Progress io.Writer
}

// ControlPlane is a running control plane.
type ControlPlane struct {
	// Dir holds the programs' logs.
	Dir string
	// URL and CACert say where the API server is and how to trust it.
	URL    string
	CACert []byte
	// Kubeconfig, Config and Client are an administrator's, with no rate limit.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface

	options          Options
	binaries         Binaries
	state            string
	authority        *identity
	etcdURL, apiPort string

	mu       sync.Mutex
	programs map[string]*child.Process
}

// Start returns once the control plane can take pods. The context bounds only the start: call Stop to end it.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	options.Address = cmp.Or(options.Address, loopback)
	if options.Progress == nil {
		options.Progress = os.Stderr
	}
	binaries, err := FindBinaries(ctx, options.Progress)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for attempt := 1; ; attempt++ {
		c := &ControlPlane{options: options, binaries: binaries, programs: map[string]*child.Process{}}
		err := c.start(ctx)
		if err == nil {
			return c, nil
		}
		c.Stop()
		// Another program can take a port between our choosing it and its use.
		if attempt == 3 || !strings.Contains(err.Error(), "address already in use") {
			return nil, fmt.Errorf("starting the control plane: %w", err)
		}
	}
}

func (c *ControlPlane) start(ctx context.Context) error {
	for _, step := range []func() error{c.makeFolders, c.writePKI, c.connect} {
		if err := step(); err != nil {
			return err
		}
	}
	for _, step := range []func(context.Context) error{c.startEtcd, c.StartAPIServer, c.startControllers} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if c.options.CRDs != nil {
		if err := c.InstallCRDs(ctx, c.options.CRDs); err != nil {
			return err
		}
	}
	return c.awaitControllers(ctx)
}

func (c *ControlPlane) makeFolders() (err error) {
	if c.options.Dir != "" {
		if c.Dir, err = filepath.Abs(c.options.Dir); err != nil {
			return err
		}
		if err := os.MkdirAll(c.Dir, 0o700); err != nil {
			return err
		}
	}
	c.state, err = os.MkdirTemp(c.Dir, "joiner-control-plane-")
	c.Dir = cmp.Or(c.Dir, c.state)
	return err
}

func (c *ControlPlane) path(name string) string { return filepath.Join(c.state, name) }

// Err returns an error if one of the programs has ended by itself.
func (c *ControlPlane) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, program := range c.programs {
		errs = append(errs, program.Exited())
	}
	return errors.Join(errs...)
}

// Stop kills the programs and removes the cluster's state. It is safe to call again.
func (c *ControlPlane) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, program := range c.programs {
		program.Kill()
	}
	clear(c.programs)
	_ = os.RemoveAll(c.state) // What is left is only a temporary folder.
}

// StopAPIServer kills the API server, as a crash would.
func (c *ControlPlane) StopAPIServer() { c.kill(apiServer) }

// RestartAPIServer kills the API server and returns once a new one is ready at the same address.
func (c *ControlPlane) RestartAPIServer(ctx context.Context) error {
	c.StopAPIServer()
	return c.StartAPIServer(ctx)
}

func (c *ControlPlane) kill(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.programs[name].Kill()
	delete(c.programs, name)
}
