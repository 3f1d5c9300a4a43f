// Package crds holds the generated CustomResourceDefinitions of every kind that Joiner serves.
package crds

import (
	"embed"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// Files holds one YAML file for each definition.
//
//go:embed *.yaml
var Files embed.FS

// All returns fresh copies of the definitions, in order of file name.
func All() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	entries, err := Files.ReadDir(".")
	if err != nil {
		return nil, err
	}
	var all []*apiextensionsv1.CustomResourceDefinition
	for _, entry := range entries {
		text, err := Files.ReadFile(entry.Name())
		if err != nil {
			return nil, err
		}
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := yaml.UnmarshalStrict(text, crd); err != nil {
			return nil, fmt.Errorf("reading the embedded %s: %w", entry.Name(), err)
		}
		all = append(all, crd)
	}
	return all, nil
}
