package toolcache

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"testing"
)

func TestInstall(t *testing.T) {
	t.Setenv("JOINER_CACHE", t.TempDir())
	var fills atomic.Int32
	var failure error
	set := Set{Name: "tool", Pin: "1", Fill: func(_ context.Context, dir string, _ io.Writer) error {
		fills.Add(1)
		return errors.Join(os.Mkdir(dir, 0o755), failure)
	}}

	failure = errors.New("the download broke off")
	if err := set.Install(t.Context(), io.Discard); !errors.Is(err, failure) || set.Installed() {
		t.Fatalf("a broken installation: got %v, installed=%t", err, set.Installed())
	}

	failure = nil
	var installers sync.WaitGroup
	for range 4 {
		installers.Go(func() {
			if err := set.Install(t.Context(), io.Discard); err != nil {
				t.Error(err)
			}
		})
	}
	installers.Wait()
	if got := fills.Load(); got != 2 || !set.Installed() {
		t.Errorf("four installers at once: filled %d times in all, want 2; installed=%t", got, set.Installed())
	}

	if set.Pin = "2"; set.Installed() {
		t.Error("a new pin counts as installed")
	}
}
