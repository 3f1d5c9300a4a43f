package userdata

import (
	"errors"
	"regexp"
	"strings"
)

var (
	powerShellBlock = regexp.MustCompile(`(?s)<powershell>(.*?)</powershell>`)
	powerShellCall  = regexp.MustCompile(`(?m)^[ \t]*&`)
)

// Windows reads user data as EC2Launch does: it runs the first <powershell> block.
func Windows(data string) (*Settings, error) {
	block := powerShellBlock.FindStringSubmatch(data)
	if block == nil || !strings.Contains(block[1], "Start-EKSBootstrap.ps1") {
		return nil, errors.New("EC2Launch: Message: Windows is Ready to use")
	}
	var arguments map[string]string
	for _, call := range powerShellCall.FindAllStringIndex(block[1], -1) {
		if named := namedArguments(powerShellWords(block[1][call[1]:])); named["-eksclustername"] != "" {
			arguments = named
		}
	}
	if arguments == nil {
		return nil, errors.New("EC2Launch: Start-EKSBootstrap.ps1 : Cannot process command because of one or more missing mandatory parameters: EKSClusterName")
	}
	s := newSettings()
	s.ClusterName, s.Endpoint, s.CA = arguments["-eksclustername"], arguments["-apiserverendpoint"], arguments["-base64clusterca"]
	return s, s.applyFlags(shellWords(arguments["-kubeletextraargs"], nil))
}

func namedArguments(words []string) map[string]string {
	named := map[string]string{}
	for i := 0; i+1 < len(words); i++ {
		if strings.HasPrefix(words[i], "-") {
			named[strings.ToLower(words[i])] = words[i+1]
			i++
		}
	}
	return named
}

// powerShellWords splits the first command of a script. A doubled quote stands for itself, and a
// backtick escapes outside single quotes.
func powerShellWords(script string) []string {
	script = strings.ReplaceAll(script, "\r\n", "\n")
	var words wordList
	var quote byte
	for i := 0; i < len(script); i++ {
		switch c, last := script[i], i+1 == len(script); {
		case quote != 0 && c == quote && !last && script[i+1] == quote, c == '`' && quote != '\'' && !last:
			if i++; script[i] != '\n' {
				words.add(script[i : i+1])
			}
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			words.add(script[i : i+1])
		case c == '\'' || c == '"':
			quote = c
			words.add("")
		case c == ' ' || c == '\t':
			words.end()
		case c == '\n' || c == ';':
			return words.all()
		default:
			words.add(script[i : i+1])
		}
	}
	return words.all()
}
