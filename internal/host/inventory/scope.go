package inventory

import (
	"maps"
	"regexp"
	"strconv"
	"strings"
)

// scope reads the variables of one host, and remembers which were read.
type scope struct {
	*reader
	name string
	vars variables
	used map[string]bool
}

func (r *reader) scope(name string) *scope {
	vars := maps.Clone(r.byHost[name])
	maps.Copy(vars, r.config)
	vars["inventory_hostname"] = value{text: name, place: r.file.places[name]}
	return &scope{reader: r, name: name, vars: vars, used: map[string]bool{"inventory_hostname": true}}
}

// invalid reports a fault in a variable that is set.
func (s *scope) invalid(name, format string, args ...any) {
	s.fail(s.vars[name].place+": "+name, format, args...)
}

// text returns the first of these variables that is not empty.
func (s *scope) text(names ...string) string {
	first := ""
	for _, name := range names {
		s.used[name] = true
		if len(s.vars[name].items) > 0 {
			s.invalid(name, "expected one value")
		}
		if first == "" {
			first = s.expand(name, s.vars[name].text)
		}
	}
	return first
}

var reference = regexp.MustCompile(`\{\{\s*(\w+)\s*\}\}`)

// expand fills in {{ name }}, which is all of Jinja that is supported.
func (s *scope) expand(owner, text string) string {
	const maxReferences, maxLength = 100, 4096
	for range maxReferences {
		match := reference.FindStringSubmatch(text)
		if match == nil || len(text) > maxLength {
			break
		}
		v, defined := s.vars[match[1]]
		if !defined {
			s.invalid(owner, "%s is not defined", match[1])
			return ""
		}
		s.used[match[1]] = true
		text = strings.Replace(text, match[0], v.text, 1)
	}
	if strings.Contains(text, "{{") || strings.Contains(text, "{%") {
		s.invalid(owner, "of Jinja, only {{ name }} without a cycle is supported: write the value out")
		return ""
	}
	return strings.TrimSpace(text)
}

func (s *scope) list(name string) []string {
	s.used[name] = true
	if s.vars[name].text != "" {
		s.invalid(name, "expected a list, in config.yml")
	}
	var items []string
	for _, item := range s.vars[name].items {
		items = append(items, s.expand(name, item))
	}
	return items
}

func (s *scope) flag(name string) bool {
	text := s.text(name)
	switch strings.ToLower(text) {
	case "yes", "true", "on", "1":
		return true
	case "no", "false", "off", "0", "":
	default:
		s.invalid(name, "%q is neither yes nor no", text)
	}
	return false
}

// number returns zero for a variable that is not set.
func (s *scope) number(name string, least, most int32) int32 {
	text := s.text(name)
	n, err := strconv.ParseInt(text, 10, 32)
	if text != "" && (err != nil || int32(n) < least || int32(n) > most) {
		s.invalid(name, "%q is not a whole number from %d to %d", text, least, most)
	}
	return int32(n)
}
