package main

import (
	"github.com/spf13/cobra"

	"joiner.dev/joiner/internal/cli/catalog"
)

func catalogCommands() []*cobra.Command { return []*cobra.Command{catalog.Command()} }
