// Command joiner takes a Kubernetes cluster from pending pods to working nodes, and back down.
package main

import (
	"os"
	"slices"

	"github.com/spf13/cobra"

	"joiner.dev/joiner/internal/cli"
	"joiner.dev/joiner/internal/version"
)

func main() {
	root := &cobra.Command{
		Use:     "joiner",
		Short:   "From pending pods to working nodes, and back down",
		Version: version.Version,
		Example: "  joiner plan -f pool.yaml -f app.yaml\n  joiner run --cluster-name shop",
	}
	root.AddCommand(slices.Concat(planCommands(), runCommands(), catalogCommands(), clusterCommands(),
		hostCommands(), doctorCommands(), viewCommands(), adoptCommands())...)
	os.Exit(cli.Execute(root))
}
