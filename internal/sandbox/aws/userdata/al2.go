package userdata

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

const bootstrapScript = "/etc/eks/bootstrap.sh"

var (
	bootstrapCall = regexp.MustCompile(`(?m)^[ \t]*(?:(?:sudo|exec|bash)[ \t]+)*(` + regexp.QuoteMeta(bootstrapScript) + `)\b`)
	assignment    = regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?(\w+=)`)
	variable      = regexp.MustCompile(`^\$(?:\w+|\{\w+\})`)
)

// ErrNoBootstrap says that the machine booted without complaint, but nothing started a kubelet.
var ErrNoBootstrap = errors.New("cloud-init: Cloud-init finished. Datasource DataSourceEc2")

// AL2 reads user data as cloud-init and bootstrap.sh do. The last call of the script counts.
func AL2(data string) (*Settings, error) {
	parts, err := readParts(data)
	if err != nil {
		return nil, fmt.Errorf("cloud-init: __init__.py[WARNING]: Unhandled non-multipart userdata: %w", err)
	}
	var call []string
	for _, p := range parts {
		calls := bootstrapCall.FindAllStringSubmatchIndex(p.content, -1)
		if !strings.HasPrefix(p.content, "#!") || len(calls) == 0 {
			continue
		}
		if interpreter, _, _ := strings.Cut(p.content, "\n"); strings.HasSuffix(interpreter, "\r") {
			return nil, fmt.Errorf("cloud-init: %s^M: bad interpreter: No such file or directory", strings.TrimSpace(interpreter[2:]))
		}
		start := calls[len(calls)-1][2]
		call = shellWords(p.content[start:], shellVariables(p.content[:start]))
	}
	if call == nil {
		return nil, ErrNoBootstrap
	}
	return readBootstrapArguments(call[1:])
}

func readBootstrapArguments(words []string) (*Settings, error) {
	s := newSettings()
	options := map[string]string{}
	for i := 0; i < len(words); i++ {
		// The script knows no --option=value: it takes such a word for a positional argument.
		if strings.HasPrefix(words[i], "--") && !strings.Contains(words[i], "=") && i+1 < len(words) {
			options[words[i]] = words[i+1]
			i++
		} else if s.ClusterName == "" {
			s.ClusterName = words[i]
		}
	}
	if s.ClusterName == "" {
		return nil, errors.New("cloud-init: CLUSTER_NAME is not defined")
	}
	s.Endpoint, s.CA = options["--apiserver-endpoint"], options["--b64-cluster-ca"]
	s.LocalDisks = strings.HasPrefix(options["--local-disks"], "raid")
	if options["--use-max-pods"] == "false" {
		s.MaxPods = 110 // The kubelet's own default.
	}
	return s, s.applyFlags(shellWords(options["--kubelet-extra-args"], nil))
}

func shellVariables(script string) map[string]string {
	variables := map[string]string{}
	for _, match := range assignment.FindAllStringSubmatchIndex(script, -1) {
		name, value, _ := strings.Cut(shellWords(script[match[2]:], variables)[0], "=")
		variables[name] = value
	}
	return variables
}

// shellWords splits the first command of a script as a POSIX shell would. With nil variables,
// nothing is expanded.
func shellWords(script string, variables map[string]string) []string {
	var words wordList
	var quote byte
	for i := 0; i < len(script); i++ {
		switch c := script[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == '\'':
			words.add(script[i : i+1])
		case c == '\\' && i+1 < len(script) && (quote == 0 || strings.IndexByte("\"\\$`\n", script[i+1]) >= 0):
			if i++; script[i] != '\n' {
				words.add(script[i : i+1])
			}
		case c == '$' && variables != nil && variable.MatchString(script[i:]):
			reference := variable.FindString(script[i:])
			words.add(os.Expand(reference, func(name string) string { return variables[name] }))
			i += len(reference) - 1
		case quote != 0:
			words.add(script[i : i+1])
		case c == '\'' || c == '"':
			quote = c
			words.add("")
		case c == ' ' || c == '\t':
			words.end()
		case strings.IndexByte("\n;|&", c) >= 0 || (c == '#' && !words.open):
			return words.all()
		default:
			words.add(script[i : i+1])
		}
	}
	return words.all()
}

// wordList gathers the words of a command line. An open word may be empty, as after a pair of quotes.
type wordList struct {
	done    []string
	current strings.Builder
	open    bool
}

func (w *wordList) add(text string) {
	w.current.WriteString(text)
	w.open = true
}

func (w *wordList) end() {
	if w.open {
		w.done = append(w.done, w.current.String())
	}
	w.current.Reset()
	w.open = false
}

func (w *wordList) all() []string {
	w.end()
	return w.done
}
