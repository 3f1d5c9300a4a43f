package facts

import (
	_ "embed"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

//go:embed testdata/ubuntu.txt
var ubuntu string

func encoded(name, text string) string {
	return name + " " + base64.StdEncoding.EncodeToString([]byte(text)) + "\n"
}

func TestParse(t *testing.T) {
	f, err := Parse(ubuntu)
	if err != nil {
		t.Fatal(err)
	}
	got := []any{f.Arch, f.Memory, f.DiskFree, f.CanLowerOOMScore, f.Ports, f.Reach, f.NeedsRuntime(), f.NodeIP("192.0.2.4"), f.NodeIP("nat.example.com")}
	want := []any{
		"arm64", int64(16000000 << 10), int64(4096 * 20000000), true, []int{22},
		map[string]bool{"198.51.100.1:6443": true, "[2001:db8::1]:6443": false}, false, "192.0.2.4", "198.51.100.4",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestContainerdConfigIsTheOriginal(t *testing.T) {
	state := `{"version": 1, "node": "n", "kubeletDir": "/var/lib/kubelet", "files": ["` + ContainerdConfig + `"]}`
	f, err := Parse(ubuntu + encoded("containerd-config", "ours") + encoded("containerd-original", "theirs") + encoded("state", state))
	if err != nil || string(f.ContainerdConfig) != "theirs" {
		t.Errorf("got %+v, %v", f, err)
	}
}

func TestParseErrors(t *testing.T) {
	for output, want := range map[string]string{
		ubuntu[:len(ubuntu)/2]:                                  "cut short",
		ubuntu + "cpus many\n":                                  `"many" where a number was due`,
		ubuntu + encoded("state", `{"version": 2, "files": 1}`): "use a newer joiner",
		ubuntu + encoded("state", `{"version": 1}`):             "damaged",
		ubuntu + "state\n":                                      "damaged",
	} {
		if _, err := Parse(output); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(ubuntu)
	f.Add("end\nunit\nreach\ndisk\nstate e30=")
	f.Fuzz(func(t *testing.T, output string) {
		if facts, err := Parse(output); err == nil && facts.State != nil && facts.State.Version != StateVersion {
			t.Errorf("accepted a state of version %d", facts.State.Version)
		}
	})
}
