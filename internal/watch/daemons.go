package watch

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/internal/fit"
	"joiner.dev/joiner/internal/ingest"
	"joiner.dev/joiner/internal/model"
)

// unboundDaemons returns, by the name of the node that each is for, the DaemonSets' pods that have yet to bind.
func (s *State) unboundDaemons() map[string][]Pod {
	byNode := map[string][]Pod{}
	for p := range s.podsOn[""] {
		if p.Class.Role == model.Daemon {
			node := pinnedNode(p.Class)
			byNode[node] = append(byNode[node], p.Pod)
		}
	}
	return byNode
}

// pinnedNode reads the affinity by which the DaemonSet controller ties a pod to its node.
func pinnedNode(class *model.PodClass) string {
	a := class.Affinity
	if a == nil || a.NodeAffinity == nil || a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return ""
	}
	for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}

// noteDaemons says where a held node stands with its DaemonSets, given their pods that have yet to bind to it.
func (s *State) noteDaemons(t *Target, unbound []Pod) {
	unmade := slices.Clone(s.surroundings().daemons)
	for _, p := range unbound {
		unmade = slices.DeleteFunc(unmade, func(d *model.PodClass) bool { return d.Namespace == p.Namespace && d.Workload == p.Class.Workload })
		if p.State == ingest.Waiting {
			t.UntriedDaemons = append(t.UntriedDaemons, p)
		}
	}
	t.LacksDaemon = fit.LacksDaemon(t.View, unmade)
}
