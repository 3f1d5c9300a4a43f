// Package lb is the TCP proxy that stands between a node's programs and the API servers.
//
// TLS passes through untouched. A connection has no idle time-out, so watches stay open: it ends
// when either side ends it, or when its server has stopped accepting connections altogether.
package lb

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"
)

const connectTimeout = 2 * time.Second

// Proxy spreads connections over the healthy servers.
type Proxy struct {
	probe    Probe
	interval time.Duration
	log      *slog.Logger

	mu      sync.Mutex
	servers []*server
	turn    int
}

// New returns a proxy that probes each server once in each interval.
func New(probe Probe, interval time.Duration, log *slog.Logger) *Proxy {
	return &Proxy{probe: probe, interval: interval, log: log}
}

// SetServers replaces the list. Connections to a server that leaves it stay open.
func (p *Proxy) SetServers(addresses []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var servers []*server
	for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) {
		if i := slices.IndexFunc(p.servers, func(s *server) bool { return s.address == address }); i >= 0 {
			servers = append(servers, p.servers[i])
		} else {
			servers = append(servers, newServer(address, p.log))
		}
	}
	p.servers = servers
}

// Serve accepts connections until ctx ends, and then closes them and the listener.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	running.Go(func() { p.watchHealth(ctx) })
	for {
		client, err := listener.Accept()
		switch {
		case err == nil:
			running.Go(func() { p.forward(ctx, client) })
		case errors.Is(err, net.ErrClosed):
			return
		default:
			// Running out of file descriptors passes, and must not cost the open connections.
			p.log.Error("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (p *Proxy) watchHealth(ctx context.Context) {
	tick := time.NewTicker(p.interval)
	defer tick.Stop()
	for {
		p.mu.Lock()
		servers := p.servers
		p.mu.Unlock()
		var probes sync.WaitGroup
		for _, s := range servers {
			probes.Go(func() {
				if err := p.probe(ctx, s.address); ctx.Err() == nil {
					s.observe(err)
				}
			})
		}
		probes.Wait()
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

// candidates orders the servers for one connection: the healthy ones in turn, then the rest as a last resort.
func (p *Proxy) candidates() []*server {
	p.mu.Lock()
	defer p.mu.Unlock()
	var healthy, rest []*server
	for _, s := range p.servers {
		if s.isHealthy() {
			healthy = append(healthy, s)
		} else {
			rest = append(rest, s)
		}
	}
	p.turn++
	return slices.Concat(rotate(healthy, p.turn), rotate(rest, p.turn))
}

func rotate(servers []*server, by int) []*server {
	if len(servers) == 0 {
		return nil
	}
	by %= len(servers)
	return slices.Concat(servers[by:], servers[:by])
}

func (p *Proxy) forward(ctx context.Context, client net.Conn) {
	defer func() { _ = client.Close() }()
	dialer := net.Dialer{Timeout: connectTimeout}
	for _, s := range p.candidates() {
		upstream, err := dialer.DialContext(ctx, "tcp", s.address)
		if err != nil {
			s.bench(err)
			continue
		}
		hangUp := func() { _, _ = client.Close(), upstream.Close() }
		defer hangUp()
		defer context.AfterFunc(ctx, hangUp)()
		defer context.AfterFunc(s.reachable(), hangUp)()
		var directions sync.WaitGroup
		directions.Go(func() { relay(upstream, client, hangUp) })
		relay(client, upstream, hangUp)
		directions.Wait()
		return
	}
}

// relay copies one direction. A clean end is passed on as a half-close, so that a reply can still arrive.
func relay(to, from net.Conn, hangUp func()) {
	_, err := io.Copy(to, from)
	if tcp, ok := to.(*net.TCPConn); err != nil || !ok || tcp.CloseWrite() != nil {
		hangUp()
	}
}
