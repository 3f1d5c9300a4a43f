package host

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRedact(t *testing.T) {
	for _, line := range []string{
		`password = 'SECRET'`, `  "token": "SECRET"`, `auth = "SECRET"`, `client-key-data: SECRET`, `authorization = ['Basic SECRET']`,
		`Environment=HTTPS_PROXY=http://me:SECRET@proxy:3128`, `bad bearer abcdef.0123456789secret`,
	} {
		if got := redact(line); strings.Contains(got, "SECRET") || strings.Contains(got, "89secret") {
			t.Errorf("%s became %s", line, got)
		}
	}
	if plain := "authorization:\n  mode: Webhook\n"; redact(plain) != plain {
		t.Errorf("got %q", redact(plain))
	}
}

func TestRelevantLines(t *testing.T) {
	got := relevantLines(`Started kubelet.service.
I0102 10:00:00.000001     41 server.go:1] "Retrying after error"
E0102 10:00:01.000001     41 run.go:72] "command failed" err="swap is on"
kubelet.service: Failed with result 'exit-code'.
Started kubelet.service.
E0102 10:00:04.000001     42 run.go:72] "command failed" err="swap is on"
kubelet.service: Failed with result 'exit-code'.
`)
	want := []string{`run.go:72] "command failed" err="swap is on"`, "kubelet.service: Failed with result 'exit-code'."}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
