package budget

import (
	"math"
	"strings"
	"testing"
	"time"

	"joiner.dev/joiner/internal/model"
)

// monday is 2026-03-23, six days before Europe's clocks go forward.
func monday(hour, minute int) time.Time { return time.Date(2026, 3, 23, hour, minute, 0, 0, time.UTC) }

func TestAllowed(t *testing.T) {
	type budgets = []model.Budget
	office := budgets{{Nodes: "5"}, {Nodes: "0", Schedule: "0 9 * * mon-fri", Duration: 8 * time.Hour}}
	for name, c := range map[string]struct {
		budgets budgets
		census  Census
		now     time.Time
		want    int
	}{
		"a percentage rounds up":      {budgets: budgets{{Nodes: "10%"}}, census: Census{Nodes: 11}, want: 2},
		"one node is some percent":    {budgets: budgets{{Nodes: "1%"}}, census: Census{Nodes: 1}, want: 1},
		"the least wins":              {budgets: budgets{{Nodes: "50%"}, {Nodes: "3"}}, census: Census{Nodes: 20}, want: 3},
		"nodes out of service count":  {budgets: budgets{{Nodes: "3"}}, census: Census{Nodes: 20, Disrupted: 2}, want: 1},
		"never below zero":            {budgets: budgets{{Nodes: "1"}}, census: Census{Nodes: 20, Disrupted: 2}, want: 0},
		"another reason's is ignored": {budgets: budgets{{Nodes: "0", Reasons: []string{model.Empty}}, {Nodes: "4"}}, want: 4},
		"its own reason's holds":      {budgets: budgets{{Nodes: "1", Reasons: []string{model.Drifted}}, {Nodes: "4"}}, want: 1},
		"none is no limit":            {want: math.MaxInt32},
		"before the schedule":         {budgets: office, now: monday(8, 59), want: 5},
		"as it fires":                 {budgets: office, now: monday(9, 0), want: 0},
		"within the duration":         {budgets: office, now: monday(16, 59), want: 0},
		"after it":                    {budgets: office, now: monday(17, 0), want: 5},
		"schedules are in UTC":        {budgets: office, now: monday(9, 0).In(time.FixedZone("", -6*3600)), want: 0},
		"a macro":                     {budgets: budgets{{Nodes: "2", Schedule: "@daily", Duration: time.Hour}}, now: monday(0, 30), want: 2},
		"a bad schedule allows none":  {budgets: budgets{{Nodes: "9", Schedule: "61 * * * *", Duration: time.Hour}}, want: 0},
		"a zone in it allows none":    {budgets: budgets{{Nodes: "9", Schedule: "TZ=UTC", Duration: time.Hour}}, want: 0},
		"a bad count allows none":     {budgets: budgets{{Nodes: "-1"}}, want: 0},
		"half a schedule allows none": {budgets: budgets{{Nodes: "9", Schedule: "@daily"}}, want: 0},
	} {
		if got := Allowed(model.DisruptionPolicy{Budgets: c.budgets}, c.census, model.Drifted, c.now); got.Nodes != c.want || got.Why == "" {
			t.Errorf("%s: got %+v, want %d", name, got, c.want)
		}
	}
}

func TestNodesThatAreNotReadyLeaveTheBudgetForRepairs(t *testing.T) {
	policy, census := model.DisruptionPolicy{Budgets: []model.Budget{{Nodes: "3"}}}, Census{Nodes: 20, Disrupted: 3, NotReady: 2}
	repairs, drifts := Allowed(policy, census, model.Unhealthy, time.Time{}), Allowed(policy, census, model.Drifted, time.Time{})
	if repairs.Nodes != 2 || drifts.Nodes != 0 {
		t.Errorf("got %+v for repair and %+v for drift", repairs, drifts)
	}
}

func TestCountLeavesOutStartingAndForeignNodes(t *testing.T) {
	nodes := []*model.Node{{Pool: "p"}}
	for _, phase := range []model.Phase{model.Ready, model.Ready, model.Starting, model.NotReady, model.Leaving} {
		nodes = append(nodes, &model.Node{Claim: "c", Pool: "p", Phase: phase})
	}
	if got, want := Count(nodes)["p"], (Census{Nodes: 4, Disrupted: 2, NotReady: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestWindowsFollowTheirTimeZone(t *testing.T) {
	windows, err := ParseWindows(`[{schedule: "0 22 * * mon", duration: 4h, timeZone: Europe/Berlin, reasons: [Drifted]}]`)
	if err != nil {
		t.Fatal(err)
	}
	policy := model.DisruptionPolicy{Windows: windows, Budgets: []model.Budget{{Nodes: "1"}}}
	week := 7 * 24 * time.Hour
	for at, want := range map[time.Time]int{monday(20, 30): 0, monday(21, 0): 1, monday(24, 59): 1, monday(25, 0): 0, monday(20, 30).Add(week): 1} {
		if got := Allowed(policy, Census{Nodes: 5}, model.Drifted, at).Nodes; got != want {
			t.Errorf("at %s: %d nodes, want %d", at, got, want)
		}
	}
	if got := Allowed(policy, Census{Nodes: 5}, model.Empty, monday(12, 0)).Nodes; got != 1 {
		t.Errorf("a window for drift held up emptiness: %d nodes", got)
	}

	policy.Budgets = append(policy.Budgets, model.Budget{Nodes: "0", Schedule: "0 20 * * *", Duration: 2 * time.Hour})
	if at, ok := NextOpening(policy, 5, model.Drifted, monday(12, 0), week); !ok || !at.Equal(monday(22, 0)) {
		t.Errorf("next opening %s, %t; want %s", at, ok, monday(22, 0))
	}
	policy.Budgets = []model.Budget{{Nodes: "0"}}
	if at, ok := NextOpening(policy, 5, model.Drifted, monday(12, 0), 4*week); ok {
		t.Errorf("a budget of 0 opens at %s", at)
	}
}

func TestParseWindowsNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		`[]`:                                   "no window",
		`nights`:                               "want a list",
		`[{schedule: "@daily", length: 1h}]`:   "length",
		`[{schedule: "@daily", duration: 0s}]`: "window 1: duration",
		`[{schedule: "@daily", duration: 1h, timeZone: Mars}]`:   `"Mars"`,
		`[{schedule: "@every 1h", duration: 1h}]`:                "interval",
		`[{schedule: "@daily", duration: 1h, reasons: [Bored]}]`: `"Bored"`,
	} {
		if _, err := ParseWindows(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want one with %s", text, err, want)
		}
	}
}

// Whatever the annotation says, it is refused, or its windows are open whenever NextOpening says so.
func FuzzParseWindows(f *testing.F) {
	f.Add(`[{schedule: "0 22 * * mon-fri", duration: 4h, timeZone: Europe/Berlin, reasons: [Drifted]}]`)
	f.Add("- schedule: '@daily'\n  duration: 1m\n- schedule: '*/7 2 30 2 *'\n  duration: 90s\n")
	f.Fuzz(func(t *testing.T, text string) {
		windows, err := ParseWindows(text)
		if err != nil {
			return
		}
		now := monday(12, 0)
		at, found := NextOpening(model.DisruptionPolicy{Windows: windows}, 10, model.Drifted, now, 14*24*time.Hour)
		if found && (at.Before(now) || !inWindow(windows, model.Drifted, at)) {
			t.Errorf("no window is open at %s", at)
		}
	})
}
