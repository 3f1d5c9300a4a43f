package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"joiner.dev/joiner/internal/cli"
	"joiner.dev/joiner/internal/cli/clitest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"joiner": func() { os.Exit(cli.Execute(newRoot())) }})
}

func TestScripts(t *testing.T) { testscript.Run(t, clitest.Params("testdata")) }

// invocation finds joiner's arguments in a line of shell.
var invocation = regexp.MustCompile(`(?:^|[ (])joiner ([^|&>#)\n]+)`)

func TestEachCommandHasExamplesThatParse(t *testing.T) {
	root := newRoot()
	cli.AddStandardCommands(root)
	for commands := []*cobra.Command{root}; len(commands) > 0; commands = commands[1:] {
		cmd := commands[0]
		commands = append(commands, cmd.Commands()...)
		if !strings.Contains(cmd.UsageString(), "Examples:") || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("the help of %q has no example of it", cmd.CommandPath())
		}
		for _, match := range invocation.FindAllStringSubmatch(strings.ReplaceAll(cmd.Example, "\\\n", " "), -1) {
			fresh := newRoot()
			cli.AddStandardCommands(fresh)
			found, args, err := fresh.Find(strings.Fields(match[1]))
			if err == nil {
				err = found.ParseFlags(args)
			}
			if err == nil {
				err = found.ValidateArgs(found.Flags().Args())
			}
			if err != nil {
				t.Errorf("joiner %s: %v", match[1], err)
			}
		}
	}
}
