package main

import (
	"bytes"
	"encoding/pem"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// writeImage writes an image that holds only the program and CA certificates, in the form that docker load reads.
func writeImage(path, version, arch string, program file) error {
	files, err := tarGzip([]file{
		program,
		{"etc/", 0o755, nil}, {"etc/ssl/", 0o755, nil}, {"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, certificateAuthorities()},
		{"tmp/", 0o1777, nil},
	})
	if err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil })
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, Created: v1.Time{Time: epoch}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + program.name}, Cmd: []string{"run"}, User: "65532:65532", Env: []string{"PATH=/"},
			Labels: map[string]string{
				"org.opencontainers.image.title":    "joiner",
				"org.opencontainers.image.version":  version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	tag, err := name.NewTag("joiner:" + version)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(path, tag, image)
}

// certificateAuthorities returns Mozilla's roots from a pinned module. The build machine's own may include private ones.
func certificateAuthorities() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		// A file cannot say that a root is trusted only up to a date.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}
