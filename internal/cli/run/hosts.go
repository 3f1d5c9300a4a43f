package run

import (
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"joiner.dev/joiner/api/joiner/v1alpha1"
	"joiner.dev/joiner/internal/provider"
	"joiner.dev/joiner/internal/provider/hosts"
)

// addHosts builds the provider of the user's own machines. Its Secrets are in the Lease's namespace, which is the pod's by default.
func (s *settings) addHosts(mgr manager.Manager) (provider.Provider, error) {
	if err := requireKind(mgr.GetClient(), &v1alpha1.Host{}); err != nil {
		return nil, err
	}
	p, err := hosts.New(mgr.GetConfig(), hosts.Options{Namespace: s.leaseNamespace, ReadOnly: s.control.Shadow, Log: s.control.Log})
	if err != nil {
		return nil, err
	}
	return p, mgr.Add(p)
}
