package ingest

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/model"
)

// maxStaticNodes is the most nodes that Kubernetes supports in one cluster.
const maxStaticNodes = 5000

// addStaticNodes adds the nodes that static pools will start whatever is pending, so that pods can count on them.
func (b *builder) addStaticNodes() {
	for _, pool := range b.snapshot.Pools {
		if pool.Replicas == nil || pool.NotReady != "" {
			continue
		}
		lacking := min(*pool.Replicas, maxStaticNodes)
		if limit, set := pool.Limits[model.Nodes]; set {
			lacking = int(min(int64(lacking), limit))
		}
		for _, n := range b.snapshot.Nodes {
			if n.Pool == pool.Name && n.Phase != model.Leaving {
				lacking--
			}
		}
		if lacking > 0 {
			b.startStaticNodes(pool, lacking)
		}
	}
}

func (b *builder) startStaticNodes(pool *model.Pool, count int) {
	choices := choicesFor(pool, machineRequirements(pool), model.Resources{})
	if len(choices) == 0 {
		return
	}
	cheapest := choices[0]
	labels := merged(pool.Labels)
	for _, r := range pool.Requirements {
		if _, set := labels[r.Key]; !set && r.Operator == string(corev1.NodeSelectorOpIn) && !describesMachine(pool.Types, r.Key) {
			allowed := slices.IndexFunc(r.Values, func(value string) bool { return allowsValue(pool.Requirements, r.Key, value) })
			if allowed >= 0 {
				labels[r.Key] = r.Values[allowed]
			}
		}
	}
	for i := range count {
		claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-static-%d", pool.Name, i+1), Labels: labels}}
		claim.Spec.Taints = pool.Taints
		b.addNode(Machine{Claim: claim, Choices: choices[:1]})
	}
	b.notes.add("static NodePool %s starts %d × %s whatever is pending: counted them as existing nodes, and their $%.3f an hour is not in the plan's cost",
		pool.Name, count, cheapest.Type.Name, float64(count)*cheapest.Offering.Price)
}

func allowsValue(requirements []model.Requirement, key, value string) bool {
	return !slices.ContainsFunc(requirements, func(r model.Requirement) bool { return r.Key == key && !accepts(&r, value, true) })
}
