package main

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFilesAgreeWithTheCode(t *testing.T) {
	files, err := generate("..")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range files {
		have, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(have), want); diff != "" {
			t.Errorf("%s is out of date; run `go generate ./deploy`:\n%s", path, diff)
		}
	}
}
