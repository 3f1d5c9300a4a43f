package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Kube is the value of a command's --kubeconfig and --context flags.
type Kube struct {
	Path, Context string
}

// KubeFlags adds --kubeconfig and --context to a command.
func KubeFlags(cmd *cobra.Command) *Kube {
	k := &Kube{}
	cmd.Flags().StringVar(&k.Path, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, ~/.kube/config, or the pod's service account)")
	cmd.Flags().StringVar(&k.Context, "context", "", "kubeconfig context to use")
	return k
}

// Given reports whether the user named a cluster on the command line.
func (k *Kube) Given() bool { return k.Path != "" || k.Context != "" }

// Loader reads the configuration as kubectl does.
func (k *Kube) Loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.Path
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: k.Context})
}

// Config returns the connection settings, without connecting.
func (k *Kube) Config() (*rest.Config, error) {
	config, err := k.Loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: pass --kubeconfig or set KUBECONFIG")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return config, nil
}
