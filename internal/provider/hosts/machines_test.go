package hosts

import (
	"context"
	"errors"
	"sync"

	"joiner.dev/joiner/internal/host"
	"joiner.dev/joiner/internal/host/facts"
)

// machines stands in for SSH, so that these tests can be about the bookkeeping. test/hosts has real machines.
type machines struct {
	mu sync.Mutex
	// joined holds each node's provider ID, and broken the operation that fails on it.
	joined, broken map[string]string
}

func (m *machines) operate(operation string, spec host.Spec, effect func(name string) error) (*host.Result, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.broken[spec.Node.Name] == operation {
		return nil, errors.New(operation + " broke")
	}
	return &host.Result{Facts: &facts.Facts{Arch: "amd64", CPUs: 4, Memory: 16 << 30, Disk: 100 << 30}}, effect(spec.Node.Name)
}

func (m *machines) Check(_ context.Context, spec host.Spec) (*host.Result, error) {
	return m.operate("check", spec, func(name string) error {
		if id := m.joined[name]; id != "" && id != spec.Node.ProviderID {
			return errors.New("it is already " + id)
		}
		return nil
	})
}

func (m *machines) Join(_ context.Context, spec host.Spec) (*host.Result, error) {
	return m.operate("join", spec, func(name string) error {
		m.joined[name] = spec.Node.ProviderID
		return nil
	})
}

func (m *machines) Reset(_ context.Context, spec host.Spec, ours func(string) bool) (*host.Result, error) {
	return m.operate("reset", spec, func(name string) error {
		if ours(m.joined[name]) {
			delete(m.joined, name)
		}
		return nil
	})
}

func (m *machines) running() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.joined)
}

func (m *machines) breaks(name, operation string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.broken[name] = operation
}
