package render

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"
	"github.com/rogpeppe/go-internal/txtar"
	"sigs.k8s.io/yaml"

	"joiner.dev/joiner/api/joiner/v1alpha1"
	"joiner.dev/joiner/internal/host/bundle"
	"joiner.dev/joiner/internal/host/facts"
)

var update = flag.Bool("update", false, "rewrite the expected files")

// TestFiles renders each archive's input.yaml, and compares those files that the archive names.
// "containerd.toml" is the host's own config, "paths" lists every file, and "error" is the expected error.
func TestFiles(t *testing.T) {
	names, _ := filepath.Glob("testdata/*.txtar")
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			archive, err := txtar.ParseFile(name)
			if err != nil {
				t.Fatal(err)
			}
			got := renderArchive(t, archive)
			for i, want := range archive.Files {
				if *update && got[want.Name] != "" {
					archive.Files[i].Data = []byte(got[want.Name])
				} else if diff := cmp.Diff(string(want.Data), got[want.Name]); diff != "" || got[want.Name] == "" {
					t.Errorf("%s (error: %s):\n%s", want.Name, got["error"], diff)
				}
			}
			if *update {
				if err := os.WriteFile(name, txtar.Format(archive), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

func renderArchive(t *testing.T, archive *txtar.Archive) map[string]string {
	in := Input{Node: Node{Name: "worker-1"}, IP: "192.0.2.4", Facts: &facts.Facts{CanLowerOOMScore: true}, Bundle: &bundle.Bundle{}}
	got := map[string]string{}
	for _, file := range archive.Files {
		switch file.Name {
		case "input.yaml":
			if err := yaml.UnmarshalStrict(file.Data, &in); err != nil {
				t.Fatal(err)
			}
		case "containerd.toml":
			in.Facts.ContainerdConfig = file.Data
		default:
			continue
		}
		got[file.Name] = string(file.Data)
	}
	in.Settings = WithDefaults(in.Settings)
	files, err := Files(in)
	if err != nil {
		got["error"] = err.Error() + "\n"
	}
	for _, file := range files {
		got[file.Path] = strings.TrimPrefix(string(file.Content), header)
		got["paths"] += strings.TrimSpace(file.Path+" "+strings.Join(file.Effects, ", ")) + "\n"
	}
	return got
}

func TestCommandKeepsWordsText(t *testing.T) {
	got := command("/bin/x", "a b", `$HOME %n "q" \`, "x\nExecStartPost=/bin/y", "")
	if want := `/bin/x "a b" "$$HOME %%n \"q\" \\" "x\nExecStartPost=/bin/y" ""`; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func FuzzFiles(f *testing.F) {
	f.Add("version = 2\n[plugins.x]\na = [1, {b = 2020-01-01}]", "https://mirror.example.com/v2?a='b'", "/opt/kube/bin")
	f.Fuzz(func(t *testing.T, hostConfig, mirror, binDir string) {
		settings := v1alpha1.NodeSettings{BinDir: binDir, RegistryMirrors: map[string][]string{"docker.io": {mirror}}}
		in := Input{
			Node: Node{Name: "n"}, IP: "192.0.2.4", Settings: WithDefaults(settings),
			Facts: &facts.Facts{ContainerdConfig: []byte(hostConfig)}, Bundle: &bundle.Bundle{},
		}
		files, _ := Files(in)
		for _, file := range slices.DeleteFunc(files, func(f File) bool { return filepath.Ext(f.Path) != ".toml" }) {
			if err := toml.Unmarshal(file.Content, &object{}); err != nil {
				t.Errorf("%s: %v\n%s", file.Path, err, file.Content)
			}
		}
	})
}
