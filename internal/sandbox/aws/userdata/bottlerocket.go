package userdata

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

type bottlerocketSettings struct {
	Kubernetes struct {
		ClusterName    string            `toml:"cluster-name"`
		APIServer      string            `toml:"api-server"`
		Certificate    string            `toml:"cluster-certificate"`
		MaxPods        int               `toml:"max-pods"`
		Labels         map[string]string `toml:"node-labels"`
		Taints         map[string]any    `toml:"node-taints"`
		KubeReserved   map[string]string `toml:"kube-reserved"`
		SystemReserved map[string]string `toml:"system-reserved"`
		EvictionHard   map[string]string `toml:"eviction-hard"`
	}
	BootstrapCommands map[string]struct{ Commands [][]string } `toml:"bootstrap-commands"`
}

// Bottlerocket reads user data as one TOML document of settings.
func Bottlerocket(data string) (*Settings, error) {
	var document struct{ Settings bottlerocketSettings }
	if err := toml.Unmarshal([]byte(data), &document); err != nil {
		return nil, fmt.Errorf("early-boot-config: Error parsing TOML user data: %w\n[FAILED] Failed to start Bottlerocket userdata configuration system", err)
	}
	k := document.Settings.Kubernetes
	if k.ClusterName == "" || k.APIServer == "" || k.Certificate == "" {
		return nil, errors.New("thar-be-settings: Failed to render template for kubelet-kubeconfig: missing settings.kubernetes value\n[FAILED] Failed to start Applies settings to create config files")
	}
	s := newSettings()
	s.ClusterName, s.Endpoint, s.CA, s.MaxPods = k.ClusterName, k.APIServer, k.Certificate, k.MaxPods
	maps.Copy(s.Labels, k.Labels)
	maps.Copy(s.KubeReserved, k.KubeReserved)
	maps.Copy(s.SystemReserved, k.SystemReserved)
	maps.Copy(s.EvictionHard, k.EvictionHard)
	for _, step := range document.Settings.BootstrapCommands {
		for _, command := range step.Commands {
			s.LocalDisks = s.LocalDisks || strings.HasPrefix(strings.Join(command, " "), "apiclient ephemeral-storage bind")
		}
	}
	return s, s.applyFlags([]string{"--register-with-taints=" + taintList(k.Taints)})
}

// taintList writes node-taints, whose values are "value:Effect" or lists of that, as the kubelet's flag.
func taintList(taints map[string]any) string {
	var specs []string
	for _, key := range slices.Sorted(maps.Keys(taints)) {
		values, isList := taints[key].([]any)
		if !isList {
			values = []any{taints[key]}
		}
		for _, value := range values {
			specs = append(specs, fmt.Sprintf("%s=%v", key, value))
		}
	}
	return strings.Join(specs, ",")
}
