package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"
)

// effort is what a controller uses: CPU seconds, and calls.
type effort struct{ CPU, AWSCalls, APICalls float64 }

func (e effort) plus(other effort, times float64) effort {
	return effort{e.CPU + times*other.CPU, e.AWSCalls + times*other.AWSCalls, e.APICalls + times*other.APICalls}
}

// result is one rival's run of one course.
type result struct {
	err        error
	Conditions string
	// Abreast is how many runs could share the machine.
	Abreast int
	Dollars float64
	// FirstCost is per hour once a burst's pods all ran, and LastCost at the end.
	FirstCost, LastCost float64
	Settled             bool
	Median, P99         time.Duration
	Nodes, Evictions    int
	Effort, IdleMinute  effort
	PeakBytes           uint64
}

const resultFile = "result.json"

func (r result) save(dir string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, resultFile), text, 0o600)
}

// loadResult finds nothing where a run was cut short.
func loadResult(dir string) (r result, found bool) {
	text, err := os.ReadFile(filepath.Join(dir, resultFile))
	found = err == nil && json.Unmarshal(text, &r) == nil
	return r, found
}
