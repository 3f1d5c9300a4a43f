package run

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"joiner.dev/joiner/internal/provider"
)

// addProviders builds the providers that are switched on. Their own loops run while this replica leads.
func (s *settings) addProviders(ctx context.Context, mgr manager.Manager) ([]provider.Provider, error) {
	var providers []provider.Provider
	return providers, nil
}
