package document

import (
	"iter"
	"strings"
)

// chunk is a part of a source, and the number of its first line.
type chunk struct {
	text string
	line int
}

// splitYAML cuts at the markers "---" and "...", which at the start of a line mean nothing else.
// A "---" stays in the chunk that it opens only if it shares its line or follows a directive.
func splitYAML(text string) iter.Seq[chunk] {
	return func(yield func(chunk) bool) {
		start, startLine, at, number, afterDirective := 0, 1, 0, 0, false
		for line := range strings.Lines(text) {
			lineStart := at
			at, number = at+len(line), number+1
			if line[0] == '%' && isBlank(text[start:lineStart]) {
				afterDirective = true
			}
			if !isMarker(line) {
				continue
			}
			if afterDirective {
				afterDirective = false
				continue
			}
			if !yield(chunk{text[start:lineStart], startLine}) {
				return
			}
			if start, startLine = at, number+1; !isBlank(line[3:]) {
				start, startLine = lineStart, number
			}
		}
		yield(chunk{text[start:], startLine})
	}
}

func isMarker(line string) bool {
	return (strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...")) &&
		(len(line) == 3 || line[3] == '\n' || line[3] == ' ' || line[3] == '\t')
}

// isBlank reports whether text holds only white space and comments.
func isBlank(text string) bool {
	for line := range strings.Lines(text) {
		if line = strings.TrimLeft(line, " \t\n"); line != "" && line[0] != '#' {
			return false
		}
	}
	return true
}

// splitItems cuts a document whose top-level key "items" holds a block sequence. It returns the
// document with blank lines for the items, and each item as a sequence of one. The cuts go by
// indentation alone, so one may fall inside a quoted string; that item then fails to parse.
func splitItems(c chunk) (head chunk, items []chunk) {
	start := len("items:\n")
	if !strings.HasPrefix(c.text, "items:\n") {
		at := strings.Index(c.text, "\nitems:\n")
		if at < 0 {
			return c, nil
		}
		start += at + 1
	}
	firstLine := c.line + strings.Count(c.text[:start], "\n")
	at, number, itemStart, dash := start, firstLine, start, ""
	for line := range strings.Lines(c.text[start:]) {
		content := strings.TrimLeft(line, " ")
		indent := line[:len(line)-len(content)]
		if strings.HasPrefix(content, "- ") && (items == nil || indent == dash) {
			dash, itemStart = indent, at
			items = append(items, chunk{line: number})
		} else if (items == nil || len(indent) <= len(dash)) && !isBlank(content) {
			break
		}
		at, number = at+len(line), number+1
		if items != nil {
			items[len(items)-1].text = c.text[itemStart:at]
		}
	}
	return chunk{c.text[:start] + strings.Repeat("\n", number-firstLine) + c.text[at:], c.line}, items
}
