// Package child runs programs that never outlive their parent, even when the parent is killed.
package child

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Process is a running program.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
	err  error
}

// Start starts cmd in a process group of its own, out of reach of the terminal's signals. Unless log is empty,
// the program's output is appended to that file.
func Start(cmd *exec.Cmd, log string) (*Process, error) {
	if log != "" {
		file, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		cmd.Stdout, cmd.Stderr = file, file
	}
	group, release, err := guard()
	if err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		release()
		return nil, err
	}
	p := &Process{cmd: cmd, log: log, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		release()
		close(p.done)
	}()
	return p, nil
}

// guard starts a process group whose leader kills it when a pipe closes. The kernel closes the pipe however we die.
// Unlike a parent-death signal, this works on macOS and reaches grandchildren.
func guard() (group int, release func(), err error) {
	leader := exec.Command("/bin/sh", "-c", "trap '' INT TERM HUP; read -r _; kill -KILL 0")
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := leader.StdinPipe()
	if err != nil {
		return 0, nil, err
	}
	if err := leader.Start(); err != nil {
		return 0, nil, err
	}
	return leader.Process.Pid, func() {
		_ = pipe.Close()
		_ = leader.Wait() // It always ends by its own signal.
	}, nil
}

// Run runs cmd until it ends or ctx does.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	p, err := Start(cmd, "")
	if err != nil {
		return err
	}
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		p.Kill()
		return ctx.Err()
	}
}

// PID returns the program's process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the program has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exited returns nil while the program runs, and afterwards an error that quotes the end of its log.
func (p *Process) Exited() error {
	select {
	case <-p.done:
		return fmt.Errorf("%s ended (%s):\n%s", filepath.Base(p.cmd.Path), p.cmd.ProcessState, Tail(p.log, 10))
	default:
		return nil
	}
}

// Stop asks the program to end, and kills it after the grace period. It returns nil if the program exited with 0.
func (p *Process) Stop(grace time.Duration) error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
	select {
	case <-p.done:
	case <-time.After(grace):
		p.Kill()
	}
	return p.err
}

// Kill ends the program at once and waits for it. A nil Process has nothing to kill.
func (p *Process) Kill() {
	if p == nil {
		return
	}
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.done
}

// Await polls ready until it returns nil, the program ends or ctx does.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := ready(attempt)
		cancel()
		if err == nil {
			return p.Exited()
		}
		select {
		case <-p.done:
			return p.Exited()
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w (last answer: %w)", filepath.Base(p.cmd.Path), ctx.Err(), err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Answers returns a check for Await that passes when a GET of the URL succeeds.
func Answers(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("GET %s: %s", url, response.Status)
		}
		return nil
	}
}

// Tail returns the last lines of a log file, or the reason why it cannot.
func Tail(path string, lines int) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	all := strings.Split(string(bytes.TrimSpace(data)), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

// FreePorts returns n distinct ports that were free on the address a moment ago.
func FreePorts(address string, n int) ([]int, error) {
	var held []io.Closer
	defer func() {
		for _, listener := range held {
			_ = listener.Close()
		}
	}()
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.Listen("tcp", net.JoinHostPort(address, "0"))
		if err != nil {
			return nil, err
		}
		held = append(held, listener)
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}
