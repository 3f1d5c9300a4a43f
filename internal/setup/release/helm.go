// Package release installs charts as ordinary Helm releases. It alone links the Helm SDK.
package release

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/registry"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/client-go/rest"

	"joiner.dev/joiner/deploy"
	"joiner.dev/joiner/internal/setup/incluster"
	"joiner.dev/joiner/internal/version"
)

const (
	hookTimeout = 5 * time.Minute
	maxHistory  = 10
)

// Helm implements incluster.Helm.
type Helm struct{}

func open(config *rest.Config, namespace string) (*action.Configuration, error) {
	helm := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	return helm, helm.Init(&connection{config: config, namespace: namespace}, namespace, "secret")
}

func latest(helm *action.Configuration, name string) (*releasev1.Release, error) {
	found, err := helm.Releases.Last(name)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	release, ok := found.(*releasev1.Release)
	if !ok {
		return nil, fmt.Errorf("a newer Helm wrote it, as %T", found)
	}
	return release, nil
}

// Get implements incluster.Helm.
func (Helm) Get(config *rest.Config, namespace, name string) (*incluster.Release, error) {
	helm, err := open(config, namespace)
	if err != nil {
		return nil, err
	}
	release, err := latest(helm, name)
	if release == nil {
		return nil, err
	}
	return &incluster.Release{
		Namespace: namespace, Name: name, Values: release.Config, Labels: release.Labels, Deployed: release.Info.Status == common.StatusDeployed,
	}, nil
}

// Digest implements incluster.Helm.
func (Helm) Digest(source string) (string, error) {
	if strings.Contains(source, "://") {
		return source, nil
	}
	chart, err := load(source)
	if err != nil {
		return "", err
	}
	files := map[string][]byte{"": []byte(chart.Metadata.AppVersion)}
	for _, file := range chart.Raw {
		files[file.Name] = file.Data
	}
	text, err := json.Marshal(files)
	return fmt.Sprintf("%x", sha256.Sum256(text)), err
}

// Deploy implements incluster.Helm.
func (Helm) Deploy(ctx context.Context, config *rest.Config, want incluster.Release) error {
	chart, err := load(want.Source)
	if err != nil {
		return err
	}
	helm, err := open(config, want.Namespace)
	if err != nil {
		return err
	}
	last, err := latest(helm, want.Name)
	if err != nil {
		return err
	}
	if last == nil || last.Info.Status == common.StatusUninstalled {
		install := action.NewInstall(helm)
		install.Namespace, install.ReleaseName, install.Labels, install.Replace = want.Namespace, want.Name, want.Labels, last != nil
		install.WaitStrategy, install.Timeout = kube.HookOnlyStrategy, hookTimeout
		// Applied on the server, a chart's crds folder would overwrite definitions that are there.
		install.ServerSideApply = false
		_, err = install.RunWithContext(ctx, chart, want.Values)
		return err
	}
	// A run that was killed leaves its revision pending, which Helm takes for a lock.
	if last.Info.Status.IsPending() || last.Info.Status == common.StatusUninstalling {
		last.SetStatus(common.StatusFailed, "Interrupted")
		if err := helm.Releases.Update(last); err != nil {
			return err
		}
	}
	upgrade := action.NewUpgrade(helm)
	upgrade.Namespace, upgrade.Labels, upgrade.MaxHistory = want.Namespace, want.Labels, maxHistory
	upgrade.WaitStrategy, upgrade.Timeout = kube.HookOnlyStrategy, hookTimeout
	_, err = upgrade.RunWithContext(ctx, want.Name, chart, want.Values)
	return err
}

// Uninstall implements incluster.Helm.
func (Helm) Uninstall(config *rest.Config, namespace, name string) error {
	helm, err := open(config, namespace)
	if err != nil {
		return err
	}
	uninstall := action.NewUninstall(helm)
	uninstall.IgnoreNotFound, uninstall.WaitStrategy, uninstall.Timeout = true, kube.HookOnlyStrategy, hookTimeout
	_, err = uninstall.Run(name)
	return err
}

func load(source string) (*chartv2.Chart, error) {
	if source == "" {
		return embedded()
	}
	path, err := fetch(source)
	if err != nil {
		return nil, fmt.Errorf("fetching chart %s: %w", source, err)
	}
	chart, err := loader.Load(path)
	if err != nil {
		return nil, fmt.Errorf("reading chart %s: %w", source, err)
	}
	return chart, nil
}

// fetch uses the user's own Helm cache and registry logins.
func fetch(source string) (string, error) {
	if !strings.Contains(source, "://") {
		return source, nil
	}
	settings := cli.New()
	client, err := registry.NewClient(registry.ClientOptCredentialsFile(settings.RegistryConfig))
	if err != nil {
		return "", err
	}
	locator := action.NewInstall(action.NewConfiguration())
	locator.SetRegistryClient(client)
	return locator.LocateChart(source, settings)
}

func embedded() (*chartv2.Chart, error) {
	contents, err := deploy.Chart()
	if err != nil {
		return nil, err
	}
	var files []*archive.BufferedFile
	for name, data := range contents {
		files = append(files, &archive.BufferedFile{Name: name, Data: data})
	}
	chart, err := loader.LoadFiles(files)
	if err != nil {
		return nil, err
	}
	chart.Metadata.AppVersion = version.Version
	return chart, nil
}
