package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"golang.org/x/tools/txtar"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestRelease(t *testing.T) {
	r := release{source: t.TempDir(), out: t.TempDir(), version: "1.2.3", platforms: []string{"linux/" + runtime.GOARCH}}
	if runtime.GOOS != "linux" {
		r.platforms = append(r.platforms, runtime.GOOS+"/"+runtime.GOARCH)
	}
	checkout := must(txtar.FS(must(txtar.ParseFile("testdata/checkout.txtar"))))
	if err := errors.Join(os.CopyFS(r.source, checkout), r.build()); err != nil {
		t.Fatal(err)
	}

	t.Run("the archive's program runs and knows its version", func(t *testing.T) {
		dir := t.TempDir()
		must(exec.Command("tar", "-xzf", fmt.Sprintf("%s/joiner_1.2.3_%s_%s.tar.gz", r.out, runtime.GOOS, runtime.GOARCH), "-C", dir).Output())
		if got := string(must(exec.Command(filepath.Join(dir, "joiner")).CombinedOutput())); got != "1.2.3\n" {
			t.Errorf("got %q", got)
		}
	})

	t.Run("the image is not root's and trusts public authorities", func(t *testing.T) {
		image := must(tarball.ImageFromPath(fmt.Sprintf("%s/joiner-image_1.2.3_linux_%s.tar", r.out, runtime.GOARCH), new(must(name.NewTag("joiner:1.2.3")))))
		if err := validate.Image(image); err != nil {
			t.Error(err)
		}
		files := map[string][]byte{}
		entries := tar.NewReader(mutate.Extract(image))
		for header, err := entries.Next(); !errors.Is(err, io.EOF); header, err = entries.Next() {
			files["/"+must(header, err).Name] = must(io.ReadAll(entries))
		}
		if config := must(image.ConfigFile()).Config; config.User != "65532:65532" || !bytes.HasPrefix(files[config.Entrypoint[0]], []byte("\x7fELF")) {
			t.Errorf("user %q, entry point %q", config.User, config.Entrypoint)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(files["/etc/ssl/certs/ca-certificates.crt"]) {
			t.Error("it has no CA certificates")
		}
	})

	t.Run("the chart names the image's version", func(t *testing.T) {
		if got := must(loader.Load(filepath.Join(r.out, "joiner-1.2.3.tgz"))).Metadata.AppVersion; got != "1.2.3" {
			t.Errorf("got %q", got)
		}
	})

	t.Run("every file has its checksum", func(t *testing.T) {
		sums := string(must(os.ReadFile(filepath.Join(r.out, "checksums.txt"))))
		for _, path := range must(filepath.Glob(filepath.Join(r.out, "joiner*"))) {
			if line := fmt.Sprintf("%x  %s\n", sha256.Sum256(must(os.ReadFile(path))), filepath.Base(path)); !strings.Contains(sums, line) {
				t.Errorf("checksums.txt lacks %q", line)
			}
		}
	})

	t.Run("bad input is refused before the last release is removed", func(t *testing.T) {
		for _, bad := range []release{{out: r.out, version: "latest"}, {out: r.out, version: "1.2.3", platforms: []string{"plan9/386"}}} {
			if err := bad.build(); err == nil {
				t.Errorf("%+v: no error", bad)
			}
			must(os.Stat(filepath.Join(r.out, "checksums.txt")))
		}
	})
}
