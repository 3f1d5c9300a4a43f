package cases

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"sigs.k8s.io/yaml"

	"joiner.dev/joiner/internal/cli"
	"joiner.dev/joiner/internal/cli/plan"
)

// want is a case's answer. Placed, Unplaced and Nodes are always checked, and the rest where they are given.
type want struct {
	Placed, Unplaced, Nodes int
	// Types, Zones and Pools are those of the new nodes, sorted, each once.
	Types, Zones, Pools []string
	Cost                float64
	// Reason and Warning are text that some unplaced pod's reason, and some warning, must hold.
	Reason, Warning string
}

type result struct {
	Summary struct {
		Placed, Unplaced int
		HourlyCost       float64
	}
	Nodes    []struct{ InstanceType, Zone, Pool string }
	Unplaced []struct{ Reason string }
	Warnings []string
}

func TestCases(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txtar")
	if len(paths) == 0 {
		t.Fatal("there are no cases")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			if err != nil || len(archive.Files) != 2 {
				t.Fatalf("want an archive of the answer and the input: %v", err)
			}
			var w want
			if err := yaml.UnmarshalStrict(archive.Files[0].Data, &w); err != nil {
				t.Fatal(err)
			}
			got := run(t, archive.Files[1].Data)
			if w.check(t, got); t.Failed() {
				t.Logf("%s%+v", archive.Comment, got)
			}
		})
	}
}

func run(t *testing.T, input []byte) (r result) {
	var out bytes.Buffer
	cmd := plan.Command()
	cmd.SilenceUsage = true
	cmd.SetArgs([]string{"-f", "-", "-o", "json"})
	cmd.SetIn(bytes.NewReader(input))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.ExecuteContext(t.Context())
	if err != nil && !errors.Is(err, cli.ErrProblemsFound) {
		t.Fatal(err)
	}
	if err := json.Unmarshal(out.Bytes(), &r); err != nil {
		t.Fatal(err)
	}
	if (err != nil) != (r.Summary.Unplaced > 0) {
		t.Errorf("with %d pods unplaced, the command returned %v", r.Summary.Unplaced, err)
	}
	return r
}

func (w want) check(t *testing.T, got result) {
	if s := got.Summary; s.Placed != w.Placed || s.Unplaced != w.Unplaced || len(got.Nodes) != w.Nodes {
		t.Errorf("got %d placed, %d unplaced and %d new nodes; want %d, %d and %d", s.Placed, s.Unplaced, len(got.Nodes), w.Placed, w.Unplaced, w.Nodes)
	}
	var types, zones, pools, reasons []string
	for _, n := range got.Nodes {
		types, zones, pools = append(types, n.InstanceType), append(zones, n.Zone), append(pools, n.Pool)
	}
	for _, pair := range [][2][]string{{types, w.Types}, {zones, w.Zones}, {pools, w.Pools}} {
		if have := slices.Compact(slices.Sorted(slices.Values(pair[0]))); pair[1] != nil && !slices.Equal(have, pair[1]) {
			t.Errorf("got %v, want %v", have, pair[1])
		}
	}
	if w.Cost != 0 && math.Abs(got.Summary.HourlyCost-w.Cost) > 1e-6 {
		t.Errorf("the cost is %v, want %v", got.Summary.HourlyCost, w.Cost)
	}
	for _, u := range got.Unplaced {
		reasons = append(reasons, u.Reason)
	}
	if slices.Contains(reasons, "") || !strings.Contains(strings.Join(reasons, "\n"), w.Reason) {
		t.Errorf("the reasons are %q, want none empty and one with %q", reasons, w.Reason)
	}
	if !strings.Contains(strings.Join(got.Warnings, "\n"), w.Warning) {
		t.Errorf("the warnings are %q, want one with %q", got.Warnings, w.Warning)
	}
}
