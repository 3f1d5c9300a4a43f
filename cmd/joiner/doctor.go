package main

import (
	"github.com/spf13/cobra"

	"joiner.dev/joiner/internal/cli/doctor"
)

func doctorCommands() []*cobra.Command { return []*cobra.Command{doctor.Command()} }
