// Package clitest runs commands from scripts, as their users would.
package clitest

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"joiner.dev/joiner/internal/cli"
)

// Main is a TestMain that gives scripts a program named joiner, with these commands.
func Main(m *testing.M, commands ...func() *cobra.Command) {
	testscript.Main(m, map[string]func(){"joiner": func() {
		root := &cobra.Command{Use: "joiner"}
		for _, command := range commands {
			root.AddCommand(command())
		}
		os.Exit(cli.Execute(root))
	}})
}

// Params describes the scripts of a folder. They get the command `exits CODE PROGRAM ARG...`, which is
// exec with an exact exit code. With UPDATE_SCRIPTS=1, a failed cmp rewrites the expected file.
func Params(dir string) testscript.Params {
	return testscript.Params{
		Dir: dir, RequireExplicitExec: true, UpdateScripts: os.Getenv("UPDATE_SCRIPTS") == "1",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			env.Setenv("AWS_ACCESS_KEY_ID", "test")
			env.Setenv("AWS_SECRET_ACCESS_KEY", "test")
			env.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
			return nil
		},
	}
}

func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARG...")
	}
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}
