package model

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Reasons for voluntary disruption, as budgets name them.
const (
	Empty         = "Empty"
	Underutilized = "Underutilized"
	Drifted       = "Drifted"
)

// DisruptionPolicy says when a pool's nodes may be removed or replaced.
type DisruptionPolicy struct {
	Consolidation    string
	ConsolidateAfter time.Duration
	Budgets          []Budget
	// MinSaving is the least share of the removed nodes' price that a consolidation must save.
	MinSaving float64
	// MinNodeAge keeps younger nodes from being consolidated, unless they are empty.
	MinNodeAge time.Duration
}

// Budget caps how many of a pool's nodes are disrupted at once.
type Budget struct {
	// Nodes is a count or a percentage, such as "3" or "10%".
	Nodes    string
	Schedule string
	Duration time.Duration
	Reasons  []string
}

// PodBudget is a PodDisruptionBudget.
type PodBudget struct {
	Namespace, Name string
	Selector        *metav1.LabelSelector
	// Allowed is how many of its pods may be evicted now.
	Allowed int
}

// Action removes some nodes, and says where their pods go.
type Action struct {
	// Reason is Empty, Underutilized or Drifted; Detail is a sentence for people.
	Reason, Detail string
	Remove         []*Node
	// Plan holds the replacements and the pods' new places, against Snapshot.Without(Remove).
	Plan *Plan
}

// Saving is what the action takes off the hourly cost. It may be negative for drift.
func (a *Action) Saving() float64 {
	saving := -a.Plan.HourlyCost()
	for _, n := range a.Remove {
		saving += n.Price
	}
	return saving
}
