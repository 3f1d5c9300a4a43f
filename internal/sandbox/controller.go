package sandbox

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"joiner.dev/joiner/internal/sandbox/child"
)

// Controller is an autoscaler that runs against the sandbox.
type Controller struct {
	*child.Process
	// Log is the path of its output.
	Log        string
	MetricsURL string
	// DashboardURL answers only if the controller is Joiner.
	DashboardURL string
}

// StartController runs a program that takes Karpenter's variables, and returns once it says that it is ready.
// It logs to name.log, and ends with the sandbox at the latest. Variables in env override the sandbox's.
func (s *Sandbox) StartController(ctx context.Context, name string, env []string, path string, args ...string) (*Controller, error) {
	ports, err := child.FreePorts("127.0.0.1", 3)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args...)
	cmd.Env = slices.Concat(s.Environ(), []string{
		fmt.Sprint("METRICS_PORT=", ports[0]), fmt.Sprint("HEALTH_PROBE_PORT=", ports[1]),
		fmt.Sprint("DASHBOARD_ADDRESS=127.0.0.1:", ports[2]), "BIND_ADDRESS=127.0.0.1", "LEADER_ELECTION_NAMESPACE=kube-system",
	}, env)
	c := &Controller{Log: filepath.Join(s.LogDir(), name+".log"), MetricsURL: fmt.Sprintf("http://127.0.0.1:%d/metrics", ports[0])}
	c.DashboardURL = fmt.Sprintf("http://127.0.0.1:%d/", ports[2])
	if c.Process, err = child.Start(cmd, c.Log); err != nil {
		return nil, fmt.Errorf("starting the controller: %w", err)
	}
	s.onStop(c.Kill)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	if err := c.Await(ctx, child.Answers(fmt.Sprintf("http://127.0.0.1:%d/readyz", ports[1]))); err != nil {
		c.Kill()
		return nil, fmt.Errorf("starting the controller: %w", err)
	}
	return c, nil
}
