// Command joiner-sandbox runs Joiner against a real control plane and a simulated AWS, on this machine alone.
package main

import (
	"os"

	"joiner.dev/joiner/internal/cli"
	"joiner.dev/joiner/internal/cli/run"
	"joiner.dev/joiner/internal/sandbox/command"
)

func main() {
	root := command.New()
	// The sandbox starts its controller by running itself with this command, so that one program is enough.
	controller := run.Command()
	controller.Hidden = true
	root.AddCommand(controller)
	os.Exit(cli.Execute(root))
}
