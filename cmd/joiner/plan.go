package main

import (
	"github.com/spf13/cobra"

	"joiner.dev/joiner/internal/cli/convert"
	"joiner.dev/joiner/internal/cli/plan"
)

func planCommands() []*cobra.Command { return []*cobra.Command{plan.Command(), convert.Command()} }
