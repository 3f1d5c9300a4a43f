package convert_test

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"joiner.dev/joiner/internal/cli/clitest"
	"joiner.dev/joiner/internal/cli/convert"
)

func TestMain(m *testing.M) { clitest.Main(m, convert.Command) }

func TestScripts(t *testing.T) { testscript.Run(t, clitest.Params("testdata")) }
