// Package adopt is the commands `joiner adopt` and `joiner hand-back`.
package adopt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"joiner.dev/joiner/internal/adopt"
	"joiner.dev/joiner/internal/cli"
)

// Commands returns `joiner adopt` and `joiner hand-back`.
func Commands() []*cobra.Command {
	cmd := adoptCommand()
	cmd.AddCommand(resumeCommand(), drainOldCommand())
	return []*cobra.Command{cmd, handBackCommand()}
}

// result is what -o json prints, once, at the end.
type result struct {
	*adopt.Report
	Nodes   []adopt.OldNode `json:"nodes,omitempty"`
	Changes []string        `json:"changes"`
}

func adoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt",
		Short: "Take a running cluster over from Karpenter",
		Long: `Reports what Joiner would change and what stands in its way. Then it pauses the pools, scales Karpenter to zero,
and waits for Joiner, which must be installed, to take over. No node is replaced and no pod evicted.

Joiner buys nodes at once. It removes none by choice or for age until you run 'joiner adopt resume'.
The command is safe to repeat and to interrupt. It exits with 3 if a check fails or a wait runs out.`,
		Example: "  joiner adopt --dry-run\n  joiner adopt\n  joiner adopt resume",
		Args:    cobra.NoArgs,
	}
	f := newFlags(cmd)
	f.addChangeFlags(cmd, 3*time.Minute)
	f.addAWSFlags(cmd)
	cmd.Flags().BoolVar(&f.force, "force", false, "go on although a check fails")
	cmd.Flags().StringVar(&f.roleARN, "role-arn", "", "the IAM role whose rights to check (default: that of Joiner's service account)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := f.connect(cmd)
		if err != nil {
			return err
		}
		report, err := c.Survey(cmd.Context(), f.account(cmd.Context(), c))
		if err != nil {
			return err
		}
		return f.handOver(cmd, c, report, "Stop Karpenter and let Joiner take over?", func(ctx context.Context) (string, error) {
			if err := c.Adopt(ctx); err != nil {
				return "", err
			}
			paused, err := c.Paused(ctx)
			if len(paused) == 0 {
				return "Joiner is in charge.", err
			}
			return "Joiner is in charge, with " + strings.Join(paused, ", ") + " paused. Next: `joiner adopt resume`, or `joiner hand-back`.", err
		})
	}
	return cmd
}

func handBackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hand-back",
		Short: "Return the cluster to Karpenter",
		Long: `Scales Karpenter back up and has Joiner stand by. Karpenter carries on with every node, Joiner's included.

The command is safe to repeat and to interrupt. It exits with 3 if a check fails or a wait runs out.`,
		Example: "  joiner hand-back --dry-run\n  joiner hand-back --yes",
		Args:    cobra.NoArgs,
	}
	f := newFlags(cmd)
	f.addChangeFlags(cmd, 3*time.Minute)
	cmd.Flags().BoolVar(&f.force, "force", false, "go on although a check fails")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := f.connect(cmd)
		if err != nil {
			return err
		}
		report, err := c.SurveyHandBack(cmd.Context())
		if err != nil {
			return err
		}
		return f.handOver(cmd, c, report, "Stop Joiner and let Karpenter take over?", func(ctx context.Context) (string, error) {
			return "Karpenter is in charge. Joiner stands by until the next `joiner adopt`, and can be uninstalled.", c.HandBack(ctx)
		})
	}
	return cmd
}

// handOver shows a report and, if nothing stands in the way, acts. act returns what to say of its success.
func (f *flags) handOver(cmd *cobra.Command, c *adopt.Cluster, report *adopt.Report, question string, act func(context.Context) (string, error)) error {
	if !f.format.JSON() {
		if err := writeReport(cmd.OutOrStdout(), report, time.Now()); err != nil {
			return err
		}
	}
	var outcome string
	var err error
	switch {
	case report.Blocked() && (f.dryRun || !f.force):
		fmt.Fprintln(cmd.ErrOrStderr(), "Nothing was changed, because a check failed (--force goes on regardless).")
		err = cli.ErrProblemsFound
	case !f.dryRun:
		if err = f.confirm(cmd, question); err == nil {
			outcome, err = act(cmd.Context())
		}
	}
	return f.finish(cmd, result{Report: report, Changes: c.Changes}, outcome, err)
}

func (f *flags) confirm(cmd *cobra.Command, question string) error {
	if f.yes {
		return nil
	}
	return cli.Confirm(cmd, question)
}

// finish prints the result. A wait that ran out is a problem that was found, not an error.
func (f *flags) finish(cmd *cobra.Command, r result, outcome string, err error) error {
	if errors.Is(err, adopt.ErrTimeout) {
		fmt.Fprintln(cmd.ErrOrStderr(), "joiner:", err)
		err = cli.ErrProblemsFound
	}
	if f.format.JSON() {
		return errors.Join(err, cli.WriteJSON(cmd.OutOrStdout(), r))
	}
	if err == nil && outcome != "" {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), outcome)
	}
	return err
}

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [POOL...]",
		Short: "Let Joiner remove and replace nodes",
		Long: `Lifts the pause that 'joiner adopt' set, from every pool or from those named. A pause of your own is lifted
only from a pool that you name. The sweep for instances without a claim starts once no pool is paused.`,
		Example: "  joiner adopt resume batch\n  joiner adopt resume",
	}
	f := newFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, pools []string) error {
		c, err := f.connect(cmd)
		if err != nil {
			return err
		}
		if err := c.Resume(cmd.Context(), pools...); err != nil {
			return err
		}
		outcome := "No pool is paused."
		paused, err := c.Paused(cmd.Context())
		if len(paused) > 0 {
			outcome = "Still paused: " + strings.Join(paused, ", ") + "."
		}
		return f.finish(cmd, result{Changes: c.Changes}, outcome, err)
	}
	return cmd
}

func drainOldCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain-old",
		Short: "Replace the nodes of Provisioners, one at a time",
		Long: `After 'joiner adopt' on a cluster of Karpenter 0.31 or earlier, moves the pods of each Provisioner's node to Joiner's nodes
and terminates its instance, with your own AWS credentials. Joiner buys the room first, PodDisruptionBudgets hold,
and the next node waits until the workloads are ready again.

The command is safe to repeat and to interrupt. It exits with 3 if a node has to stay or a wait runs out.`,
		Example: "  joiner adopt drain-old --dry-run\n  joiner adopt drain-old --limit 1",
		Args:    cobra.NoArgs,
	}
	f := newFlags(cmd)
	f.addChangeFlags(cmd, 15*time.Minute)
	f.addAWSFlags(cmd)
	limit := cmd.Flags().Uint("limit", 0, "stop after this many nodes (default: all)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return f.drainOld(cmd, int(*limit)) }
	return cmd
}

func (f *flags) drainOld(cmd *cobra.Command, limit int) error {
	c, err := f.connect(cmd)
	if err != nil {
		return err
	}
	if c.ClusterName == "" {
		return errors.New("the cluster has no name: pass --cluster-name or set CLUSTER_NAME")
	}
	account := f.account(cmd.Context(), c)
	if account.Err != nil {
		return account.Err
	}
	nodes, err := c.OldNodes(cmd.Context(), account.Config)
	if err != nil {
		return err
	}
	isKept := func(node adopt.OldNode) bool { return node.Kept != "" }
	due := 0
	nodes = slices.DeleteFunc(nodes, func(node adopt.OldNode) bool {
		if isKept(node) {
			return false
		}
		due++
		return limit > 0 && due > limit
	})
	if limit > 0 {
		due = min(due, limit)
	}
	verb := "to drain"
	if !f.dryRun && due > 0 {
		if err = f.confirm(cmd, fmt.Sprintf("Drain and terminate %d node(s)?", due)); err == nil {
			verb, err = "removed", c.DrainOld(cmd.Context(), account.Config, nodes)
		}
	}
	err = f.finish(cmd, result{Nodes: nodes, Changes: c.Changes}, describeOld(nodes, verb), err)
	if err == nil && slices.ContainsFunc(nodes, isKept) {
		return cli.ErrProblemsFound
	}
	return err
}
