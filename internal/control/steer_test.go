package control_test

import (
	"errors"
	"testing"

	"joiner.dev/joiner/internal/testenv"
)

// Only one arrangement fits three nodes: a large pod and a small one on each.
func TestEvictedPodsAreSteeredToTheirReplacements(t *testing.T) {
	s := newScene(t, "move")
	must(t, errors.Join(s.app("small", "3", "600m", ""), s.app("large", "3", "1300m", "")))
	s.await(t, "pods", ".status.conditions[*].reason", "(Unschedulable ?){6}")
	must(t, s.pool(s.name, "{spec: {disruption: {budgets: [{nodes: 100%}]}}}"))
	s.start(t, testOptions(t), nil)
	s.await(t, "pods", ".status.phase", "(Running ?){6}")

	// The startup taint keeps the replacements waiting for long enough to see their holds.
	const agent = "example.com/agent"
	must(t, s.patchAll("nodepools", "{spec: {template: {metadata: {labels: {edition: next}}, spec: {startupTaints: [{key: "+agent+", effect: NoSchedule}]}}}}"))
	s.await(t, "nodes", heldPath, `\S+ \S+ \S+`)
	testenv.Eventually(t, patience, func() error { return s.untaint(agent) })
	s.await(t, "nodes", ".metadata.labels.karpenter\\.sh/nodepool", "move move move")
	s.await(t, "pods", ".status.phase", "(Running ?){6}")
	s.await(t, "nodes", ".spec.unschedulable", "")
	must(t, errors.Join(s.check("nodes", ".metadata.labels.edition", "next next next"), s.check("nodes", heldPath, "")))
	if launched, _ := s.instances(); len(launched) != 6 {
		t.Errorf("%d instances were launched, want 3 and their 3 replacements", len(launched))
	}
}
