package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner/bitset"
)

// HasPreferences reports whether a pod has a preferred affinity or spread.
func HasPreferences(pod *model.PodClass) bool {
	isSoft := func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.ScheduleAnyway }
	a := affinitiesOf(pod)
	return slices.ContainsFunc(pod.Spread, isSoft) || len(preferredNodeTerms(pod))+len(a.preferNear)+len(a.preferApart) > 0
}

// relaxation says which preferences are still treated as requirements.
type relaxation struct {
	// nodeTerms is how many of the ORed required terms a new node may be bought for.
	nodeTerms int
	// affinities and spreads are how many have been given up.
	affinities, spreads int
	// The preferred node terms from heaviest to lightest-1 hold.
	heaviest, lightest int
	// tainted lets in sites with a PreferNoSchedule taint.
	tainted bool
}

// relaxationsOf lists the steps from every preference to none, in Karpenter's order: the next
// required node term, pod affinity, anti-affinity, node affinity, spread, PreferNoSchedule.
func (s *State) relaxationsOf(sp *spec) []relaxation {
	required, preferred := len(requiredNodeTerms(sp.pod)), len(preferredNodeTerms(sp.pod))
	if s.Snapshot.Settings.IgnorePreferences {
		preferred = 0
	}
	r := relaxation{nodeTerms: min(1, required), lightest: preferred}
	steps := []relaxation{r}
	for r.nodeTerms < required {
		r.nodeTerms++
		steps = append(steps, r)
	}
	for r.affinities < len(sp.preferredAffinities) {
		r.affinities++
		steps = append(steps, r)
	}
	// The lightest go first. If the heaviest cannot be met even alone, the others get another chance.
	for r.heaviest < preferred {
		if r.lightest--; r.lightest == r.heaviest {
			r.heaviest, r.lightest = r.heaviest+1, preferred
		}
		steps = append(steps, r)
	}
	for r.spreads < len(sp.preferredSpreads) {
		r.spreads++
		steps = append(steps, r)
	}
	if !sp.welcome.Covers(sp.sites) {
		r.tainted = true
		steps = append(steps, r)
	}
	return steps
}

// Levels is how many sets of rules the pods have: level 0 honours every preference, the last none.
func (p *Profile) Levels() int { return len(p.relaxations) }

func (s *State) sitesAt(sp *spec, r relaxation) bitset.Set {
	sites := sp.sites
	if !r.tainted {
		sites = sites.And(sp.welcome)
	}
	if required := requiredNodeTerms(sp.pod); r.nodeTerms < len(required) {
		sites = sites.And(s.nodes.Or(s.sitesMeetingAny(required[:r.nodeTerms])))
	}
	if r.heaviest < r.lightest {
		for _, t := range preferredNodeTerms(sp.pod)[r.heaviest:r.lightest] {
			sites = sites.And(s.sitesMeetingAll(termRequirements(t)))
		}
	}
	return sites
}

func (sp *spec) termsAt(r relaxation) (kept, dropped []*term) {
	kept = slices.Concat(sp.hard, sp.preferredAffinities[r.affinities:], sp.preferredSpreads[r.spreads:])
	slices.SortFunc(kept, func(a, b *term) int { return int(a.id - b.id) })
	return slices.Compact(kept), slices.Concat(sp.preferredAffinities[:r.affinities], sp.preferredSpreads[:r.spreads])
}
