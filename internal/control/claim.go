package control

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/model"
)

// PoolHashVersion names how PoolHash works. Hashes are compared only when their versions match.
// It can never equal Karpenter's, so each restamps the other's claims and replaces no node.
const PoolHashVersion = "joiner-v1"

// PoolHash digests the parts of a pool's template whose change makes its nodes drift.
// Requirements are left out: they are compared with each node's labels.
func PoolHash(pool *karpv1.NodePool) string {
	template := pool.Spec.Template
	sorted := func(taints []corev1.Taint) []string {
		var texts []string
		for _, t := range taints {
			texts = append(texts, t.ToString())
		}
		slices.Sort(texts)
		return texts
	}
	pairs := func(m map[string]string) (all []string) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			all = append(all, key, m[key])
		}
		return all
	}
	duration := func(d karpv1.Duration) string {
		if value, set := d.Get(); set {
			return value.String()
		}
		return ""
	}
	ref := template.Spec.NodeClassRef
	text, _ := json.Marshal([][]string{ // Lists of text always encode.
		pairs(template.Metadata.Labels), pairs(template.Metadata.Annotations), sorted(template.Spec.Taints), sorted(template.Spec.StartupTaints),
		{ref.Group, ref.Kind, ref.Name}, {duration(template.Spec.ExpireAfter), duration(template.Spec.TerminationGracePeriod)},
	})
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// newClaim returns the claim for a planned node.
func newClaim(pool *karpv1.NodePool, n *model.NewNode, name string) *karpv1.NodeClaim {
	template := pool.Spec.Template.DeepCopy()
	claim := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Finalizers: []string{karpv1.TerminationFinalizer},
			Labels: merged(n.Pool.Labels, n.Labels),
			Annotations: merged(template.Metadata.Annotations, map[string]string{
				karpv1.AnnotationNodePoolHash: PoolHash(pool), karpv1.AnnotationNodePoolHashVersion: PoolHashVersion,
			}),
			OwnerReferences: []metav1.OwnerReference{ownerReference("NodePool", pool)},
		},
		Spec: karpv1.NodeClaimSpec{
			NodeClassRef: template.Spec.NodeClassRef, Requirements: requirementsOf(template.Spec.Requirements, n),
			Resources: karpv1.ResourceRequirements{Requests: model.Requested(n.Pods).Plus(n.Daemons, 1).List()},
			Taints:    template.Spec.Taints, StartupTaints: template.Spec.StartupTaints,
			ExpireAfter: template.Spec.ExpireAfter, TerminationGracePeriod: template.Spec.TerminationGracePeriod,
		},
	}
	if n.MinValuesRelaxed {
		claim.Annotations[karpv1.AnnotationMinValuesRelaxed] = "true"
	}
	return claim
}

// requirementsOf narrows a pool's requirements to a node's choices. Our own launch reads the order,
// which is exact; these are for people, and for Karpenter after a hand-back.
func requirementsOf(requirements karpv1.Requirements, n *model.NewNode) karpv1.Requirements {
	chosen := map[string][]string{}
	for key, value := range n.Labels {
		chosen[key] = []string{value}
	}
	for _, c := range n.Choices {
		chosen[corev1.LabelInstanceTypeStable] = append(chosen[corev1.LabelInstanceTypeStable], c.Type.Name)
		chosen[corev1.LabelTopologyZone] = append(chosen[corev1.LabelTopologyZone], c.Offering.Zone)
		chosen[karpv1.LabelCapacityType] = append(chosen[karpv1.LabelCapacityType], c.Offering.CapacityType)
	}
	maps.DeleteFunc(chosen, func(_ string, values []string) bool { return slices.Contains(values, "") })
	narrowed := karpv1.Requirements{}
	for _, r := range requirements {
		if n.MinValuesRelaxed {
			r.MinValues = nil
		}
		if chosen[r.Key] == nil || r.MinValues != nil {
			narrowed = append(narrowed, r)
		}
	}
	const mostRequirements = 100
	for _, key := range slices.Sorted(maps.Keys(chosen)) {
		if len(narrowed) < mostRequirements {
			values := slices.Compact(slices.Sorted(slices.Values(chosen[key])))
			narrowed = append(narrowed, karpv1.Requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values})
		}
	}
	return narrowed
}

func ownerReference(kind string, owner metav1.Object) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: karpv1.GroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), BlockOwnerDeletion: new(true),
	}
}

func poolOf(object metav1.Object) string { return object.GetLabels()[karpv1.LabelNodePool] }

// merged returns a new map with the entries of all. Later ones win.
func merged(all ...map[string]string) map[string]string {
	out := map[string]string{}
	for _, m := range all {
		maps.Copy(out, m)
	}
	return out
}
