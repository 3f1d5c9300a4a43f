// Command solve runs Karpenter's own scheduler, and optionally its consolidation, on a workload file.
// It needs no cluster and no network, and prints the result as JSON. The driver in test/bench calls it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	solver "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/options"
)

// result is what the command prints.
type result struct {
	// Finished is false if the scheduler ran out of CPU time. The fleet then holds only some of the pods.
	Finished bool `json:"finished"`
	// CPUSeconds covers building the scheduler and solving, but not reading the input.
	CPUSeconds float64    `json:"cpuSeconds"`
	Unplaced   int        `json:"unplaced"`
	HourlyCost float64    `json:"hourlyCost"`
	Nodes      []*machine `json:"nodes"`
	// Consolidated is the cost once consolidation found nothing more. It is absent if that was not reached.
	Consolidated float64 `json:"consolidatedHourlyCost,omitempty"`
}

func main() {
	types := flag.String("types", "", "JSON `file` of instance types")
	solveCPU := flag.Duration("solve-cpu", time.Minute, "CPU time for the scheduler")
	consolidateCPU := flag.Duration("consolidate-cpu", 0, "CPU time for consolidating the result")
	flag.Parse()
	if err := run(*types, flag.Arg(0), *solveCPU, *consolidateCPU); err != nil {
		fmt.Fprintln(os.Stderr, "solve:", err)
		os.Exit(1)
	}
}

func run(typesPath, workloadPath string, solveCPU, consolidateCPU time.Duration) error {
	if typesPath == "" || workloadPath == "" {
		return errors.New("usage: solve -types TYPES.json [flags] WORKLOAD.yaml")
	}
	cloud, err := readTypes(typesPath)
	if err != nil {
		return err
	}
	api, pods, err := readWorkload(workloadPath)
	if err != nil {
		return err
	}
	log.SetLogger(logr.Discard())
	// These are Karpenter's defaults, with the one worker that its default CPU request gives.
	ctx := options.ToContext(injection.WithControllerName(context.Background(), "provisioner"), &options.Options{
		CPURequests: 1000, IgnoreDRARequests: true, BatchMaxDuration: 10 * time.Second, BatchIdleDuration: time.Second,
		PreferencePolicy: options.PreferencePolicyRespect, MinValuesPolicy: options.MinValuesPolicyStrict,
		FeatureGates: options.FeatureGates{ReservedCapacity: true},
	})
	k := &karpenter{api: api, cloud: cloud, cluster: state.NewCluster(clock.RealClock{}, api, cloud)}
	k.provisioner = provisioning.NewProvisioner(api, silent{}, cloud, k.cluster, clock.RealClock{}, nil, nil)
	r, err := k.solve(ctx, pods, solveCPU)
	if err != nil {
		return err
	}
	if consolidateCPU > 0 && r.Finished {
		if r.Consolidated, err = k.consolidate(ctx, r.Nodes, consolidateCPU); err != nil {
			return err
		}
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

// karpenter is the parts of the real controller that decide, over stand-ins for the API server and the cloud.
type karpenter struct {
	api         *store
	cloud       *cloud
	cluster     *state.Cluster
	provisioner *provisioning.Provisioner
}

func (k *karpenter) solve(ctx context.Context, pods []*corev1.Pod, limit time.Duration) (*result, error) {
	// Collect the reader's garbage now, so that Karpenter is not charged for it.
	runtime.GC()
	began := cpuTime()
	scheduler, err := k.provisioner.NewScheduler(ctx, pods, nil, nil, solver.DisableReservedCapacityFallback,
		solver.NumConcurrentReconciles(1), solver.MinValuesPolicy(options.MinValuesPolicyStrict))
	if err != nil {
		return nil, err
	}
	solved, err := scheduler.Solve(withCPULimit(ctx, limit), pods)
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	r := &result{Finished: err == nil, CPUSeconds: (cpuTime() - began).Seconds(), Unplaced: len(pods), Nodes: []*machine{}}
	for _, claim := range solved.NewNodeClaims {
		m, err := k.cloud.launch(claim)
		if err != nil {
			return nil, err
		}
		r.Nodes, r.HourlyCost, r.Unplaced = append(r.Nodes, m), r.HourlyCost+m.HourlyPrice, r.Unplaced-len(m.pods)
	}
	return r, nil
}

type silent struct{}

func (silent) Publish(...events.Event) {}
