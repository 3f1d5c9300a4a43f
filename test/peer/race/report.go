package main

import (
	"errors"
	"fmt"
	"strings"
)

// The targets, all against Karpenter with its default settings.
const (
	minBurstSaving, minDaySaving = 0.15, 0.10
	maxResourceShare             = 0.5
)

// heat is every rival's run of one course.
type heat struct {
	course  course
	results map[rival]*result
}

type report struct {
	settings
	machine string
	heats   []heat
}

func (r *result) row(c course, who rival) string {
	if r.err != nil {
		cause, _, _ := strings.Cut(r.err.Error(), "\n")
		return fmt.Sprintf("| %s | %s | failed: %s |", c, who, cause)
	}
	costs, idle := "- | -", "-"
	if c.shape == burst {
		costs = fmt.Sprintf("%.2f | %.2f", r.FirstCost, r.LastCost)
		if r.Settled {
			idle = fmt.Sprintf("%.2f s, %.0f calls", r.IdleMinute.CPU, r.IdleMinute.APICalls)
		} else {
			costs += `\*`
		}
	}
	return fmt.Sprintf("| %s | %s | %.2f | %s | %d | %.1f | %.1f | %d | %.0f | %.0f | %.1f | %d | %s |", c, who, r.Dollars, costs, r.Nodes,
		r.Median.Seconds(), r.P99.Seconds(), r.Evictions, r.Effort.AWSCalls, r.Effort.APICalls, r.Effort.CPU, r.PeakBytes>>20, idle)
}

func (r report) markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Measured on %s, with up to %d run(s) at a time. Boot time %s, horizon %s, an hour of the day in %s.\n\n",
		r.machine, r.mostAbreast(), r.boot, r.horizon, r.hour)
	b.WriteString("| Case | Rival | Dollars | First $/h | Settled $/h | Nodes | Median s | 99th s | Evictions | AWS calls | API calls | CPU s | MiB | An idle minute |\n")
	b.WriteString("|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, h := range r.heats {
		for _, who := range allRivals {
			if outcome := h.results[who]; outcome != nil {
				fmt.Fprintln(&b, outcome.row(h.course, who))
			}
		}
	}
	for _, who := range []rival{karpenterRival, pinnedRival} {
		if saving, n := r.burstSaving(who); n > 0 {
			fmt.Fprintf(&b, "\nMean saving in settled cost against `%s`, over %d burst(s): %.1f%%.\n", who, n, 100*saving)
		}
	}
	if err := r.misses(); err != nil {
		fmt.Fprintf(&b, "\nMissed:\n\n- %s\n", strings.ReplaceAll(err.Error(), "\n", "\n- "))
	}
	return b.String()
}

func (r report) mostAbreast() (most int) {
	for _, h := range r.heats {
		for _, outcome := range h.results {
			most = max(most, outcome.Abreast)
		}
	}
	return most
}

// pair returns Joiner's result and a rival's, if both finished.
func (h heat) pair(who rival) (ours, theirs *result, both bool) {
	ours, theirs = h.results[joinerRival], h.results[who]
	return ours, theirs, ours != nil && theirs != nil && ours.err == nil && theirs.err == nil
}

func (r report) burstSaving(who rival) (mean float64, bursts int) {
	for _, h := range r.heats {
		if ours, theirs, both := h.pair(who); both && h.course.shape == burst {
			mean, bursts = mean+1-ours.LastCost/theirs.LastCost, bursts+1
		}
	}
	return mean / float64(max(1, bursts)), bursts
}

// misses names every run that failed and every target that was not met.
func (r report) misses() error {
	var all []error
	if saving, n := r.burstSaving(karpenterRival); n > 0 && saving < minBurstSaving {
		all = append(all, fmt.Errorf("settled cost is %.1f%% lower on average, and the target is %.0f%%", 100*saving, 100*minBurstSaving))
	}
	for _, h := range r.heats {
		miss := func(missed bool, format string, args ...any) {
			if missed {
				all = append(all, fmt.Errorf("%s: %s", h.course, fmt.Sprintf(format, args...)))
			}
		}
		for _, who := range allRivals {
			miss(h.results[who] != nil && h.results[who].err != nil, "%s did not finish", who)
		}
		ours, theirs, both := h.pair(karpenterRival)
		if !both {
			continue
		}
		if saving := 1 - ours.Dollars/theirs.Dollars; h.course.shape == burst {
			miss(ours.LastCost > theirs.LastCost, "the settled fleet is dearer")
		} else {
			miss(saving < minDaySaving, "the day costs %.1f%% less, and the target is %.0f%%", 100*saving, 100*minDaySaving)
			miss(ours.Evictions > theirs.Evictions, "there are more evictions")
		}
		miss(ours.Median > theirs.Median, "the median pod waits longer")
		miss(ours.P99 > theirs.P99, "the 99th percentile waits longer")
		miss(ours.Effort.CPU > maxResourceShare*theirs.Effort.CPU, "CPU is %.0f%% of Karpenter's", 100*ours.Effort.CPU/theirs.Effort.CPU)
		miss(float64(ours.PeakBytes) > maxResourceShare*float64(theirs.PeakBytes), "memory is %d%% of Karpenter's", 100*ours.PeakBytes/theirs.PeakBytes)
	}
	return errors.Join(all...)
}
