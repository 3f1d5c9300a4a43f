package main

import (
	"github.com/spf13/cobra"

	"joiner.dev/joiner/internal/cli/cluster"
	"joiner.dev/joiner/internal/setup/release"
)

func clusterCommands() []*cobra.Command { return []*cobra.Command{cluster.Command(release.Helm{})} }
