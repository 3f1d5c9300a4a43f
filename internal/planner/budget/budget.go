// Package budget says how many of a pool's nodes may be disrupted at a given time.
package budget

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"joiner.dev/joiner/internal/model"
)

// Census counts a pool's initialized nodes, and those of them that are out of service already.
// A node whose machine is being terminated has nothing left to disrupt, and is in neither count.
type Census struct {
	Nodes, Disrupted int
	// NotReady is those of the Disrupted that are not leaving. They do not use up the budget that repairs them.
	NotReady int
}

// Count takes the census of every pool, by name.
func Count(nodes []*model.Node) map[string]Census {
	all := map[string]Census{}
	for _, n := range nodes {
		if n.Claim == "" || n.Phase == model.Starting || n.Ending {
			continue
		}
		c := all[n.Pool]
		c.Nodes++
		if n.Phase != model.Ready {
			c.Disrupted++
		}
		if n.Phase == model.NotReady {
			c.NotReady++
		}
		all[n.Pool] = c
	}
	return all
}

// Allowance is how many more nodes may be disrupted, and the rule that sets that number.
type Allowance struct {
	Nodes int
	Why   string
}

// Allowed gives the least that the active budgets for a reason allow, less the nodes that are out of
// service. A budget that cannot be read allows nothing.
func Allowed(policy model.DisruptionPolicy, census Census, reason string, now time.Time) Allowance {
	if policy.Paused != "" {
		return Allowance{Why: policy.Paused}
	}
	if policy.Tripped != "" && reason != model.Empty {
		return Allowance{Why: policy.Tripped}
	}
	if reason != model.Unhealthy && !inWindow(policy.Windows, reason, now) {
		return Allowance{Why: "it is outside the pool's maintenance windows"}
	}
	least := Allowance{Nodes: math.MaxInt32, Why: "no budget applies"}
	for _, b := range policy.Budgets {
		if !governs(b.Reasons, reason) {
			continue
		}
		nodes, err := limitOf(b, census.Nodes, now)
		if err != nil {
			return Allowance{Why: "a budget cannot be read: " + err.Error()}
		}
		if nodes < least.Nodes {
			least = Allowance{nodes, fmt.Sprintf("the budget of %s allows %d of %d nodes at once", b.Nodes, nodes, census.Nodes)}
		}
	}
	if reason == model.Unhealthy {
		census.Disrupted -= census.NotReady
	}
	if census.Disrupted > 0 {
		least.Nodes = max(0, least.Nodes-census.Disrupted)
		least.Why += fmt.Sprintf(", and %d are leaving or not ready", census.Disrupted)
	}
	return least
}

// LegacyRepairs gives how many more of a pool's nodes may be deleted under --legacy-node-repair. Only budgets that name
// the reason count. For the census, Disrupted is the repairs under way.
func LegacyRepairs(policy model.DisruptionPolicy, census Census, now time.Time) Allowance {
	named := slices.DeleteFunc(slices.Clone(policy.Budgets), func(b model.Budget) bool { return !slices.Contains(b.Reasons, model.Unhealthy) })
	return Allowed(model.DisruptionPolicy{Budgets: named}, census, model.Unhealthy, now)
}

func governs(reasons []string, reason string) bool {
	return len(reasons) == 0 || slices.Contains(reasons, reason)
}

func limitOf(b model.Budget, total int, now time.Time) (int, error) {
	if (b.Schedule == "") != (b.Duration == 0) {
		return 0, fmt.Errorf("schedule %q and duration %s go together", b.Schedule, b.Duration)
	}
	if b.Schedule != "" {
		schedule, err := parseSchedule(b.Schedule, time.UTC)
		if err != nil {
			return 0, err
		}
		if !active(schedule, b.Duration, now) {
			return math.MaxInt32, nil
		}
	}
	number, percent := strings.CutSuffix(b.Nodes, "%")
	n, err := strconv.ParseUint(number, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("nodes %q is neither a count nor a percentage", b.Nodes)
	}
	if percent {
		return (int(n)*total + 99) / 100, nil
	}
	return int(n), nil
}

func parseSchedule(text string, location *time.Location) (cron.Schedule, error) {
	// The library would take a zone from the text, and panics if nothing follows it.
	if strings.Contains(text, "=") {
		return nil, fmt.Errorf("schedule %q must not name a time zone", text)
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		return nil, fmt.Errorf("schedule %q: %w", text, err)
	}
	spec, ok := schedule.(*cron.SpecSchedule)
	if !ok {
		return nil, fmt.Errorf("schedule %q is an interval, not a time", text)
	}
	spec.Location = location
	return spec, nil
}

// active reports whether the schedule fired within the last duration.
func active(schedule cron.Schedule, duration time.Duration, now time.Time) bool {
	next := schedule.Next(now.Add(-duration))
	return !next.IsZero() && !next.After(now)
}

// NextOpening returns the first time from now on at which a pool with every node in service could
// disrupt one, looking as far as the horizon.
func NextOpening(policy model.DisruptionPolicy, nodes int, reason string, now time.Time, horizon time.Duration) (time.Time, bool) {
	for at := now; at.Sub(now) <= horizon; {
		if Allowed(policy, Census{Nodes: nodes}, reason, at).Nodes > 0 {
			return at, true
		}
		next, ok := nextChange(policy, at)
		if !ok {
			break
		}
		at = next
	}
	return time.Time{}, false
}

// HasGap reports whether, at some time of a year, no budget is active for a reason.
func HasGap(policy model.DisruptionPolicy, reason string) bool {
	// A gap begins where a budget ends. The bound is for schedules that fire every minute.
	const mostChanges = 2000
	start := time.Date(2028, time.January, 1, 0, 0, 0, 0, time.UTC)
	at, budgets := start, model.DisruptionPolicy{Budgets: policy.Budgets}
	for range mostChanges {
		if Allowed(budgets, Census{}, reason, at).Nodes == math.MaxInt32 {
			return true
		}
		next, ok := nextChange(budgets, at)
		if !ok || next.Year() > start.Year() {
			break
		}
		at = next
	}
	return false
}

// nextChange is the next time at which a window opens or a scheduled budget may end.
func nextChange(policy model.DisruptionPolicy, now time.Time) (first time.Time, ok bool) {
	consider := func(text string, location *time.Location, after time.Duration) {
		schedule, err := parseSchedule(text, location)
		if err != nil {
			return
		}
		if fires := schedule.Next(now.Add(-after)); !fires.IsZero() && (!ok || fires.Add(after).Before(first)) {
			first, ok = fires.Add(after), true
		}
	}
	for _, b := range policy.Budgets {
		consider(b.Schedule, time.UTC, b.Duration)
	}
	for _, w := range policy.Windows {
		consider(w.Schedule, w.Location, 0)
	}
	return first, ok
}
