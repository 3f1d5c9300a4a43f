package host

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"joiner.dev/joiner/internal/host/render"
)

const pollInterval = 500 * time.Millisecond

// due returns what a service needs now: "restart", "reload", "enable" or "".
func (s *session) due(service string) string {
	unit := s.in.Facts.Units[service]
	switch {
	case !unit.Active || slices.Contains(s.state.Pending, render.Restart(service)):
		return "restart"
	case slices.Contains(s.state.Pending, render.Reload(service)):
		return "reload"
	case !unit.Enabled && s.ownsUnit(service):
		return "enable"
	}
	return ""
}

// ownsUnit is false for the host's own containerd, which the kubelet's unit pulls in without enabling it.
func (s *session) ownsUnit(service string) bool {
	return service != render.Containerd || s.in.Facts.NeedsRuntime()
}

// activate makes a service run with its current files, and leaves it alone if it does.
func (s *session) activate(ctx context.Context, service string) error {
	action := s.due(service)
	if action == "" {
		return nil
	}
	if action != "enable" && s.ownsUnit(service) && (!s.in.Facts.Units[service].Enabled || s.state.TookOver) {
		if err := s.do(ctx, `systemctl --quiet --no-reload enable "$1"`, service); err != nil {
			return err
		}
	}
	if err := s.do(ctx, `systemctl --quiet "$1" "$2"`, action, service); err != nil {
		return fmt.Errorf("systemctl %s %s: %w", action, service, err)
	}
	s.changed(action, service)
	s.state.Pending = without(s.state.Pending, []string{render.Restart(service), render.Reload(service)})
	return s.save(ctx)
}

// crashLoop is the error of a service that keeps ending.
type crashLoop string

func (c crashLoop) Error() string { return string(c) + " keeps ending" }

var healthPorts = map[string]string{render.Containerd: "-", render.Balancer: "-", render.Kubelet: "10248", render.Proxy: "10256"}

// unhealthy returns which of the services is not yet healthy, or "".
func (s *session) unhealthy(ctx context.Context, services ...string) (string, error) {
	var args []string
	for _, service := range services {
		args = append(args, service, healthPorts[service])
	}
	output, err := s.sh(ctx, healthScript, args...)
	state, service, _ := strings.Cut(strings.TrimSpace(output), " ")
	switch state {
	case "crashing":
		return "", crashLoop(service)
	case "waiting":
		return service + " is not healthy", nil
	}
	return "", err
}

// await polls until the condition has nothing to wait for. A service in a crash loop ends the wait early.
func (s *session) await(ctx context.Context, condition func(context.Context) (waitingFor string, err error)) error {
	last := "no answer"
	for round := 1; ; round++ {
		waitingFor, err := condition(ctx)
		if err == nil && waitingFor != "" && round%6 == 0 {
			_, err = s.unhealthy(ctx, render.Containerd, render.Balancer, render.Kubelet)
		}
		switch {
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			return fmt.Errorf("timed out: %s", last)
		case err != nil || waitingFor == "":
			return err
		}
		last = waitingFor
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
	}
}

// journal logs in anew, since a time-out has closed the session's connection.
func (s *session) journal(ctx context.Context, service string) []string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	conn, err := s.Dialer.Dial(ctx, s.spec.Target)
	if err != nil {
		return nil
	}
	defer conn.Close()
	// This run's lines, or the last few if the service has been quiet.
	output, err := conn.Run(ctx, nil, `show() { journalctl --quiet --no-pager --boot --output=cat "$@" | tail -n 400 | cut -c 1-600 | grep .; }
show --unit="$1" --since="@$2" || show --unit="$1" --lines=50`, service, strconv.FormatInt(s.in.Facts.Time.Unix(), 10))
	if err != nil {
		return nil
	}
	return relevantLines(redact(output))
}

var (
	trouble   = regexp.MustCompile(`^[EF]\d{4} |(?i:error|fail|fatal|panic|denied|cannot)`)
	routine   = regexp.MustCompile(`^I\d{4} | level=(?i:info) `)
	klogStart = regexp.MustCompile(`^[IWEF]\d{4} [\d:.]+ +\d+ `)
)

// relevantLines keeps the last few distinct lines that speak of trouble, or the last few of all if none does.
func relevantLines(journal string) []string {
	const keep = 10
	lines := strings.FieldsFunc(journal, func(r rune) bool { return r == '\n' })
	harmless := func(line string) bool { return !trouble.MatchString(line) || routine.MatchString(line) }
	if troubled := slices.DeleteFunc(slices.Clone(lines), harmless); len(troubled) > 0 {
		lines = troubled
	}
	var kept []string
	for _, line := range slices.Backward(lines) {
		if line = klogStart.ReplaceAllString(line, ""); len(kept) < keep && !slices.Contains(kept, line) {
			kept = append(kept, line)
		}
	}
	slices.Reverse(kept)
	return kept
}

var (
	secretValue    = regexp.MustCompile(`(?i)((?:password|secret|token|key-data|\bauth|\bauthorization)["']?[ \t]*[:=][ \t]*)\S.*`)
	bootstrapToken = regexp.MustCompile(`\b([a-z0-9]{6})\.[a-z0-9]{16}\b`)
	urlPassword    = regexp.MustCompile(`(://[^/:@\s]+:)[^/@\s]+@`)
)

// redact hides secrets in text from a host, which may come from its own files.
func redact(text string) string {
	text = secretValue.ReplaceAllString(text, "${1}(hidden)")
	text = urlPassword.ReplaceAllString(text, "${1}(hidden)@")
	return bootstrapToken.ReplaceAllString(text, "${1}.(hidden)")
}
