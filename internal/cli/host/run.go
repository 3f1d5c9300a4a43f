package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"joiner.dev/joiner/internal/cli"
	"joiner.dev/joiner/internal/host"
	"joiner.dev/joiner/internal/host/preflight"
)

// job is what a command does to each host.
type job struct {
	work func(context.Context, host.Spec) (*host.Result, error)
	// verdict gives the status of a host on which the work succeeded.
	verdict func(*host.Result) string
	// showAll prints the checks that passed too, and showChanges each change.
	showAll, showChanges bool
}

func always(status string) func(*host.Result) string {
	return func(*host.Result) string { return status }
}

func ifChanged(status string) func(*host.Result) string {
	return func(result *host.Result) string {
		if len(result.Changes) == 0 {
			return "unchanged"
		}
		return status
	}
}

// outcome is one host's part of the output.
type outcome struct {
	Address string `json:"address"`
	Status  string `json:"status"`
	*host.Result
	Step    string   `json:"step,omitempty"`
	Error   string   `json:"error,omitempty"`
	Journal []string `json:"journal,omitempty"`
	Seconds float64  `json:"seconds"`

	failedChecks bool
}

// run works on the hosts side by side. One that fails does not stop the rest.
func (o *options) run(cmd *cobra.Command, specs []host.Spec, j job) error {
	outcomes := make([]outcome, len(specs))
	progress := newProgress(cmd.ErrOrStderr(), specs)
	var group errgroup.Group
	group.SetLimit(o.parallel)
	for i, spec := range specs {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(cmd.Context(), o.timeout)
			defer cancel()
			spec.Progress = func(step string) { progress.set(i, step) }
			outcomes[i] = j.on(ctx, spec)
			progress.set(i, outcomes[i].Status)
			return nil
		})
	}
	_ = group.Wait() // Failures are in the outcomes.
	progress.end()
	if !o.format.JSON() {
		for _, out := range outcomes {
			j.print(cmd.OutOrStdout(), out)
		}
	} else if err := cli.WriteJSON(cmd.OutOrStdout(), map[string]any{"hosts": outcomes}); err != nil {
		return err
	}
	return exitError(outcomes)
}

func (j job) on(ctx context.Context, spec host.Spec) outcome {
	start := time.Now()
	result, err := j.work(ctx, spec)
	out := outcome{Address: spec.Target.String(), Result: result, Seconds: time.Since(start).Round(100 * time.Millisecond).Seconds()}
	if err == nil {
		out.Status = j.verdict(result)
		return out
	}
	out.Status, out.Error = "failed", err.Error()
	if failed, ok := errors.AsType[*host.StepError](err); ok {
		out.Step, out.Error, out.Journal = failed.Step, failed.Err.Error(), failed.Journal
	}
	if errors.Is(err, context.Canceled) {
		out.Error = "interrupted; run the command again to resume"
	} else if out.Error == context.DeadlineExceeded.Error() {
		out.Error = "timed out"
	}
	_, out.failedChecks = errors.AsType[preflight.Failure](err)
	return out
}

func exitError(outcomes []outcome) error {
	failed, onlyChecks := 0, true
	for _, out := range outcomes {
		if out.Error != "" {
			failed++
			onlyChecks = onlyChecks && out.failedChecks
		}
	}
	switch {
	case failed == 0:
		return nil
	case onlyChecks:
		return cli.ErrProblemsFound
	}
	return fmt.Errorf("%d of %d hosts failed", failed, len(outcomes))
}

func (j job) print(w io.Writer, out outcome) {
	line := func(format string, args ...any) { fmt.Fprintln(w, printable(fmt.Sprintf(format, args...))) }
	title := out.Address
	if out.Node != "" {
		title += " (" + out.Node + ")"
	}
	switch {
	case out.failedChecks:
		line("%s: failed its checks, and was not changed", title)
	case out.Error != "":
		line("%s: failed at step %s: %s", title, out.Step, out.Error)
	default:
		line("%s: %s (%.1fs)", title, out.Status, out.Seconds)
	}
	for _, f := range out.Findings {
		if j.showAll || f.Status == preflight.Warn || f.Status == preflight.Fail {
			line("  %-7s  %-12s  %s", f.Status, f.Check, f.Evidence)
			if f.Fix != "" {
				line("%25sfix: %s", "", f.Fix)
			}
		}
	}
	for _, entry := range out.Journal {
		line("  | %s", entry)
	}
	for _, change := range out.Changes {
		if j.showChanges && change.Diff != "" {
			line("%s", strings.TrimSuffix(change.Diff, "\n"))
		} else if j.showChanges {
			line("%s %s", change.Action, change.Name)
		}
	}
}

// printable keeps text that came from a host from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
