package watch

import (
	"slices"

	"joiner.dev/joiner/internal/fit"
	"joiner.dev/joiner/internal/ingest"
	"joiner.dev/joiner/internal/model"
)

// unboundDaemons returns, by the name of the node that each is for, the DaemonSets' pods that have yet to bind.
func (s *State) unboundDaemons() map[string][]Pod {
	byNode := map[string][]Pod{}
	for p := range s.podsOn[""] {
		if p.Class.Role == model.Daemon {
			node := fit.PinnedNode(p.Class)
			byNode[node] = append(byNode[node], p.Pod)
		}
	}
	return byNode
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
