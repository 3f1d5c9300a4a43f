// Package deploy holds Joiner's Helm chart, Terraform modules and CloudFormation template, and embeds the chart.
package deploy

import (
	"embed"
	"io/fs"
	"path"

	"joiner.dev/joiner/api/crds"
)

//go:generate go run ./generate

//go:embed chart/Chart.yaml chart/values.yaml all:chart/templates
var chart embed.FS

// Chart returns the chart's files by name.
func Chart() (map[string][]byte, error) {
	files := map[string][]byte{}
	add := func(from fs.FS, folder string) error {
		return fs.WalkDir(from, ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[path.Join(folder, name)], err = fs.ReadFile(from, name)
			}
			return err
		})
	}
	own, err := fs.Sub(chart, "chart")
	if err != nil {
		return nil, err
	}
	if err := add(own, ""); err != nil {
		return nil, err
	}
	// On disk this folder is a link to api/crds, which embed does not follow.
	return files, add(crds.Files, "definitions")
}
