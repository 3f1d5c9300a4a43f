package v1

import corev1 "k8s.io/api/core/v1"

// Operators that requirements have beyond those of a node selector.
const (
	NodeSelectorOpGte corev1.NodeSelectorOperator = "Gte"
	NodeSelectorOpLte corev1.NodeSelectorOperator = "Lte"
)

// Requirements are conditions on a node's labels, all of which must hold.
//
// +listType=atomic
// +kubebuilder:validation:MaxItems=100
// +kubebuilder:validation:XValidation:rule="self.all(r, r.operator != 'In' || (has(r.values) && size(r.values) > 0))",message="the operator In needs at least one value"
// +kubebuilder:validation:XValidation:rule="self.all(r, !(r.operator in ['Gt', 'Lt', 'Gte', 'Lte']) || (has(r.values) && size(r.values) == 1 && int(r.values[0]) >= 0))",message="the operators Gt, Lt, Gte and Lte need exactly one value, a whole number of 0 or more"
// +kubebuilder:validation:XValidation:rule="self.all(r, r.operator != 'In' || !has(r.minValues) || (has(r.values) && size(r.values) >= r.minValues))",message="minValues cannot exceed the number of values"
type Requirements []Requirement

// Requirement is a condition on one label of a node.
type Requirement struct {
	// Key names the label.
	// +kubebuilder:validation:MaxLength=316
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$`
	// +kubebuilder:validation:XValidation:rule="self != 'kubernetes.io/hostname'",message="a node's hostname cannot be chosen"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[^/]*karpenter[.]sh(/|$)') || self in ['karpenter.sh/capacity-type', 'karpenter.sh/nodepool']",message="the domain karpenter.sh is reserved, and has no such label"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[^/]*karpenter[.]k8s[.]aws(/|$)') || self.matches('^karpenter[.]k8s[.]aws/(ec2nodeclass|capacity-reservation-(id|type|interruptible)|placement-group-(id|partition)|instance-(tenancy|category|family|generation|size|hypervisor|memory|local-nvme|capability-flex|encryption-in-transit-supported|cpu(-manufacturer|-sustained-clock-speed-mhz)?|(ebs|network)-bandwidth|gpu-memory|(gpu|accelerator)-(name|manufacturer|count)))$')",message="the domain karpenter.k8s.aws is reserved, and has no such label"
	Key string `json:"key"`
	// Operator compares the label with the values.
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist;Gt;Lt;Gte;Lte
	Operator corev1.NodeSelectorOperator `json:"operator"`
	// Values are a set for In and NotIn, and one whole number for Gt, Lt, Gte and Lte.
	// +listType=atomic
	Values []string `json:"values,omitzero"`
	// MinValues is how many distinct values of the label a launch must be able to choose from.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=50
	MinValues *int `json:"minValues,omitempty"`
}
