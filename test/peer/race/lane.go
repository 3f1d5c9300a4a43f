package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"joiner.dev/joiner/internal/ingest"
	"joiner.dev/joiner/internal/sandbox"
	simaws "joiner.dev/joiner/internal/sandbox/aws"
	"joiner.dev/joiner/internal/sandbox/controlplane"
	"joiner.dev/joiner/internal/workloads"
	"joiner.dev/joiner/test/peer/karpenter"
)

type rival string

const (
	joinerRival    rival = "joiner"
	karpenterRival rival = "karpenter"
	// pinnedRival is Karpenter with its pools narrowed to the cheapest families.
	pinnedRival rival = "pinned"
)

var allRivals = []rival{joinerRival, karpenterRival, pinnedRival}

// track is what all runs share.
type track struct {
	settings
	scratch, joiner string
	karpenter       karpenter.Karpenter
}

func prepare(ctx context.Context, s settings, scratch string) (t *track, err error) {
	t = &track{settings: s, scratch: scratch, joiner: filepath.Join(scratch, "joiner")}
	// The tag drops dead code, as a release does.
	if out, err := exec.CommandContext(ctx, "go", "build", "-C", root, "-tags=kustomize_disable_go_plugin_support", "-o", t.joiner, "./cmd/joiner").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building joiner (run this in test/peer): %w\n%s", err, out)
	}
	t.karpenter, err = karpenter.Build(ctx)
	return t, err
}

// lane is one rival's run of one course.
type lane struct {
	*track
	*sandbox.Sandbox
	course     course
	controller *sandbox.Controller
	pods       *podMeter
	result     result
	idleLeft   time.Duration
}

func (t *track) run(ctx context.Context, c course, who rival) result {
	l := &lane{track: t, course: c}
	if l.result.err = l.run(ctx, who); l.result.err != nil {
		fmt.Fprintf(os.Stderr, "%s, %s: %v\n", c, who, l.result.err)
	}
	return l.result
}

func (l *lane) run(ctx context.Context, who rival) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	objects, err := workloads.Generate(l.course.spec)
	if err != nil {
		return err
	}
	if err := l.startSandbox(ctx, who); err != nil {
		return err
	}
	defer l.Stop()
	if err := l.startController(ctx, who, objects); err != nil {
		return err
	}
	if l.pods, err = watchPods(ctx, l.Client); err != nil {
		return err
	}
	if l.course.shape == burst {
		err = l.runBurst(ctx, objects)
	} else {
		err = l.runDay(ctx, objects)
	}
	if err != nil {
		return err
	}
	return l.measure()
}

func (l *lane) startSandbox(ctx context.Context, who rival) error {
	dir, err := filepath.Abs(filepath.Join(cmp.Or(l.keep, l.scratch), strings.ReplaceAll(l.course.String(), ":", "-")+"-"+string(who)))
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(dir), 0o700), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	flags, err := auditFlags(dir)
	if err != nil {
		return err
	}
	// Both get Karpenter's own CRDs, so that the API server does the same work for each.
	l.Sandbox, err = sandbox.Start(ctx, sandbox.Options{
		Dir: dir, BootTime: l.boot,
		AWS:          simaws.Options{Seed: l.course.spec.Seed, SpotNotice: 2 * l.boot},
		ControlPlane: controlplane.Options{APIServerFlags: flags, CRDs: os.DirFS(l.karpenter.CRDs())},
	})
	return err
}

// startController returns once the rival runs and has found every pool ready.
func (l *lane) startController(ctx context.Context, who rival, objects *ingest.Objects) error {
	for _, pool := range objects.NodePools {
		if l.course.shape == spotDay {
			allowSpot(pool)
		}
		if who == pinnedRival {
			if err := pin(pool); err != nil {
				return err
			}
		}
	}
	if err := l.apply(ctx, &ingest.Objects{EC2NodeClasses: objects.EC2NodeClasses, NodePools: objects.NodePools, DaemonSets: objects.DaemonSets}); err != nil {
		return err
	}
	kubeconfig, err := l.UserKubeconfig(user, "system:masters")
	if err != nil {
		return err
	}
	if env := "KUBECONFIG=" + kubeconfig; who == joinerRival {
		l.controller, err = l.StartController(ctx, "joiner", []string{env}, l.joiner, "run")
	} else {
		l.controller, err = l.karpenter.Start(ctx, l.Sandbox, env)
	}
	if err != nil {
		return err
	}
	ready, err := l.await(ctx, time.Now().Add(3*time.Minute), func() bool { return l.readyPools(ctx) == len(objects.NodePools) })
	if err == nil && !ready {
		err = fmt.Errorf("the pools never became ready: see %s", l.controller.Log)
	}
	return err
}

// read returns what the controller has used so far, and notes its evictions and peak memory.
func (l *lane) read() (used effort, err error) {
	for _, n := range l.Cloud.Calls() {
		used.awsCalls += float64(n)
	}
	if used.cpu, l.result.peakBytes, err = usage(l.controller.PID()); err != nil {
		return used, err
	}
	var calls int
	calls, l.result.evictions, err = readAudit(l.Dir)
	used.apiCalls = float64(calls)
	return used, err
}

func (l *lane) measureIdle(ctx context.Context) error {
	before, err := l.read()
	if err != nil {
		return err
	}
	if _, err := l.await(ctx, time.Now().Add(time.Minute), never); err != nil {
		return err
	}
	after, err := l.read()
	l.result.idleMinute = after.plus(before, -1)
	return err
}

func (l *lane) measure() error {
	r := &l.result
	r.median, r.p99 = l.pods.percentile(50), l.pods.percentile(99)
	for _, instance := range l.Cloud.Instances() {
		if instance.Alive() {
			r.nodes++
		}
	}
	used, err := l.read()
	r.effort = used.plus(r.idleMinute, l.idleLeft.Minutes())
	return err
}
