package bundle

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// folder writes the files, and a SHA256SUMS as Windows would save it.
func folder(t *testing.T, dir string, files map[string]string) string {
	sums := "\ufeff"
	for name, content := range files {
		write(t, filepath.Join(dir, name), content)
		sums += fmt.Sprintf("%X *./%s\r\n", sha256.Sum256([]byte(content)), name)
	}
	write(t, filepath.Join(dir, sumsFile), sums)
	return dir
}

func write(t *testing.T, file, content string) {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestOpenTakesOnlyListedFilesThatItKnows(t *testing.T) {
	dir := t.TempDir()
	folder(t, filepath.Join(dir, "arm64"), map[string]string{
		"kubelet": "k", "containerd-bin/runc": "r", "cni-bin/bridge": "b", "cni-bin/LICENSE": "l", "images/pause.tar": "i", "kube-apiserver": "a",
	})
	write(t, filepath.Join(dir, "arm64", "kube-proxy"), "not listed")
	b, err := Open(dir, "arm64")
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(slices.Sorted(maps.Keys(b.Programs)), slices.Sorted(maps.Keys(b.Plugins)), slices.Sorted(maps.Keys(b.Images)))
	if want := "[kubelet runc] [bridge] [pause.tar]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOpenErrors(t *testing.T) {
	for want, spoil := range map[string]func(dir string){
		"kubelet has the checksum":  func(dir string) { write(t, dir+"/kubelet", "damaged") },
		"cannot be read":            func(dir string) { _ = os.Remove(dir + "/kubelet") },
		"SHA256SUMS does not exist": func(dir string) { _ = os.Remove(dir + "/SHA256SUMS") },
		"line 2 is not a SHA-256":   func(dir string) { write(t, dir+"/SHA256SUMS", "\nabc  kubelet") },
		"outside the folder":        func(dir string) { write(t, dir+"/SHA256SUMS", strings.Repeat("0", 64)+"  ../kubelet") },
		"only one can be installed": func(dir string) { folder(t, dir, map[string]string{"a/runc": "1", "b/runc": "2"}) },
	} {
		dir := folder(t, t.TempDir(), map[string]string{"kubelet": "k"})
		spoil(dir)
		if _, err := Open(dir, "amd64"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestProgramOfAnotherArchitecture(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs an ELF program")
	}
	self, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	dir := folder(t, t.TempDir(), map[string]string{"runc": string(self)})
	if _, err := Open(dir, "s390x"); err == nil || !strings.Contains(err.Error(), "not built for s390x") {
		t.Errorf("got %v", err)
	}
}

func FuzzParseSums(f *testing.F) {
	f.Add(strings.Repeat("a", 64) + " *./cni/bridge\r\n# note\n")
	f.Fuzz(func(t *testing.T, text string) {
		items, _ := parseSums(text)
		for _, item := range items {
			if !filepath.IsLocal(item.Path) || len(item.SHA256) != 64 {
				t.Errorf("accepted %+v", item)
			}
		}
	})
}
