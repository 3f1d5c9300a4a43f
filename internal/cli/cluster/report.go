package cluster

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"joiner.dev/joiner/internal/cli"
	"joiner.dev/joiner/internal/setup/cloud"
	"joiner.dev/joiner/internal/setup/engine"
)

// result is what -o json prints: the changes that are planned, or those that were made.
type result struct {
	Changes  []engine.Change `json:"changes"`
	Warnings []string        `json:"warnings"`
}

// report writes results to stdout, and questions, progress and warnings to stderr.
type report struct {
	cmd     *cobra.Command
	json    bool
	account *cloud.Account
	warned  map[string]bool
}

func newReport(cmd *cobra.Command, format *cli.Format, account *cloud.Account) *report {
	return &report{cmd: cmd, json: format.JSON(), account: account, warned: map[string]bool{}}
}

func (r *report) subject() string {
	return fmt.Sprintf("cluster %s in %s of account %s", r.account.Cluster, r.account.Region, r.account.ID)
}

func (r *report) warn() {
	for _, warning := range r.account.Warnings() {
		if !r.warned[warning] {
			r.warned[warning] = true
			fmt.Fprintln(r.cmd.ErrOrStderr(), "warning:", warning)
		}
	}
}

func (r *report) writeJSON(changes []engine.Change) error {
	return cli.WriteJSON(r.cmd.OutOrStdout(), result{Changes: changes, Warnings: append([]string{}, r.account.Warnings()...)})
}

func (r *report) show(plan *engine.Plan) error {
	defer r.warn()
	if r.json {
		return r.writeJSON(plan.Changes)
	}
	return r.list(r.cmd.OutOrStdout(), plan.Changes)
}

func (r *report) list(w io.Writer, changes []engine.Change) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, c := range changes {
		name := c.Name
		if len(c.Details) > 0 {
			name += " (" + strings.Join(c.Details, "; ") + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", c.Action, c.Kind, name)
	}
	fmt.Fprintf(table, "%s to %s.\n", count(changes), r.subject())
	return table.Flush()
}

func count(changes []engine.Change) string {
	switch len(changes) {
	case 0:
		return "No changes"
	case 1:
		return "1 change"
	}
	return fmt.Sprintf("%d changes", len(changes))
}

// carryOut shows a plan, asks, and makes its changes.
func (r *report) carryOut(plan *engine.Plan, yes bool) error {
	if len(plan.Changes) == 0 {
		return r.show(plan)
	}
	if err := r.list(r.cmd.ErrOrStderr(), plan.Changes); err != nil {
		return err
	}
	r.warn()
	if !yes {
		if err := cli.Confirm(r.cmd, "Go ahead?"); err != nil {
			return err
		}
	}
	made, err := plan.Apply(r.cmd.Context(), r.progress(len(plan.Changes)))
	r.warn()
	if err != nil {
		err = fmt.Errorf("%w\nstopped after %s; run the same command again to go on", err, strings.ToLower(count(made)))
	}
	if r.json {
		return errors.Join(err, r.writeJSON(made))
	}
	if err == nil {
		fmt.Fprintf(r.cmd.OutOrStdout(), "%s made to %s.\n", count(made), r.subject())
	}
	return err
}

func (r *report) progress(total int) func(engine.Event) {
	done := 0
	return func(event engine.Event) {
		state := "started"
		switch {
		case event.Err != nil:
			state = "failed"
		case event.Ended:
			done++
			state = "done in " + event.Took.Round(100*time.Millisecond).String()
		}
		fmt.Fprintf(r.cmd.ErrOrStderr(), "[%d/%d] %s: %s\n", done, max(total, done), event.Change, state)
	}
}
