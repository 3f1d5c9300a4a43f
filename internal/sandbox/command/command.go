// Package command is the command line of joiner-sandbox.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"joiner.dev/joiner/internal/sandbox"
	simaws "joiner.dev/joiner/internal/sandbox/aws"
	"joiner.dev/joiner/internal/sandbox/demo"
	"joiner.dev/joiner/internal/version"
)

// errFinished ends the sandbox's other tasks when --once has done its work.
var errFinished = errors.New("the demo has finished")

type settings struct {
	sandbox.Options
	once, empty, faults bool
	controller          string
	controllerFlags     []string
	// dashboard is the URL of the first controller, which a restarted one keeps.
	dashboard string
}

// New returns the root command. The program must also have a command named run, which is the controller.
func New() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "joiner-sandbox [flags] [-- flags of joiner run]",
		Short: "Try Joiner on a real control plane and a simulated AWS",
		Long: "Runs etcd, Kubernetes' API server, controller manager and scheduler, a simulated AWS and Joiner, all on 127.0.0.1.\n" +
			"It needs no root, Docker or AWS account. It shows a demo, and stays up until Ctrl-C.",
		Example: "  joiner-sandbox\n" +
			"  joiner-sandbox --empty --dir sandbox    # then: . sandbox/env; kubectl apply -f pool.yaml -f app.yaml\n" +
			"  joiner-sandbox --faults -- --log-level debug",
		Version: version.Version,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() == 0 {
				return nil
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			s.controllerFlags = args
			if err := s.check(); err != nil {
				return err
			}
			return s.runUntilSignalled(cmd)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&s.once, "once", false, "end after the demo, with 0 only if its pods ran and its nodes went")
	flags.BoolVar(&s.empty, "empty", false, "install the CRDs, but no pools or workloads")
	flags.StringVar(&s.controller, "controller", "joiner", "the controller to start: joiner or none")
	flags.StringVar(&s.ClusterName, "cluster-name", sandbox.DefaultClusterName, "the cluster's name, in discovery tags and the role KarpenterNodeRole-NAME")
	flags.DurationVar(&s.BootTime, "boot-time", 2*time.Second, "time from an instance's launch until its node is Ready")
	flags.StringVar(&s.Dir, "dir", "", "folder that receives kubeconfig, env and logs (default: a temporary one)")
	flags.BoolVar(&s.faults, "faults", false, "make AWS lag, throttle, fail calls, lose replies, run out of capacity and fail boots")
	flags.BoolVar(&s.EnforceIAM, "enforce-iam", false, "give the sandbox's keys only the rights of Joiner's IAM policy")
	flags.Uint64Var(&s.AWS.Seed, "seed", 1, "seed of the simulated AWS's chance events")
	cmd.AddCommand(interruptCommand())
	return cmd
}

func (s *settings) check() error {
	switch {
	case s.controller != "joiner" && s.controller != "none":
		return fmt.Errorf("--controller %q: use joiner or none", s.controller)
	case s.once && s.empty:
		return errors.New("--once ends after the demo, and --empty leaves the demo out: use one of them")
	case s.controller == "none" && len(s.controllerFlags) > 0:
		return errors.New("flags after -- go to the controller, and --controller=none starts none")
	}
	return nil
}

func (s *settings) runUntilSignalled(cmd *cobra.Command) error {
	err := s.run(cmd)
	switch signalled := cmd.Context().Err() != nil; {
	case errors.Is(err, errFinished), signalled && !s.once:
		return nil
	case signalled:
		return errors.New("stopped before the demo had finished")
	}
	return err
}

func (s *settings) run(cmd *cobra.Command) error {
	// The kubelets' informers would report every hiccup that they recover from by themselves.
	klog.SetLogger(klog.New(nil))
	if s.faults {
		s.AWS.Faults = simaws.Awkward()
	}
	s.ControlPlane.Progress = cmd.ErrOrStderr()
	fmt.Fprintln(cmd.ErrOrStderr(), "starting the control plane and the simulated AWS")
	box, err := sandbox.Start(cmd.Context(), s.Options)
	if err != nil {
		return err
	}
	defer box.Stop()
	controller, err := s.startController(cmd.Context(), box)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "ready: . %s\n", sandbox.ShellQuote(box.EnvFile()))
	fmt.Fprintf(cmd.ErrOrStderr(), "logs: %s\n", box.LogDir())
	if controller != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "metrics: %s\ndashboard: %s\n", controller.MetricsURL, controller.DashboardURL)
		s.dashboard = controller.DashboardURL
	} else {
		fmt.Fprintln(cmd.ErrOrStderr(), "no controller is running: pods wait until you start one, such as joiner run")
	}

	tasks, ctx := errgroup.WithContext(cmd.Context())
	tasks.Go(func() error { return s.supervise(ctx, cmd, box, controller) })
	if !s.empty {
		tasks.Go(func() error { return s.show(ctx, cmd, box) })
	}
	return tasks.Wait()
}

func (s *settings) startController(ctx context.Context, box *sandbox.Sandbox) (*sandbox.Controller, error) {
	if s.controller == "none" {
		return nil, nil
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	var env []string
	if s.faults {
		// The default suits real machines, and would stall the demo for a quarter of an hour at each failed boot.
		env = []string{fmt.Sprint("REGISTRATION_TIMEOUT=", s.BootTime+time.Minute)}
	}
	if address, err := url.Parse(s.dashboard); err == nil && address.Host != "" {
		env = append(env, "DASHBOARD_ADDRESS="+address.Host)
	}
	return box.StartController(ctx, "joiner", env, self, append([]string{"run"}, s.controllerFlags...)...)
}

// supervise fails if the control plane does. It restarts the controller as a Deployment would:
// a leader ends on purpose when it loses its lease, as it does when a laptop sleeps.
func (s *settings) supervise(ctx context.Context, cmd *cobra.Command, box *sandbox.Sandbox, controller *sandbox.Controller) (err error) {
	for err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
		if err = box.Err(); err == nil && controller != nil && controller.Exited() != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "restarting the controller: %v\n", controller.Exited())
			controller, err = s.startController(ctx, box)
		}
	}
	return err
}

func (s *settings) show(ctx context.Context, cmd *cobra.Command, box *sandbox.Sandbox) error {
	showing := &demo.Demo{Sandbox: box, Out: cmd.OutOrStdout(), BootTime: s.BootTime, Dashboard: s.dashboard}
	err := showing.Run(ctx)
	if s.once {
		return cmp.Or(err, errFinished)
	}
	if err == nil {
		err = showing.Stay(ctx)
	}
	// The user may be at work in the cluster, and may have upset the demo, so the sandbox stays.
	if ctx.Err() == nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "the demo stopped, and the sandbox stays up: %v\n", err)
	}
	return nil
}
