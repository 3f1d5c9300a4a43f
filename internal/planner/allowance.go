package planner

import "math"

// allowance is what earlier rounds have learnt: how many pods a route can really buy nodes for.
type allowance struct {
	most map[route]int
	// frozen closes every route that is not listed.
	frozen bool
}

func (a *allowance) of(r route) int {
	if n, ok := a.most[r]; ok {
		return n
	}
	if a.frozen && r.reroutable {
		return 0
	}
	return math.MaxInt
}

// tighten caps each route on which pods were refused, and reports whether there was one.
// Pods that could go nowhere else, and on which no other pod depends, are simply unplaced.
func (p *planner) tighten(a *allowance, lots []lot, freeze bool) bool {
	refused := map[route]bool{}
	for _, l := range lots {
		// A bundle is blamed on the pod that joined it last, so that those before get another chance.
		if last := l.pods[len(l.pods)-1]; l.refused > 0 && last.reroutable {
			refused[last] = true
		}
	}
	if len(refused) == 0 {
		return false
	}
	bought := map[route]int{}
	for _, l := range lots {
		for _, r := range l.pods {
			if refused[r] || freeze && r.reroutable {
				bought[r] += l.count - l.refused
			}
		}
	}
	if a.frozen = freeze; freeze || a.most == nil {
		a.most = map[route]int{}
	}
	for r, n := range bought {
		a.most[r] = n
	}
	return true
}
