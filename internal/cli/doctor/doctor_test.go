package doctor_test

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"joiner.dev/joiner/internal/cli/clitest"
	"joiner.dev/joiner/internal/cli/doctor"
)

func TestMain(m *testing.M) { clitest.Main(m, doctor.Command) }

func TestScripts(t *testing.T) { testscript.Run(t, clitest.Params("testdata")) }
