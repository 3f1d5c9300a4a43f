package planner

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/internal/fit"
	"joiner.dev/joiner/internal/model"
)

// disruptedTaint marks a leaving node. Pods that tolerate it are not evicted.
var disruptedTaint = corev1.Taint{Key: "karpenter.sh/disrupted", Effect: corev1.TaintEffectNoSchedule}

// guards knows what shields pods from eviction.
type guards struct {
	now        time.Time
	podBudgets map[string][]*model.PodBudget
	known      map[*model.PodClass]string
}

func newGuards(s *model.Snapshot) *guards {
	g := &guards{now: s.Now, podBudgets: map[string][]*model.PodBudget{}, known: map[*model.PodClass]string{}}
	for i, b := range s.PodBudgets {
		g.podBudgets[b.Namespace] = append(g.podBudgets[b.Namespace], &s.PodBudgets[i])
	}
	return g
}

// shield returns what bars disrupting the node for this reason, or nil. A terminationGracePeriod lets
// drift, but nothing else, go past the pods' objections.
func (g *guards) shield(n *model.Node, reason string) *model.Kept {
	if n.DoNotDisrupt {
		return &model.Kept{Node: n, Cause: model.CauseDoNotDisrupt, Detail: "the node has the annotation karpenter.sh/do-not-disrupt"}
	}
	if reason == model.Drifted && n.HasGracePeriod {
		return nil
	}
	for _, group := range n.Pods {
		pod := group.Class
		if pod.Terminating || pod.Role == model.Buffer {
			continue
		}
		if pod.Protected(g.now) {
			return &model.Kept{Node: n, Cause: model.CauseDoNotDisrupt, Until: pod.ProtectedUntil,
				Detail: fmt.Sprintf("a pod of %s/%s has the annotation karpenter.sh/do-not-disrupt", pod.Namespace, pod.Workload)}
		}
		if why := g.podBudgetAgainst(pod); why != "" {
			return &model.Kept{Node: n, Cause: model.CausePodBudget, Detail: why}
		}
	}
	return nil
}

func (g *guards) podBudgetAgainst(pod *model.PodClass) string {
	budgets := g.podBudgets[pod.Namespace]
	if len(budgets) == 0 || pod.Role == model.Mirror || fit.Tolerates(pod, disruptedTaint) {
		return ""
	}
	why, known := g.known[pod]
	if known {
		return why
	}
	var first *model.PodBudget
	for _, b := range budgets {
		switch {
		case !fit.Selects(b.Selector, pod.Labels):
		case first != nil:
			why = fmt.Sprintf("PodDisruptionBudgets %s and %s both select %s/%s, and the API server evicts no such pod", first.Name, b.Name, pod.Namespace, pod.Workload)
		case b.Allowed <= 0:
			first, why = b, fmt.Sprintf("PodDisruptionBudget %s/%s allows no eviction of %s", b.Namespace, b.Name, pod.Workload)
		default:
			first = b
		}
	}
	g.known[pod] = why
	return why
}

// isEmpty reports whether the node has no pod that would be missed.
func isEmpty(n *model.Node) bool {
	for _, g := range n.Pods {
		if g.Class.Movable() && (g.Class.EvictionCost > 0 || g.Class.Role == model.Buffer) {
			return false
		}
	}
	return true
}

// disturbance is the summed eviction cost of the node's pods.
func disturbance(n *model.Node) float64 {
	cost := 0.0
	for _, g := range n.Pods {
		if g.Class.Movable() {
			cost += max(0, g.Class.EvictionCost) * float64(g.Count)
		}
	}
	return cost
}

// policyAgainst returns what in the pool's settings keeps a node from being consolidated, or nil.
func policyAgainst(n *model.Node, pool *model.Pool, empty bool) *model.Kept {
	keep := func(detail string) *model.Kept { return &model.Kept{Node: n, Cause: model.CausePolicy, Detail: detail} }
	switch policy := pool.Disruption; {
	case pool.Replicas != nil:
		return keep("its pool is static")
	case policy.ConsolidateAfter == model.Never:
		return keep("its pool has consolidateAfter: Never")
	case empty:
		return nil
	case policy.Consolidation == model.WhenEmpty:
		return keep("it has pods, and its pool consolidates only WhenEmpty")
	case n.Phase != model.Ready:
		return &model.Kept{Node: n, Cause: model.CauseBusy, Detail: "it is not ready"}
	case n.PriceUnknown:
		return &model.Kept{Node: n, Cause: model.CauseNoSaving, Detail: "its price is not known"}
	}
	return nil
}

// timersAgainst returns the timer that keeps a node from being consolidated yet, or nil.
func timersAgainst(n *model.Node, pool *model.Pool, empty bool, now time.Time) *model.Kept {
	policy, since := pool.Disruption, n.LastPodEvent
	if since.IsZero() {
		since = n.Created
	}
	if until := since.Add(policy.ConsolidateAfter); now.Before(until) {
		return &model.Kept{Node: n, Cause: model.CauseTooRecent, Until: until,
			Detail: fmt.Sprintf("its pods changed within its pool's consolidateAfter of %s", policy.ConsolidateAfter)}
	}
	if until := n.Created.Add(policy.MinNodeAge); !empty && now.Before(until) {
		return &model.Kept{Node: n, Cause: model.CauseTooRecent, Until: until,
			Detail: fmt.Sprintf("it is younger than its pool's minimum node age of %s", policy.MinNodeAge)}
	}
	return nil
}
