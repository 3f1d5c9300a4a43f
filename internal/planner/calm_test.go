package planner_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner"
)

func TestASmallPurchaseHasRoomForGrowth(t *testing.T) {
	for name, c := range map[string]struct {
		change func(w world, pool *model.Pool, pod model.PodGroup)
		want   string
	}{
		"a growing pool": {func(world, *model.Pool, model.PodGroup) {}, "c6a.4xlarge"},
		"a week later":   {func(w world, _ *model.Pool, _ model.PodGroup) { w.Now = noon.AddDate(0, 0, 7) }, "c6a.large"},
		"a small pool":   {func(w world, _ *model.Pool, _ model.PodGroup) { w.Nodes = w.Nodes[:1] }, "c6a.xlarge"},
		"near its limit": {func(_ world, p *model.Pool, _ model.PodGroup) { p.Limits = map[string]int64{model.CPU: 324_000} }, "c6a.large"},
		"pods that repel": {func(_ world, _ *model.Pool, pod model.PodGroup) {
			pod.Class.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: selecting("new")}},
			}}
		}, "c6a.large"},
	} {
		w := newWorld(t)
		pool, pod := w.pool("p", model.OnDemand), app("new", 1000, 512, 1)
		for range 10 {
			w.node(pool, "c6a.8xlarge", app("web", 1000, 1024, 31))
		}
		w.Memory.Pools = map[string]model.PoolMemory{"p": {Bought: model.Fading{Sum: 200_000, Updated: noon}}}
		c.change(w, pool, pod)
		if got := w.provision(pod).Nodes[0].Choices[0].Type.Name; got != c.want {
			t.Errorf("%s: bought a %s, want a %s", name, got, c.want)
		}
	}
}

// waitToMove is how long a small node must have been needless, in a pool that has lately moved that share of its pods.
func waitToMove(t *testing.T, kind string, moved float64) time.Duration {
	t.Helper()
	w := newWorld(t)
	pool, pods := w.pool("p", model.OnDemand), app("small", 500, 512, 3)
	pool.Disruption.EvictionPrice, pods.Class.Kind = model.DefaultEvictionPrice, kind
	w.node(pool, "c6a.8xlarge", app("web", 1000, 1024, 29))
	small := w.node(pool, "c6a.large", pods)
	w.Memory.Pools = map[string]model.PoolMemory{"p": {Moved: model.Fading{Sum: moved, Updated: noon}}}
	due := planner.Disrupt(w.Snapshot, planner.Scope{Accounts: map[string]model.Account{}}).Accounts[small.Claim].Due
	if due.IsZero() {
		t.Fatal("no saving was found")
	}
	return due.Sub(noon)
}

func TestEvictionsGetDearerAsAPoolIsMoved(t *testing.T) {
	calm, restless, frantic := waitToMove(t, "Deployment", 0), waitToMove(t, "Deployment", 1), waitToMove(t, "Deployment", 5)
	if calm > 15*time.Minute || restless < 30*calm || frantic != restless {
		t.Errorf("the waits are %v, %v and %v", calm, restless, frantic)
	}
	if database := waitToMove(t, "StatefulSet", 0); database < 9*restless {
		t.Errorf("in a calm pool a database waits only %v", database)
	}
}

func TestANodeExaminedAloneIsDueWhenTheWholeRoundSays(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("p", model.OnDemand)
	pool.Disruption.EvictionPrice = model.DefaultEvictionPrice
	w.node(pool, "c6a.8xlarge", app("web", 1000, 1024, 29))
	idle := w.node(pool, "c6a.xlarge", app("small", 250, 256, 3))
	w.Memory.Pools = map[string]model.PoolMemory{"p": {Moved: model.Fading{Sum: 1, Updated: noon}}}
	dueIn := func(only *model.Node) time.Time {
		return planner.Disrupt(w.Snapshot, planner.Scope{Only: only, Accounts: map[string]model.Account{}}).Accounts[idle.Claim].Due
	}
	if alone, whole := dueIn(idle), dueIn(nil); whole.IsZero() || !alone.Equal(whole) {
		t.Errorf("alone it is due at %v, and in the whole round at %v", alone, whole)
	}
}

func TestPoolsThatAreAlikeConsolidateTogether(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*model.Pool)
		merged bool
	}{
		"alike":           {func(*model.Pool) {}, true},
		"no budget":       {func(p *model.Pool) { p.Disruption.Budgets = []model.Budget{{Nodes: "0"}} }, false},
		"only when empty": {func(p *model.Pool) { p.Disruption.Consolidation = model.WhenEmpty }, false},
	} {
		// Each node is the cheapest for its own pods, and together they fill one general machine.
		w := newWorld(t)
		first, second := w.pool("a", model.OnDemand), w.pool("b", model.OnDemand)
		w.node(first, "c6a.2xlarge", app("busy", 6000, 1024, 1))
		w.node(second, "r6a.xlarge", app("large", 1000, 24_000, 1))
		c.change(second)
		actions := planner.Disrupt(w.Snapshot, planner.Scope{}).Actions
		if merged := len(actions) == 1 && len(actions[0].Remove) == 2; merged != c.merged || !merged && len(actions) > 0 {
			t.Errorf("%s: %d actions, merged: %t", name, len(actions), merged)
		}
	}
}
