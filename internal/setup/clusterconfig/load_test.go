package clusterconfig_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"joiner.dev/joiner/internal/setup/clusterconfig"
)

const heading = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {name: shop, version: 1.30}\n"

func load(rest string) (*clusterconfig.Config, error) {
	return clusterconfig.Load([]string{"-"}, strings.NewReader(heading+rest))
}

func TestFaults(t *testing.T) {
	cases, err := txtar.ParseFile("testdata/faults.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases.Files {
		if _, err := load(string(c.Data)); err == nil || !strings.Contains(err.Error(), c.Name) {
			t.Errorf("got %v, want %q", err, c.Name)
		}
	}
}

func TestAQuotedNumberIsOneFault(t *testing.T) {
	const want = `stdin:4: nodeGroups[0].maxSize: expected a whole number, found "8" in quotes`
	if _, err := load(`nodeGroups: [{name: a, minSize: 2, maxSize: "8"}]`); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestAMisspeltKindIsNamed(t *testing.T) {
	_, err := clusterconfig.Load([]string{"-"}, strings.NewReader(strings.Replace(heading, "ClusterConfig", "clusterconfig", 1)))
	if err == nil || !strings.Contains(err.Error(), "stdin:1: skipped: its kind is clusterconfig") {
		t.Errorf("got %v", err)
	}
}

func TestDefaultsAreEksctls(t *testing.T) {
	config, err := load(`
nodeGroups:
  - &base {name: a, efaEnabled: false, privateNetworking: yes}
  - {<<: *base, name: b, desiredCapacity: 5, taints: {spot: "true:NoSchedule"}}
  - {name: c, minSize: 0, maxSize: 3}
`)
	if err != nil {
		t.Fatal(err)
	}
	var sizes [][3]int32
	for _, g := range config.Groups() {
		sizes = append(sizes, [3]int32{*g.Min, g.Size(0), *g.Max})
	}
	b := config.NodeGroups[1]
	got := []any{config.Metadata.Version, sizes, b.Private, b.Types(), b.AMIFamily, b.VolumeSize, b.Taints}
	want := []any{
		"1.30", [][3]int32{{2, 2, 2}, {5, 5, 5}, {0, 0, 3}}, true, []string{"m5.large"}, "AmazonLinux2023", int32(80),
		clusterconfig.Taints{{Key: "spot", Value: "true", Effect: "NoSchedule"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMetadataOutlivesOtherFaults(t *testing.T) {
	if metadata, err := clusterconfig.LoadMetadata([]string{"-"}, strings.NewReader(heading+"outpost: {}")); err != nil || metadata.Name != "shop" {
		t.Errorf("got %v, %v", metadata, err)
	}
	if _, err := clusterconfig.LoadMetadata([]string{"-"}, strings.NewReader(strings.Replace(heading, "version", "Region", 1))); err == nil {
		t.Error("a misspelt region was passed over")
	}
}

// Whatever the file, it is loaded or the error names it.
func FuzzLoad(f *testing.F) {
	cases, err := txtar.ParseFile("testdata/faults.txtar")
	if err != nil {
		f.Fatal(err)
	}
	for _, c := range cases.Files {
		f.Add(string(c.Data))
	}
	f.Fuzz(func(t *testing.T, rest string) {
		if _, err := load(rest); err != nil && !strings.Contains(err.Error(), "stdin") {
			t.Errorf("the error names no place: %v", err)
		}
	})
}
