// Package toolcache installs outside programs once, under the user's cache folder, for the sandbox and the tests.
package toolcache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"joiner.dev/joiner/internal/sandbox/child"
)

// ErrNoConda says that a set comes from conda-forge, and that no client is installed.
var ErrNoConda = errors.New("no conda client (micromamba, mamba or conda) is on PATH")

// Root returns the cache's folder: $JOINER_CACHE, or joiner under the user's cache folder.
func Root() string {
	if dir := os.Getenv("JOINER_CACHE"); dir != "" {
		if absolute, err := filepath.Abs(dir); err == nil {
			return absolute
		}
	}
	if dir, err := os.UserCacheDir(); err == nil {
		return filepath.Join(dir, "joiner")
	}
	// With no home, a shared temporary folder would let other users choose the programs that we run.
	dir, _ := filepath.Abs(".joiner-cache")
	return dir
}

// Set is a folder of programs that are installed together.
type Set struct {
	// Name is the folder's name in the cache.
	Name string
	// Pin says what the folder holds. When it changes, the set is installed afresh.
	Pin string
	// Fill creates dir and its contents.
	Fill func(ctx context.Context, dir string, progress io.Writer) error
}

// Dir returns the set's folder, whether or not it is installed.
func (s Set) Dir() string { return filepath.Join(Root(), s.Name) }

// Installed reports whether an installation of this pin ran to its end.
func (s Set) Installed() bool {
	pin, err := os.ReadFile(s.Dir() + ".pin")
	if err != nil || strings.TrimSpace(string(pin)) != s.Pin {
		return false
	}
	_, err = os.Stat(s.Dir())
	return err == nil
}

// Install installs the set unless it is there. Several processes may call it at once.
func (s Set) Install(ctx context.Context, progress io.Writer) error {
	if s.Installed() {
		return nil
	}
	unlock, err := Lock(ctx, s.Name, progress)
	if err != nil {
		return err
	}
	defer unlock()
	if s.Installed() {
		return nil
	}
	// Conda's folders cannot be moved into place, so the pin, written last, marks a whole installation.
	if err := errors.Join(os.RemoveAll(s.Dir()+".pin"), os.RemoveAll(s.Dir())); err != nil {
		return err
	}
	if err := s.Fill(ctx, s.Dir(), progress); err != nil {
		return fmt.Errorf("installing %s: %w", s.Name, err)
	}
	return os.WriteFile(s.Dir()+".pin", []byte(s.Pin+"\n"), 0o644)
}

// Lock waits until no other process holds the named lock, and takes it.
func Lock(ctx context.Context, name string, progress io.Writer) (unlock func(), err error) {
	if err := os.MkdirAll(Root(), 0o755); err != nil {
		return nil, fmt.Errorf("creating the cache (JOINER_CACHE chooses another folder): %w", err)
	}
	lock := flock.New(filepath.Join(Root(), name+".lock"))
	held, err := lock.TryLock()
	if err == nil && !held {
		fmt.Fprintf(progress, "waiting for another process that is installing %s\n", name)
		_, err = lock.TryLockContext(ctx, 200*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// Conda returns the set that holds the given conda-forge packages.
func Conda(name string, packages ...string) Set {
	pin := strings.Join(packages, " ")
	return Set{Name: name, Pin: pin, Fill: func(ctx context.Context, dir string, progress io.Writer) error {
		for _, client := range []string{"micromamba", "mamba", "conda"} {
			if path, err := exec.LookPath(client); err == nil {
				fmt.Fprintf(progress, "installing %s from conda-forge into %s\n", pin, dir)
				args := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}
				return Run(ctx, exec.Command(path, append(args, packages...)...))
			}
		}
		return ErrNoConda
	}}
}

// Run runs one step of an installation quietly, and quotes its output if it fails.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := child.Run(ctx, cmd); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, bytes.TrimSpace(output.Bytes()))
	}
	return nil
}
