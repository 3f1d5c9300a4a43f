package v1alpha1

import (
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"joiner.dev/joiner/api/internal/check"
	karpv1 "joiner.dev/joiner/api/karpenter/v1"
)

var (
	pricePattern      = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)
	adjustmentPattern = regexp.MustCompile(`^([+-][0-9]*\.?[0-9]+|\+[0-9]*\.?[0-9]+%|-[0-9]{1,2}(\.[0-9]+)?%|-100%)$`)
	// poolOnlyLabelPattern matches the labels that a pool may require but an overlay may not.
	poolOnlyLabelPattern = regexp.MustCompile(`^karpenter[.]k8s[.]aws/(instance-tenancy|capacity-reservation-|placement-group-)`)
)

// Validate returns what the CRD would refuse, and what a schema cannot see.
func (o *NodeOverlay) Validate() field.ErrorList {
	path, spec := field.NewPath("spec"), &o.Spec
	var f check.Faults
	spec.validateRequirements(&f, path.Child("requirements"))
	if p := spec.Price; p != nil {
		f.That(path.Child("price"), *p, pricePattern.MatchString(*p), "write an hourly price such as 0.25")
	}
	if a := spec.PriceAdjustment; a != nil {
		f.That(path.Child("priceAdjustment"), *a, adjustmentPattern.MatchString(*a), "write a signed amount or percentage, such as +0.05 or -20%")
		f.Forbid(path.Child("priceAdjustment"), spec.Price != nil, "set price or priceAdjustment, not both")
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods} {
		_, set := spec.Capacity[name]
		f.Forbid(path.Child("capacity").Key(string(name)), set, "an overlay can add only extended resources")
	}
	f.Amounts(path.Child("capacity"), spec.Capacity)
	check.Between(&f, path.Child("weight"), spec.Weight, 1, 10000)
	return field.ErrorList(f)
}

func (s *NodeOverlaySpec) validateRequirements(f *check.Faults, path *field.Path) {
	f.Required(path, s.Requirements != nil, "write [] to select every offering")
	general := karpv1.Requirements{}
	for i, r := range s.Requirements {
		general = append(general, karpv1.Requirement{Key: r.Key, Operator: r.Operator, Values: r.Values})
		f.That(path.Index(i).Child("key"), r.Key, !poolOnlyLabelPattern.MatchString(r.Key), "an overlay cannot select by this label")
		f.Required(path.Index(i).Child("values"), r.Operator != corev1.NodeSelectorOpNotIn || len(r.Values) > 0, "the operator NotIn needs at least one value")
	}
	*f = append(*f, general.Validate(path)...)
}
