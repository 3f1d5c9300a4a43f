package document

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseSimple parses the YAML that nearly all manifests keep to, many times faster than the library:
// ASCII block collections whose values each fit on a line. For anything else, errors included, it
// returns nil and the library decides. FuzzSimpleAgreesWithLibrary holds the two to the same tree.
func parseSimple(c chunk, a *arena) *yaml.Node {
	for i := range len(c.text) {
		if b := c.text[i]; b > '~' || b < ' ' && b != '\n' {
			return nil
		}
	}
	p := simpleParser{arena: a, rest: c.text, line: c.line - 1}
	if p.nextLine(); p.column < 0 {
		return nil
	}
	root := p.block(0)
	if p.column >= 0 {
		return nil
	}
	return root
}

// simpleParser reads a line at a time. Its methods return nil to give up.
type simpleParser struct {
	*arena
	// text is what is left of the current line, and rest the lines after it.
	text, rest string
	line       int
	// column is where the current line's next collection or entry starts, or -1 after the last line.
	column int
}

func (p *simpleParser) nextLine() {
	for p.rest != "" {
		p.text, p.rest, _ = strings.Cut(p.rest, "\n")
		p.line++
		if p.column = p.skip(0); !p.atLineEnd() {
			return
		}
	}
	p.text, p.column = "", -1
}

// skip passes n bytes and the spaces after them, and returns how many that was.
func (p *simpleParser) skip(n int) int {
	for n < len(p.text) && p.text[n] == ' ' {
		n++
	}
	p.text = p.text[n:]
	return n
}

func (p *simpleParser) atLineEnd() bool { return p.text == "" || p.text[0] == '#' }

// at reports whether the text starts with an indicator that a space or the line's end follows.
func (p *simpleParser) at(indicator byte) bool {
	return p.text != "" && p.text[0] == indicator && (len(p.text) == 1 || p.text[1] == ' ')
}

func (p *simpleParser) block(depth int) *yaml.Node {
	switch {
	case depth > MaxDepth:
		return nil
	case p.at('-'):
		return p.sequence(depth)
	}
	return p.mapping(depth)
}

func (p *simpleParser) sequence(depth int) *yaml.Node {
	n, mark, column := p.node(yaml.SequenceNode, p.line), len(p.pending), p.column
	for p.column == column && p.at('-') {
		p.column += p.skip(1)
		var item *yaml.Node
		if p.at('-') || p.atKey() {
			item = p.block(depth + 1)
		} else {
			item = p.lineValue(depth)
		}
		if item == nil || p.column > column {
			return nil
		}
		p.pending = append(p.pending, item)
	}
	return p.close(n, mark)
}

func (p *simpleParser) atKey() bool {
	text := p.text
	found := p.key(false) != nil
	p.text = text
	return found
}

func (p *simpleParser) mapping(depth int) *yaml.Node {
	n, mark, column := p.node(yaml.MappingNode, p.line), len(p.pending), p.column
	for p.column == column {
		key := p.key(false)
		if key == nil {
			return nil
		}
		var value *yaml.Node
		if !p.atLineEnd() {
			value = p.lineValue(depth)
		} else if p.nextLine(); p.column > column || p.column == column && p.at('-') {
			value = p.block(depth + 1)
		} else {
			value = p.scalar("", 0, key.Line)
		}
		if value == nil || p.column > column {
			return nil
		}
		p.pending = append(p.pending, key, value)
	}
	return p.close(n, mark)
}

// key reads a key and its colon.
func (p *simpleParser) key(inFlow bool) *yaml.Node {
	const longestKey = 1000 // YAML allows 1024 bytes before the colon
	before := len(p.text)
	key := p.word(inFlow)
	if key == nil || !p.at(':') || before-len(p.text) > longestKey {
		return nil
	}
	p.skip(1)
	return key
}

// lineValue reads a value that ends its line.
func (p *simpleParser) lineValue(depth int) *yaml.Node {
	value := p.value(false, depth)
	if p.skip(0); value == nil || !p.atLineEnd() {
		return nil
	}
	p.nextLine()
	return value
}

func (p *simpleParser) value(inFlow bool, depth int) *yaml.Node {
	switch {
	case p.text == "" || depth > MaxDepth:
		return nil
	case p.text[0] == '[':
		return p.flow(yaml.SequenceNode, "]", depth)
	case p.text[0] == '{':
		return p.flow(yaml.MappingNode, "}", depth)
	}
	return p.word(inFlow)
}

func (p *simpleParser) flow(kind yaml.Kind, closer string, depth int) *yaml.Node {
	n, mark := p.node(kind, p.line), len(p.pending)
	n.Style = yaml.FlowStyle
	for p.skip(1); !strings.HasPrefix(p.text, closer); {
		if kind == yaml.MappingNode {
			key := p.key(true)
			if key == nil {
				return nil
			}
			p.pending = append(p.pending, key)
		}
		value := p.value(true, depth+1)
		if p.skip(0); value == nil {
			return nil
		}
		p.pending = append(p.pending, value)
		if strings.HasPrefix(p.text, ",") {
			p.skip(1)
		} else if !strings.HasPrefix(p.text, closer) {
			return nil
		}
	}
	p.text = p.text[1:]
	return p.close(n, mark)
}

// word reads a scalar: plain, or quoted without escapes.
func (p *simpleParser) word(inFlow bool) *yaml.Node {
	switch {
	case p.text == "":
		return nil
	case p.text[0] == '"':
		return p.quoted(yaml.DoubleQuotedStyle)
	case p.text[0] == '\'':
		return p.quoted(yaml.SingleQuotedStyle)
	case !startsPlain(p.text):
		return nil
	}
	end := plainEnd(p.text, inFlow)
	value := strings.TrimRight(p.text[:end], " ")
	p.text = p.text[end:]
	return p.scalar(value, 0, p.line)
}

func (p *simpleParser) quoted(style yaml.Style) *yaml.Node {
	value, rest, closed := strings.Cut(p.text[1:], p.text[:1])
	if !closed || style == yaml.DoubleQuotedStyle && strings.Contains(value, `\`) {
		return nil
	}
	// A doubled single quote leaves a quote in rest, which no caller accepts.
	p.text = rest
	return p.scalar(value, style, p.line)
}

func startsPlain(s string) bool {
	if isMarker(s) {
		return false
	}
	s = strings.TrimPrefix(strings.TrimPrefix(s, "-"), "-")
	if s == "" {
		return false
	}
	b := s[0]
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || strings.IndexByte("/._$~", b) >= 0
}

func plainEnd(s string, inFlow bool) int {
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case ':':
			if inFlow || i+1 == len(s) || s[i+1] == ' ' {
				return i
			}
		case '#':
			if s[i-1] == ' ' {
				return i
			}
		case ',', '[', ']', '{', '}', '?':
			if inFlow {
				return i
			}
		}
	}
	return len(s)
}
