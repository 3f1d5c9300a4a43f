package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
)

// fleet is running machines, as Karpenter's cluster state sees them.
type fleet struct {
	*karpenter
	machines map[string]*machine
	pods     map[string]*corev1.Pod
	serial   int
}

// consolidate starts the machines, and repeats Karpenter's multi-node and single-node consolidation until neither
// finds anything. Commands take effect at once and pods land where Karpenter simulated, which is its best case.
// It returns the final hourly cost, or zero if time ran out first.
func (k *karpenter) consolidate(ctx context.Context, machines []*machine, limit time.Duration) (float64, error) {
	f := &fleet{karpenter: k, machines: map[string]*machine{}, pods: map[string]*corev1.Pod{}}
	for _, m := range machines {
		if err := f.start(ctx, m); err != nil {
			return 0, err
		}
	}
	queue := disruption.NewQueue(k.api, silent{}, k.cluster, clock.RealClock{}, k.provisioner)
	for limited := withCPULimit(ctx, limit); cpuTime() < limited.deadline; {
		began := time.Now()
		command, err := f.nextCommand(limited, queue)
		switch {
		case limited.expired || time.Since(began) > disruption.SingleNodeConsolidationTimeoutDuration:
			return 0, nil
		case err != nil:
			return 0, err
		case command == nil:
			return f.cost(), nil
		}
		if err := f.apply(ctx, command); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

func (f *fleet) cost() float64 {
	cost := 0.0
	for _, m := range f.machines {
		cost += m.HourlyPrice
	}
	return cost
}

// approve skips the wait and the second simulation, since nothing changes meanwhile here.
type approve struct{}

func (approve) Validate(_ context.Context, c disruption.Command, _ time.Duration) (disruption.Command, error) {
	return c, nil
}

func (f *fleet) nextCommand(ctx context.Context, queue *disruption.Queue) (*disruption.Command, error) {
	now := clock.RealClock{}
	base := disruption.MakeConsolidation(now, f.cluster, f.api, f.provisioner, f.cloud, silent{}, queue)
	for _, method := range []disruption.Method{
		disruption.NewMultiNodeConsolidation(base, disruption.WithValidator(approve{})),
		disruption.NewSingleNodeConsolidation(base, disruption.WithValidator(approve{})),
	} {
		candidates, err := disruption.GetCandidates(ctx, f.cluster, f.api, silent{}, now, f.cloud, method.ShouldDisrupt, method.Class(), queue)
		if err != nil {
			return nil, err
		}
		if len(candidates) != len(f.machines) {
			return nil, fmt.Errorf("only %d of %d nodes are candidates, which would be unfair to Karpenter", len(candidates), len(f.machines))
		}
		allowed, err := disruption.BuildDisruptionBudgetMapping(ctx, f.cluster, now, f.api, f.cloud, silent{}, method.Reason())
		if err != nil {
			return nil, err
		}
		commands, err := method.ComputeCommands(ctx, allowed, candidates...)
		if err != nil {
			return nil, err
		}
		if len(commands) > 0 {
			return &commands[0], nil
		}
	}
	return nil, nil
}

func (f *fleet) apply(ctx context.Context, command *disruption.Command) error {
	for _, c := range command.Candidates {
		name := c.Name()
		delete(f.machines, name)
		delete(f.api.nodes, name)
		delete(f.api.onNode, name)
		f.cluster.DeleteNodeClaim(name)
		f.cluster.DeleteNode(name)
	}
	for _, r := range command.Replacements {
		m, err := f.cloud.launch(r.NodeClaim)
		if err != nil {
			return err
		}
		if err := f.start(ctx, m); err != nil {
			return err
		}
	}
	var err error
	for _, n := range command.Results.ExistingNodes {
		err = errors.Join(err, f.bind(ctx, n.Name(), n.Pods...))
	}
	return err
}

// start makes a machine an initialized node, with its pods running.
func (f *fleet) start(ctx context.Context, m *machine) error {
	f.serial++
	name := fmt.Sprintf("node-%06d", f.serial)
	meta := metav1.ObjectMeta{Name: name, UID: uid(name), CreationTimestamp: metav1.Now(), Labels: map[string]string{
		v1.NodePoolLabelKey: m.Pool, corev1.LabelHostname: name, corev1.LabelTopologyZone: m.Zone,
		v1.NodeRegisteredLabelKey: "true", v1.NodeInitializedLabelKey: "true", aws + "ec2nodeclass": "default",
	}}
	for key, r := range m.kind.Requirements {
		if r.Len() == 1 {
			meta.Labels[key] = r.Values()[0]
		}
	}
	claim := &v1.NodeClaim{ObjectMeta: meta}
	claim.Status = v1.NodeClaimStatus{NodeName: name, ProviderID: name, Capacity: m.kind.Capacity, Allocatable: m.kind.Allocatable()}
	for _, pool := range f.api.pools {
		if pool.Name == m.Pool {
			claim.Spec = pool.Spec.Template.ToNodeClaim().Spec
		}
	}
	for _, c := range []string{v1.ConditionTypeLaunched, v1.ConditionTypeRegistered, v1.ConditionTypeInitialized, v1.ConditionTypeConsolidatable} {
		claim.StatusConditions().SetTrue(c)
	}
	node := &corev1.Node{ObjectMeta: meta, Spec: corev1.NodeSpec{ProviderID: name, Taints: claim.Spec.Taints}, Status: corev1.NodeStatus{
		Capacity: m.kind.Capacity, Allocatable: m.kind.Allocatable(),
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
	f.api.nodes[name], f.machines[name] = node, m
	f.cluster.UpdateNodeClaim(claim)
	err := f.cluster.UpdateNode(ctx, node)
	for _, set := range f.api.daemons {
		// The generated DaemonSets run everywhere.
		err = errors.Join(err, f.bind(ctx, name, newPod(&set.Spec.Template, &set.ObjectMeta, "DaemonSet", name)))
	}
	return errors.Join(err, f.bind(ctx, name, m.pods...))
}

// bind moves the stored pods, of which Karpenter's results hold copies.
func (f *fleet) bind(ctx context.Context, node string, pods ...*corev1.Pod) error {
	for _, p := range pods {
		stored := f.pods[string(p.UID)]
		if stored == nil {
			stored, f.pods[string(p.UID)] = p, p
			f.api.byApp[p.Labels["app"]] = append(f.api.byApp[p.Labels["app"]], p)
		}
		stored.Spec.NodeName, stored.Status.Phase = node, corev1.PodRunning
		f.api.onNode[node] = append(f.api.onNode[node], stored)
		if err := f.cluster.UpdatePod(ctx, stored); err != nil {
			return err
		}
	}
	return nil
}
