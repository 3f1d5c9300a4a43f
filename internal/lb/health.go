package lb

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
)

// ServerName is the one name that every API server's certificate carries.
const ServerName = "kubernetes.default.svc"

// deadAfter is how many probes in a row must fail to connect before a server's connections are cut.
// A machine that lost power resets nothing, and its clients would otherwise wait for their own time-outs.
const deadAfter = 3

// Probe returns an error if a server should get no new connections.
type Probe func(ctx context.Context, address string) error

// Readyz probes /readyz. A server that refuses anonymous requests counts as ready, since it answered.
func Readyz(roots *x509.CertPool) Probe {
	client := &http.Client{
		Timeout:       2 * connectTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:       (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:   &tls.Config{RootCAs: roots, ServerName: ServerName},
			DisableKeepAlives: true,
		},
	}
	return func(ctx context.Context, address string) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/readyz", nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		_ = response.Body.Close()
		if response.StatusCode >= http.StatusInternalServerError {
			return fmt.Errorf("/readyz answered %s", response.Status)
		}
		return nil
	}
}

type server struct {
	address string
	log     *slog.Logger

	mu      sync.Mutex
	healthy bool
	silent  int
	// life ends, and is replaced, when the server is found dead.
	life context.Context
	cut  context.CancelFunc
}

func newServer(address string, log *slog.Logger) *server {
	s := &server{address: address, log: log.With("server", address), healthy: true}
	s.life, s.cut = context.WithCancel(context.Background())
	return s
}

func (s *server) isHealthy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.healthy
}

func (s *server) reachable() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.life
}

// bench takes the server out of turn until a probe succeeds.
func (s *server) bench(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.healthy {
		s.log.Warn("server is down", "error", cause)
	}
	s.healthy = false
}

// observe takes a probe's result.
func (s *server) observe(err error) {
	if err != nil {
		s.bench(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && !s.healthy {
		s.log.Info("server is up")
		s.healthy = true
	}
	if !isSilence(err) {
		s.silent = 0
	} else if s.silent++; s.silent == deadAfter {
		s.cut()
		s.life, s.cut = context.WithCancel(context.Background())
	}
}

// isSilence tells a machine that is gone from a name that does not resolve, and from a server that has
// closed its port while it finishes its requests.
func isSilence(err error) bool {
	dial, ok := errors.AsType[*net.OpError](err)
	_, lookup := errors.AsType[*net.DNSError](err)
	return ok && dial.Op == "dial" && !lookup &&
		(dial.Timeout() || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH))
}
