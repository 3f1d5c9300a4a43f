package model

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Pool is a NodePool, joined with what its node class can launch.
type Pool struct {
	Name   string
	Weight int
	// Generation counts the edits of its spec.
	Generation int64 `json:",omitempty"`
	// Frozen is set by the annotation that pauses the pool. It stops expiry and repair too.
	Frozen bool `json:",omitempty"`
	// NotReady, when set, is why the pool launches nothing just now.
	NotReady string
	// Labels are set on every node: the template's, the pool's name and the class's name.
	Labels map[string]string
	// Requirements narrow Types. One on a key that machines do not bring (see IsMachineLabel)
	// makes a custom label, whose value the planner chooses.
	Requirements []Requirement
	// Taints leaves out the start-up taints, which pods need not tolerate.
	Taints []corev1.Taint
	// Limits caps the summed Capacity of the pool's nodes, and under the name Nodes their number.
	// Nodes that are Leaving do not count.
	Limits map[string]int64
	// MinOnDemand is the least share of the pool's vCPUs that is not spot.
	MinOnDemand float64 `json:",omitempty"`
	// Types is all that the class offers, with overlays applied and before Requirements.
	Types []*InstanceType
	// LaunchOptions are set like custom labels, but only where the pool or a pod mentions one.
	LaunchOptions []LaunchOption `json:",omitempty"`
	// ShiftedZones are under a zonal shift. Their nodes cannot be ended, so none is disrupted by choice or repaired.
	ShiftedZones []string `json:",omitempty"`
	// NodeFee is what each node costs an hour beyond what the cloud charges, such as a monitoring licence.
	NodeFee float64 `json:",omitempty"`
	// PricePerformance buys the most CPU work for the money, and not the most vCPUs. No type slower than MinSpeed is bought.
	PricePerformance bool    `json:",omitempty"`
	MinSpeed         float64 `json:",omitempty"`
	// Replicas makes the pool static: it keeps that many nodes, and buys none for pods.
	Replicas   *int
	Disruption DisruptionPolicy
	// Suspects are labels of machines that lately failed to become nodes. The more of them
	// an offering has, the later it is tried, whatever its pool's weight.
	Suspects []Suspect
	// Shortlist, if set, spares each plan the work of applying Requirements. Only a pool that never changes may have one.
	Shortlist *Shortlist `json:"-"`
}

// LaunchOption is a label whose value a launch can ask for, such as a partition of a placement group.
type LaunchOption struct {
	Key    string
	Values []string
	// Usual, if set, is the value that the offerings have. Any other overrides it, costs more, and is sold only on demand.
	Usual string `json:",omitempty"`
}

// UnusualSurcharge is the estimated price of an option's other values. It is that of dedicated tenancy.
const UnusualSurcharge = 1.1

// IsUnusual reports whether a node's labels override the usual value of a launch option.
func (p *Pool) IsUnusual(labels map[string]string) bool {
	return slices.ContainsFunc(p.LaunchOptions, func(o LaunchOption) bool {
		value, set := labels[o.Key]
		return set && o.Usual != "" && value != o.Usual
	})
}

// LeavesToLaunch reports whether a key is a launch option that no offering has.
func (p *Pool) LeavesToLaunch(key string) bool {
	return slices.ContainsFunc(p.LaunchOptions, func(o LaunchOption) bool { return o.Key == key && o.Usual == "" })
}

// Shortlist is a pool's Requirements, worked out.
type Shortlist struct {
	// Choices are the offerings that meet them, cheapest first.
	Choices []Choice
	// Custom are those on labels that no machine brings.
	Custom []Requirement
}

// Suspect is a label that is held against a pool's machines for a time.
type Suspect struct {
	Key, Value string
	Until      time.Time
}

// Requirement is a node selector requirement with Karpenter's additions: Gte, Lte and minValues.
type Requirement struct {
	Key      string
	Operator string
	Values   []string
	// MinValues is how many distinct values of Key a launch must be able to receive.
	MinValues int
}

// Consolidation policies.
const (
	WhenEmpty                = "WhenEmpty"
	WhenEmptyOrUnderutilized = "WhenEmptyOrUnderutilized"
	Balanced                 = "Balanced"
)

// Never, as ConsolidateAfter, turns off consolidation and the removal of empty nodes.
const Never time.Duration = -1
