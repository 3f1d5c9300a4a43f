package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/onsi/ginkgo/v2/types"

	"joiner.dev/joiner/internal/sandbox/child"
)

// port8080 is held by the chaos specs, which start a controller of their own on that port.
var port8080 sync.Mutex

// run runs one spec, and writes its output and then the controller's to log. An error means that there is no result.
func (b *bed) run(ctx context.Context, s *spec, log string) (result, error) {
	if strings.HasPrefix(s.place, "chaos_test.go:") {
		port8080.Lock()
		defer port8080.Unlock()
	}
	reportFile := filepath.Join(b.Dir, "report.json")
	if err := errors.Join(os.RemoveAll(reportFile), os.Truncate(b.deployment.log(), 0)); err != nil {
		return result{}, err
	}
	output, err := os.Create(log)
	if err != nil {
		return result{}, err
	}
	defer func() { _ = output.Close() }()
	cmd := s.suite.command(append(b.flagsFor(s), "--ginkgo.v", "--ginkgo.silence-skips", "--ginkgo.json-report="+reportFile,
		"--ginkgo.focus=^"+regexp.QuoteMeta(s.suite.description+" "+s.text)+"$", "--ginkgo.focus-file="+s.place,
		"--ginkgo.timeout="+s.limit.String(), "--ginkgo.grace-period=1s")...)
	cmd.Env = append(b.Environ(), "CLUSTER_ENDPOINT="+b.URL, "OUTPUT_DIR="+b.Dir, "ENABLE_ZONAL_SHIFT=true", "ENABLE_METRICS=false", seldomCollect)
	cmd.Stdout, cmd.Stderr = output, output

	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, s.limit+time.Minute)
	defer cancel()
	ended := child.Run(limited, cmd)
	if ctx.Err() != nil {
		return result{}, context.Cause(ctx)
	}
	r := result{Spec: s.name, Seconds: time.Since(began).Round(time.Second).Seconds(), Ended: time.Now().UTC(), Version: b.deployment.version, Log: filepath.Base(log)}
	report, err := readReport(reportFile)
	r.Failure = failureIn(report)
	if err != nil {
		r.Failure = fmt.Sprintf("the suite ended without a report: %v", ended)
	}
	if r.Failure == "" && measuredNothing(report) {
		r.Failure = "the spec could not read the controller's metrics, so its limits on memory and CPU were not tested"
	}
	b.dirty = r.Failure != "" && !cleanedUp(report)
	if err := cmp.Or(b.Err(), b.deployment.failure()); err != nil {
		r.Failure, b.dirty = err.Error(), true
	}
	r.Passed = r.Failure == ""
	controllerLog, err := os.ReadFile(b.deployment.log())
	fmt.Fprintf(output, "\n==== the controller's log ====\n%s", controllerLog)
	return r, err
}

// failureIn returns "" if exactly one spec ran, and nothing failed.
func failureIn(report types.Report) string {
	ran := 0
	for _, r := range report.SpecReports {
		failures := []types.Failure{r.Failure}
		for _, more := range r.AdditionalFailures {
			failures = append(failures, more.Failure)
		}
		for _, f := range failures {
			if !f.IsZero() && !checksTheSuite(f) {
				return describe(f)
			}
		}
		if r.LeafNodeType == types.NodeTypeIt && r.State.Is(types.SpecStatePassed|types.SpecStateFailed) {
			ran++
		}
	}
	if ran != 1 {
		return fmt.Sprintf("%d specs ran, where one should have", ran)
	}
	return ""
}

// measuredNothing spots a performance spec that has passed for want of samples.
func measuredNothing(report types.Report) bool {
	return slices.ContainsFunc(report.SpecReports, func(r types.SpecReport) bool {
		return strings.Contains(r.CapturedGinkgoWriterOutput, "stopped with 0 samples")
	})
}

// cleanedUp reports whether a spec failed in its body and nowhere else, so that its clean-up ran to the end.
func cleanedUp(report types.Report) bool {
	failures := report.SpecReports.WithState(types.SpecStateFailed)
	return len(failures) == 1 && failures[0].Failure.FailureNodeType == types.NodeTypeIt && len(failures[0].AdditionalFailures) == 0
}

// checksTheSuite spots the scheduling suites' last check: that their specs, taken together, have selected every label.
// It says nothing of the controller, and fails whenever a spec runs alone.
func checksTheSuite(f types.Failure) bool {
	outermost := f.FailureNodeType == types.NodeTypeAfterAll && f.FailureNodeContainerIndex == 0
	return outermost && filepath.Base(f.Location.FileName) == "scheduling.go" && strings.Contains(f.Message, "to contain elements")
}

// describe gives a failure in one line. For a timeout, the place is the line of the suite that was waiting.
func describe(f types.Failure) string {
	file, line := f.Location.FileName, f.Location.LineNumber
	if len(f.ProgressReport.Goroutines) > 0 {
		for _, call := range f.ProgressReport.SpecGoroutine().Stack {
			if strings.Contains(call.Filename, "/test/suites/") {
				file, line = call.Filename, call.Line
				break
			}
		}
	}
	return fmt.Sprintf("%s:%d: %.400s", filepath.Base(file), line, strings.Join(strings.Fields(f.Message), " "))
}
