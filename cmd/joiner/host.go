package main

import (
	"github.com/spf13/cobra"

	"joiner.dev/joiner/internal/cli/host"
)

func hostCommands() []*cobra.Command { return []*cobra.Command{host.Command()} }
