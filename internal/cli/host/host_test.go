package host

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"joiner.dev/joiner/internal/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"joiner": func() { os.Exit(cli.Execute(cli.Group("joiner", "", "", Command()))) }})
}

// The commands' work on hosts is tested in test/hosts.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true})
}
