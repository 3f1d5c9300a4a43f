package input

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/internal/document"
	"joiner.dev/joiner/internal/ingest"
	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/report"
	"joiner.dev/joiner/internal/scene"
)

// readSaved returns the saved snapshot among the sources, or nil. It holds all that a plan depends on,
// so anything given beside it would be ignored, and is refused.
func (f *Flags) readSaved(cmd *cobra.Command, sources []document.Source) (*scene.Scene, error) {
	i := slices.IndexFunc(sources, func(source document.Source) bool { return scene.IsSaved(source.Text) })
	if i < 0 {
		return nil, nil
	}
	name := sources[i].Name
	if len(sources) > 1 || f.Live() {
		return nil, fmt.Errorf("%s is a saved snapshot, which cannot be combined with other files or a cluster", name)
	}
	for _, flag := range planningFlags {
		if cmd.Flags().Changed(flag) {
			return nil, fmt.Errorf("--%s: %s is a saved snapshot, which has its own settings and prices", flag, name)
		}
	}
	saved, err := scene.Read(sources[i].Text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return saved, nil
}

// Prices says where the input's prices come from.
func (in *Input) Prices() scene.Prices {
	if in.Saved != nil {
		return in.Saved.Prices
	}
	return scene.Prices{Region: in.Catalog.Region, Date: in.Catalog.Date, Currency: in.Catalog.Currency}
}

// Scene is Snapshot, with drift marked and with the names of pods and the records of claims.
func (in *Input) Scene(now time.Time) (*scene.Scene, error) {
	if in.Saved != nil {
		return in.Saved, nil
	}
	s := &scene.Scene{Claims: map[string]scene.Claim{}, Prices: in.Prices()}
	var assumptions []string
	var err error
	s.Snapshot, assumptions, err = in.convert(in.Objects, ingest.Options{Now: now, OnPod: func(pod *corev1.Pod, class *model.PodClass) {
		s.Pods = append(s.Pods, scene.PodOf(pod, class))
	}})
	if err != nil {
		return nil, err
	}
	for _, claim := range in.Objects.NodeClaims {
		s.Claims[claim.Name] = scene.ClaimOf(claim)
	}
	s.Warnings = slices.Concat(in.Set.Warnings(), assumptions, in.MarkDrift(s.Snapshot))
	return s, nil
}

// Warn writes warnings to stderr.
func Warn(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", report.Printable(warning))
	}
}
