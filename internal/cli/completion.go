package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

var completionExamples = map[string]string{
	"bash":       "  source <(PROGRAM completion bash)",
	"zsh":        "  source <(PROGRAM completion zsh)",
	"fish":       "  PROGRAM completion fish | source",
	"powershell": "  PROGRAM completion powershell | Out-String | Invoke-Expression",
}

// AddStandardCommands adds cobra's help and completion commands, with the examples that they lack.
func AddStandardCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	example := func(shell string) string {
		return strings.ReplaceAll(completionExamples[shell], "PROGRAM", root.Name())
	}
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  " + root.Name() + " help completion"
		case "completion":
			cmd.Example = example("bash") + "\n" + example("fish")
			// Without a function of its own, an unknown shell would get the help and exit code 0.
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
			for _, shell := range cmd.Commands() {
				shell.Example = example(shell.Name())
			}
		}
	}
}
