package command

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"joiner.dev/joiner/internal/sandbox"
	simaws "joiner.dev/joiner/internal/sandbox/aws"
)

var interruptions = []struct {
	kind    simaws.Interruption
	meaning string
}{
	{simaws.SpotWarning, "EC2 takes the instance back in two minutes"},
	{simaws.ReservationWarning, "the same, for a reclaimed reservation"},
	{simaws.Rebalance, "EC2 advises moving off the instance"},
	{simaws.ScheduledChange, "the instance is to be retired in two weeks"},
	{simaws.Stop, "someone stops the instance"},
	{simaws.Terminate, "someone terminates the instance"},
	{simaws.FailStatusCheck, "EC2's status check finds the instance unreachable"},
}

func interruptCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:     "interrupt KIND NODE --dir DIR",
		Short:   "Interrupt an instance of a running sandbox, as AWS would",
		Long:    "Interrupts an instance of a running sandbox, as AWS would. NODE is a node's name or an instance ID. KIND is one of:\n",
		Example: "  joiner-sandbox interrupt spot-warning ip-10-0-1-5.ec2.internal --dir sandbox",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !slices.Contains(cmd.ValidArgs, args[0]) {
				return fmt.Errorf("%q is not a kind of interruption: use %s", args[0], strings.Join(cmd.ValidArgs, ", "))
			}
			id, err := interrupt(cmd.Context(), dir, args[0], args[1])
			if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "sent %s to %s\n", args[0], id)
			}
			return err
		},
	}
	for _, i := range interruptions {
		cmd.Long += fmt.Sprintf("\n  %-20s %s", i.kind, i.meaning)
		cmd.ValidArgs = append(cmd.ValidArgs, string(i.kind))
	}
	cmd.Flags().StringVar(&dir, "dir", "", "the sandbox's folder")
	cobra.CheckErr(cmd.MarkFlagRequired("dir"))
	return cmd
}

func interrupt(ctx context.Context, dir, kind, node string) (instanceID string, err error) {
	endpoint, err := sandbox.EndpointIn(dir)
	if err != nil {
		return "", err
	}
	listing, err := call(ctx, http.MethodGet, endpoint+"/_sandbox/instances")
	if err != nil {
		return "", err
	}
	var instances []simaws.Instance
	if err := json.Unmarshal(listing, &instances); err != nil {
		return "", fmt.Errorf("reading the sandbox's instances: %w", err)
	}
	i := slices.IndexFunc(instances, func(i simaws.Instance) bool { return i.Alive() && (i.ID == node || i.Name == node) })
	if i < 0 {
		return "", fmt.Errorf("no running instance has the name or ID %q (kubectl get nodes lists the names)", node)
	}
	query := url.Values{"kind": {kind}, "instance": {instances[i].ID}}
	_, err = call(ctx, http.MethodPost, endpoint+"/_sandbox/interrupt?"+query.Encode())
	return instances[i].ID, err
}

func call(ctx context.Context, method, address string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("the sandbox does not answer; is it still running? %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		err = fmt.Errorf("the sandbox refused: %s", bytes.TrimSpace(body))
	}
	return body, err
}
