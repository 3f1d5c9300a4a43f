// Package demo scales a small application up and down in a sandbox, and shows nodes and cost as they change.
package demo

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"joiner.dev/joiner/internal/sandbox"
)

//go:embed app.yaml
var app string

const (
	few, many     = 6, 40
	hoursPerMonth = 730
	patience      = 5 * time.Minute
)

// Demo is one showing.
type Demo struct {
	Sandbox *sandbox.Sandbox
	Out     io.Writer
	// BootTime is the sandbox's, for which each step may have to wait.
	BootTime time.Duration
	// Dashboard is its URL, if there is one.
	Dashboard string

	started time.Time
	shown   string
}

// Run takes the application from nothing to a peak and back. It returns nil only if every pod ran, and every node then went.
func (d *Demo) Run(ctx context.Context) error {
	d.started = time.Now()
	if err := d.Sandbox.Apply(ctx, sandbox.PoolManifest(d.Sandbox.ClusterName)); err != nil {
		return err
	}
	if err := d.scale(ctx, few, "A new application has %d pods, and the cluster has no nodes."); err != nil {
		return err
	}
	if err := d.scale(ctx, many, "Traffic rises: %d pods."); err != nil {
		return err
	}
	if err := d.scale(ctx, 0, "Traffic stops: %d pods. Empty nodes go."); err != nil {
		return err
	}
	fmt.Fprintf(d.Out, "\nAll %d pods ran, and no instance is left.\n", many)
	return nil
}

// Stay brings a few pods back, so that there is something to explore, and shows each change until ctx ends.
func (d *Demo) Stay(ctx context.Context) error {
	if err := d.scale(ctx, few, "Back to %d pods, to leave something to look at."); err != nil {
		return err
	}
	fmt.Fprintf(d.Out, "\nThe sandbox stays up until Ctrl-C. In another terminal, try:\n  . %s\n  joiner top    # in a checkout: go run ./cmd/joiner top\n  kubectl get nodeclaims\n  kubectl scale deployment web --replicas 100\n\n",
		sandbox.ShellQuote(d.Sandbox.EnvFile()))
	if d.Dashboard != "" {
		fmt.Fprintf(d.Out, "Watch it in the dashboard: %s\n\n", d.Dashboard)
	}
	return d.follow(ctx, func(view) bool { return false })
}

func (d *Demo) scale(ctx context.Context, replicas int, story string) error {
	fmt.Fprintf(d.Out, "\n"+story+"\n", replicas)
	if err := d.Sandbox.Apply(ctx, []byte(strings.ReplaceAll(app, "${REPLICAS}", strconv.Itoa(replicas)))); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience+d.BootTime)
	defer cancel()
	err := d.follow(ctx, func(v view) bool {
		return v.running == replicas && v.pending == 0 && (replicas > 0 || v.nodes+len(v.instances) == 0)
	})
	if err != nil {
		return fmt.Errorf("scaling to %d pods: %w; last seen: %s", replicas, err, d.shown)
	}
	return nil
}

// follow prints the cluster each time that it changes, until it is as wanted.
func (d *Demo) follow(ctx context.Context, wanted func(view) bool) error {
	return wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
		v, err := d.look(ctx)
		if err != nil {
			return false, err
		}
		if line := v.String(); line != d.shown {
			d.shown = line
			fmt.Fprintf(d.Out, "%5.0fs  %s\n", time.Since(d.started).Seconds(), line)
		}
		return wanted(v), nil
	})
}

// view is what the demo shows of a cluster. The cost is the simulated cloud's own bill, not Joiner's estimate.
type view struct {
	running, pending, nodes int
	instances               map[string]int // by type
	hourlyCost              float64
}

func (d *Demo) look(ctx context.Context) (view, error) {
	core := d.Sandbox.Client.CoreV1()
	pods, err := core.Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{LabelSelector: "app=web"})
	if err != nil {
		return view{}, err
	}
	nodes, err := core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return view{}, err
	}
	v := view{nodes: len(nodes.Items), instances: map[string]int{}}
	for i := range pods.Items {
		switch pods.Items[i].Status.Phase {
		case corev1.PodRunning:
			v.running++
		case corev1.PodPending:
			v.pending++
		}
	}
	for _, instance := range d.Sandbox.Cloud.Instances() {
		if instance.Alive() {
			v.instances[instance.Type]++
			v.hourlyCost += instance.HourlyPrice
		}
	}
	return v, nil
}

func (v view) String() string {
	var types []string
	for _, name := range slices.Sorted(maps.Keys(v.instances)) {
		types = append(types, fmt.Sprintf("%d × %s", v.instances[name], name))
	}
	return strings.TrimRight(fmt.Sprintf("pods: %2d running, %2d pending   nodes: %d   $%.3f/h ($%.0f/month)   %s",
		v.running, v.pending, v.nodes, v.hourlyCost, v.hourlyCost*hoursPerMonth, strings.Join(types, ", ")), " ")
}
