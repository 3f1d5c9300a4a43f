package control

import (
	"cmp"
	"maps"
	"time"

	"joiner.dev/joiner/internal/model"
)

const (
	// A pool is in flux once its pods have grown, or shrunk, by leastStep in each of trendSteps samples. A level one takes a step back.
	// A single scaling, a rollout and consolidation's own evictions all take fewer.
	sampleEvery = 20 * time.Second
	leastStep   = 0.01
	trendSteps  = 3
	// It stays so for as long as a HorizontalPodAutoscaler waits before it scales in. One step short, it does until
	// the next samples tell.
	fluxLasts, doubtLasts = 5 * time.Minute, time.Minute
	// A pool that never comes to rest is consolidated in full for fluxBreak after each longestFlux.
	longestFlux, fluxBreak = 30 * time.Minute, 5 * time.Minute
)

// trends finds the pools whose workload is growing or shrinking. Packing one tightly would be wasted: if it grows the
// room is bought again, and if it shrinks the same pods are moved again.
type trends map[string]*trend

type trend struct {
	pods    int
	sampled time.Time
	// steps counts the latest samples that rose or, if negative, fell.
	steps        int
	since, until time.Time
}

// inFlux takes in a snapshot, and returns until when each pool in flux counts as so.
func (all trends) inFlux(s *model.Snapshot) map[string]time.Time {
	pods := map[string]int{}
	for _, pool := range s.Pools {
		pods[pool.Name] = 0
	}
	maps.DeleteFunc(all, func(pool string, _ *trend) bool { _, exists := pods[pool]; return !exists })
	for _, n := range s.Nodes {
		for _, g := range n.Pods {
			if g.Class.Movable() {
				pods[n.Pool] += g.Count
			}
		}
	}
	flux := map[string]time.Time{}
	for _, pool := range s.Pools {
		t := all[pool.Name]
		if t == nil {
			t = &trend{}
			all[pool.Name] = t
		}
		t.sample(pods[pool.Name], s.Now)
		if intoCycle := s.Now.Sub(t.since) % (longestFlux + fluxBreak); s.Now.Before(t.until) && intoCycle < longestFlux {
			flux[pool.Name] = s.Now.Add(min(t.until.Sub(s.Now), longestFlux-intoCycle))
		}
	}
	return flux
}

func (t *trend) sample(pods int, now time.Time) {
	gap, change := now.Sub(t.sampled), float64(pods-t.pods)/float64(max(1, t.pods))
	switch {
	case gap < sampleEvery:
		return
	case gap > 3*sampleEvery:
		// There are no rounds while nothing changes.
		t.steps = 0
	case change >= leastStep:
		t.steps = min(max(t.steps, 0)+1, trendSteps)
		t.extend(now, t.steps)
	case change <= -leastStep:
		t.steps = max(min(t.steps, 0)-1, -trendSteps)
		t.extend(now, -t.steps)
	default:
		t.steps -= cmp.Compare(t.steps, 0)
	}
	t.pods, t.sampled = pods, now
}

func (t *trend) extend(now time.Time, steps int) {
	if steps < trendSteps-1 {
		return
	}
	if !now.Before(t.until) {
		t.since = now
	}
	lasts := doubtLasts
	if steps == trendSteps {
		lasts = fluxLasts
	}
	t.until = latest(t.until, now.Add(lasts))
}
