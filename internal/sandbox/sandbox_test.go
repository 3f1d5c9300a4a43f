package sandbox

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSignerOf(t *testing.T) {
	token := func(query string) string {
		return "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte("https://sts.invalid/?X-Amz-Credential=KEY%2F20260101&"+query))
	}
	for name, c := range map[string]struct{ token, want string }{
		"an EKS token":         {token("Action=GetCallerIdentity&X-Amz-SignedHeaders=host%3Bx-k8s-aws-id"), "KEY"},
		"bound to no cluster":  {token("Action=GetCallerIdentity&X-Amz-SignedHeaders=host"), ""},
		"another call":         {token("Action=AssumeRole&X-Amz-SignedHeaders=host%3Bx-k8s-aws-id"), ""},
		"another kind of text": {"abcdef.0123456789abcdef", ""},
	} {
		if got := signerOf(c.token); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestChildrenInheritNoOtherCloud(t *testing.T) {
	for _, name := range []string{"AWS_PROFILE", "AWS_ENDPOINT_URL_EC2", "CLUSTER_ENDPOINT"} {
		t.Setenv(name, "production")
	}
	if env := (&Sandbox{}).Environ(); slices.ContainsFunc(env, func(pair string) bool { return strings.HasSuffix(pair, "=production") }) {
		t.Error("a variable that leads elsewhere was passed on")
	}
}

func TestEndpointInTakesOnlyASandboxsOwn(t *testing.T) {
	dir := t.TempDir()
	for endpoint, accepted := range map[string]bool{"http://127.0.0.1:4242": true, "https://ec2.invalid": false} {
		if err := os.WriteFile(filepath.Join(dir, "env"), []byte("export AWS_ENDPOINT_URL="+endpoint+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := EndpointIn(dir); (err == nil && got == endpoint) != accepted {
			t.Errorf("%s: got %q, %v", endpoint, got, err)
		}
	}
}
