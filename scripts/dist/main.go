// Command dist builds a release: archives, container images, the packaged chart and their checksums.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"joiner.dev/joiner/internal/version"
)

var (
	allPlatforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}
	// A version must suit a chart and an image tag alike, so it has no "v" and no "+".
	versionPattern = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
)

type release struct {
	// source is the checkout, and out the folder to fill.
	source, out, version string
	platforms            []string
}

func main() {
	r := release{source: ".", out: "dist"}
	flag.StringVar(&r.version, "version", version.Version, "the version, such as 1.2.3")
	platforms := flag.String("platforms", strings.Join(allPlatforms, ","), "the platforms, separated by commas")
	flag.Parse()
	r.version, r.platforms = strings.TrimPrefix(r.version, "v"), strings.Split(*platforms, ",")
	if err := r.build(); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func (r release) build() error {
	if !versionPattern.MatchString(r.version) {
		return fmt.Errorf("version %q: use one like 1.2.3 or 1.2.3-rc.1", r.version)
	}
	for _, platform := range r.platforms {
		if !slices.Contains(allPlatforms, platform) {
			return fmt.Errorf("platform %q: use %s", platform, strings.Join(allPlatforms, ", "))
		}
	}
	if err := errors.Join(os.RemoveAll(r.out), os.MkdirAll(r.out, 0o755)); err != nil {
		return err
	}
	if err := r.packageChart(); err != nil {
		return fmt.Errorf("packaging the chart: %w", err)
	}
	for _, platform := range r.platforms {
		fmt.Fprintln(os.Stderr, "building for", platform)
		system, arch, _ := strings.Cut(platform, "/")
		if err := r.packagePlatform(system, arch); err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
	}
	return r.writeChecksums()
}

func (r release) packagePlatform(system, arch string) error {
	programs := []string{"joiner", "joiner-sandbox"}
	if system == "linux" {
		programs = append(programs, "joiner-lb")
	}
	files, err := r.compile(system, arch, programs)
	if err != nil {
		return err
	}
	suffix := strings.Join([]string{r.version, system, arch}, "_")
	if system == "linux" {
		if err := writeImage(filepath.Join(r.out, "joiner-image_"+suffix+".tar"), r.version, arch, files[0]); err != nil {
			return err
		}
	}
	for _, name := range []string{"LICENSE", "README.md"} {
		data, err := os.ReadFile(filepath.Join(r.source, name))
		if err != nil {
			return err
		}
		files = append(files, file{name, 0o644, data})
	}
	return writeArchive(filepath.Join(r.out, "joiner_"+suffix+".tar.gz"), files)
}

// compile returns static programs, in the order given.
func (r release) compile(system, arch string, programs []string) ([]file, error) {
	dir, err := os.MkdirTemp("", "joiner-dist-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", dir,
		"-ldflags=-s -w -X joiner.dev/joiner/internal/version.Version="+r.version)
	for _, name := range programs {
		cmd.Args = append(cmd.Args, "./cmd/"+name)
	}
	cmd.Dir, cmd.Stderr = r.source, os.Stderr
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch)
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("go build: %w", err)
	}
	var files []file
	for _, name := range programs {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o755, data})
	}
	return files, nil
}

func (r release) packageChart() error {
	chart, err := loader.LoadDir(filepath.Join(r.source, "deploy", "chart"))
	if err != nil {
		return err
	}
	chart.Metadata.Version, chart.Metadata.AppVersion = r.version, r.version
	_, err = chartutil.Save(chart, r.out)
	return err
}

// writeChecksums lists every file in the form that sha256sum --check reads.
func (r release) writeChecksums() error {
	entries, err := os.ReadDir(r.out)
	if err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, entry := range entries {
		data, err := fs.ReadFile(os.DirFS(r.out), entry.Name())
		if err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(data), entry.Name())
		fmt.Println(filepath.Join(r.out, entry.Name()))
	}
	return os.WriteFile(filepath.Join(r.out, "checksums.txt"), sums.Bytes(), 0o644)
}
