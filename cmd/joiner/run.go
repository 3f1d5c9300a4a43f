package main

import (
	"github.com/spf13/cobra"

	"joiner.dev/joiner/internal/cli/run"
)

func runCommands() []*cobra.Command { return []*cobra.Command{run.Command()} }
