package document

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"
)

// splitJSON returns the values of a text that is a series of JSON objects or arrays, and otherwise nil.
func splitJSON(text string) []chunk {
	var values []chunk
	s := jsonScanner{text: text, line: 1}
	for s.skipSpace(); s.text != ""; s.skipSpace() {
		if s.text[0] != '{' && s.text[0] != '[' {
			return nil
		}
		value := s.cut()
		if !json.Valid([]byte(value.text)) {
			return nil
		}
		values = append(values, value)
	}
	return values
}

// splitJSONItems is splitItems for valid JSON, but each item stands bare.
func splitJSONItems(c chunk) (head chunk, items []chunk) {
	s := jsonScanner{text: c.text[1:], line: c.line}
	for c.text[0] == '{' && s.more() {
		key := s.cut()
		if s.more(); key.text != `"items"` || s.text[0] != '[' {
			s.cut()
			continue
		}
		s.text = s.text[1:]
		before, firstLine := c.text[:len(c.text)-len(s.text)], s.line
		for s.more() {
			items = append(items, s.cut())
		}
		return chunk{before + strings.Repeat("\n", s.line-firstLine) + s.text, c.line}, items
	}
	return c, nil
}

// parseJSON builds the tree of a valid JSON value. Package json gives no positions, and the YAML
// library is slower and refuses some JSON strings.
func parseJSON(c chunk, a *arena) *yaml.Node {
	s := jsonScanner(c)
	return s.tree(a)
}

// jsonScanner holds what is left to read.
type jsonScanner chunk

func (s *jsonScanner) skipSpace() {
	i := 0
	for ; i < len(s.text) && (s.text[i] == ' ' || s.text[i] == '\n' || s.text[i] == '\t'); i++ {
		if s.text[i] == '\n' {
			s.line++
		}
	}
	s.text = s.text[i:]
}

// more moves to the next key or value of a valid collection, or stops at its end and reports false.
func (s *jsonScanner) more() bool {
	if s.skipSpace(); s.text[0] == ',' || s.text[0] == ':' {
		s.text = s.text[1:]
		s.skipSpace()
	}
	return s.text[0] != '}' && s.text[0] != ']'
}

// cut passes over one value.
func (s *jsonScanner) cut() chunk {
	end := jsonValueEnd(s.text)
	value := chunk{s.text[:end], s.line}
	s.text, s.line = s.text[end:], s.line+strings.Count(value.text, "\n")
	return value
}

func jsonValueEnd(text string) int {
	if b := text[0]; b != '{' && b != '[' && b != '"' {
		if end := strings.IndexAny(text, ",]} \t\n"); end >= 0 {
			return end
		}
		return len(text)
	}
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\\':
			i++
		case b == '"':
			inString = !inString
		case inString:
		case b == '{' || b == '[':
			depth++
		case b == '}' || b == ']':
			depth--
		}
		if depth == 0 && !inString {
			return i + 1
		}
	}
	return len(text)
}

func (s *jsonScanner) tree(a *arena) *yaml.Node {
	kind := yaml.MappingNode
	switch s.text[0] {
	case '{':
	case '[':
		kind = yaml.SequenceNode
	case '"':
		return a.scalar(unquoteJSON(s.cut().text), yaml.DoubleQuotedStyle, s.line)
	default:
		return a.scalar(s.cut().text, 0, s.line)
	}
	n, mark := a.node(kind, s.line), len(a.pending)
	for s.text = s.text[1:]; s.more(); {
		child := s.tree(a)
		a.pending = append(a.pending, child)
	}
	s.text = s.text[1:]
	return a.close(n, mark)
}

func unquoteJSON(quoted string) string {
	text := quoted[1 : len(quoted)-1]
	if !strings.Contains(text, `\`) {
		return text
	}
	var unescaped string
	_ = json.Unmarshal([]byte(quoted), &unescaped) // splitJSON has checked the syntax
	return unescaped
}
