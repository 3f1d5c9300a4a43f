package sandbox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// AccessKey is the dummy key in Env.
const AccessKey = "sandbox"

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// Env returns the NAME=value pairs that point kubectl, Joiner and AWS clients at the sandbox.
func (s *Sandbox) Env() []string {
	return []string{
		"KUBECONFIG=" + filepath.Join(s.Dir, "kubeconfig"),
		"CLUSTER_NAME=" + s.ClusterName,
		"INTERRUPTION_QUEUE=" + s.ClusterName,
		"AWS_REGION=" + Region,
		"AWS_DEFAULT_REGION=" + Region,
		"AWS_ENDPOINT_URL=" + s.AWSEndpoint,
		"AWS_ACCESS_KEY_ID=" + AccessKey,
		"AWS_SECRET_ACCESS_KEY=sandbox",
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// Environ returns a whole environment for a child: ours without what leads to another cloud or cluster, and then Env.
func (s *Sandbox) Environ() []string {
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "AWS_") || strings.HasPrefix(pair, "CLUSTER_") || strings.HasPrefix(pair, "KUBERNETES_SERVICE_")
	})
	// A profile could name another endpoint, or tell the SDK to ignore ours.
	return slices.Concat(inherited, s.Env(), []string{"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull})
}

// EnvFile returns the path of the file that exports Env.
func (s *Sandbox) EnvFile() string { return filepath.Join(s.Dir, "env") }

// ShellQuote returns text as one word of a POSIX shell.
func ShellQuote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func (s *Sandbox) writeFiles(context.Context, Options) error {
	kubeconfig, err := os.ReadFile(s.Kubeconfig)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(s.Dir, "kubeconfig"), kubeconfig, 0o600); err != nil {
		return err
	}
	var script []byte
	for _, pair := range s.Env() {
		name, value, _ := strings.Cut(pair, "=")
		script = fmt.Appendf(script, "export %s=%s\n", name, ShellQuote(value))
	}
	return os.WriteFile(s.EnvFile(), script, 0o600)
}

// EndpointIn returns the simulated AWS's address from a sandbox's folder.
func EndpointIn(dir string) (string, error) {
	path := filepath.Join(dir, "env")
	script, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%s is not a sandbox's folder: %w", dir, err)
	}
	match := regexp.MustCompile(`(?m)^export AWS_ENDPOINT_URL=(http://127\.0\.0\.1:\d+)$`).FindSubmatch(script)
	if match == nil {
		return "", fmt.Errorf("%s does not set AWS_ENDPOINT_URL to a port of 127.0.0.1, so no sandbox wrote it", path)
	}
	return string(match[1]), nil
}
