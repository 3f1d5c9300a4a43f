package explain_test

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"joiner.dev/joiner/internal/cli/clitest"
	"joiner.dev/joiner/internal/cli/explain"
	"joiner.dev/joiner/internal/cli/plan"
	"joiner.dev/joiner/internal/cli/top"
)

func TestMain(m *testing.M) { clitest.Main(m, explain.Command, plan.Command, top.Command) }

func TestScripts(t *testing.T) { testscript.Run(t, clitest.Params("testdata")) }
