package v1beta1

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"joiner.dev/joiner/api/internal/check"
)

// Default fills in what the API server would.
func (b *CapacityBuffer) Default() {
	if b.Spec.ProvisioningStrategy == nil {
		b.Spec.ProvisioningStrategy = new(StrategyActiveCapacity)
	}
}

// Validate returns what the CRD would refuse, and negative limits.
func (b *CapacityBuffer) Validate() field.ErrorList {
	path, spec := field.NewPath("spec"), &b.Spec
	var f check.Faults
	if ref := spec.PodTemplateRef; ref != nil {
		f.Required(path.Child("podTemplateRef", "name"), ref.Name != "", "")
		f.Required(path.Child("replicas"), spec.Replicas != nil || spec.Limits != nil, "podTemplateRef needs replicas or limits")
		f.Forbid(path.Child("scalableRef"), spec.ScalableRef != nil, "set podTemplateRef or scalableRef, not both")
	}
	if ref := spec.ScalableRef; ref != nil {
		f.Required(path.Child("scalableRef", "kind"), ref.Kind != "", "")
		f.Required(path.Child("scalableRef", "name"), ref.Name != "", "")
	}
	check.NotNegative(&f, path.Child("replicas"), spec.Replicas)
	check.NotNegative(&f, path.Child("percentage"), spec.Percentage)
	f.Amounts(path.Child("limits"), spec.Limits)
	return field.ErrorList(f)
}
