package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"strings"
	"time"
)

// epoch dates every file, so that the same source gives the same bytes.
var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// file is an entry of an archive. A folder's name ends in a slash.
type file struct {
	name string
	mode int64
	data []byte
}

func writeArchive(path string, files []file) error {
	data, err := tarGzip(files)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

func tarGzip(files []file) ([]byte, error) {
	var data bytes.Buffer
	compressed := gzip.NewWriter(&data)
	err := errors.Join(writeTar(compressed, files), compressed.Close())
	return data.Bytes(), err
}

func writeTar(w io.Writer, files []file) error {
	archive := tar.NewWriter(w)
	for _, f := range files {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: f.name, Mode: f.mode, Size: int64(len(f.data)), ModTime: epoch}
		if strings.HasSuffix(f.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.data); err != nil {
			return err
		}
	}
	return archive.Close()
}
