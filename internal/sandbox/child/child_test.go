package child

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if os.Getenv("CHILD_TEST_PARENT") == "" {
		os.Exit(m.Run())
	}
	cmd := exec.Command("/bin/sh", "-c", "sleep 600 & echo started; wait")
	cmd.Stdout = os.Stdout
	if Run(context.Background(), cmd) != nil {
		os.Exit(1)
	}
}

func TestDescendantsDieWithAKilledParent(t *testing.T) {
	// The parent, its child and its grandchild all hold this pipe, so it closes only when all three have ended.
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	parent := exec.Command(os.Args[0])
	parent.Env, parent.Stdout = append(os.Environ(), "CHILD_TEST_PARENT=1"), write
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	_ = write.Close()
	if err := read.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	line, err := bufio.NewReader(read).ReadString('\n')
	_ = parent.Process.Kill()
	_ = parent.Wait()
	if line != "started\n" {
		t.Fatalf("the child said %q: %v", line, err)
	}
	if _, err := io.ReadAll(read); err != nil {
		t.Errorf("a descendant is still alive: %v", err)
	}
}

func TestAwaitQuotesTheLogOfAProgramThatEnded(t *testing.T) {
	p, err := Start(exec.Command("/bin/sh", "-c", "echo no such flag; exit 2"), filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	err = p.Await(t.Context(), func(context.Context) error { return io.EOF })
	if err == nil || !strings.Contains(err.Error(), "exit status 2") || !strings.Contains(err.Error(), "no such flag") {
		t.Errorf("got %v, want the exit status and the log", err)
	}
}
