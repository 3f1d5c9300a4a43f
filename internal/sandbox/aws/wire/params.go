// Package wire reads requests and writes replies in the four protocols of the simulated AWS services.
package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Params is a request's input as a tree, whichever protocol carried it. List members are the
// children "1", "2" and so on. A nil *Params stands for an absent value, and is safe to use.
type Params struct {
	value    string
	children map[string]*Params
}

// FromQuery reads the dotted names of the query protocols.
func FromQuery(values url.Values) *Params {
	root := &Params{}
	for name := range values {
		root.Set(strings.ReplaceAll(name, ".member.", "."), values.Get(name))
	}
	return root
}

// FromJSON reads a JSON body, which may be empty.
func FromJSON(body []byte) (*Params, error) {
	if len(body) == 0 {
		return &Params{}, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	var object map[string]any
	if err := decoder.Decode(&object); err != nil {
		return nil, err
	}
	return fromValue(object), nil
}

func fromValue(value any) *Params {
	p := &Params{}
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for name, child := range value {
			p.put(name, fromValue(child))
		}
	case []any:
		for i, child := range value {
			p.put(strconv.Itoa(i+1), fromValue(child))
		}
	default:
		p.value = fmt.Sprint(value)
	}
	return p
}

func (p *Params) put(name string, child *Params) {
	if p.children == nil {
		p.children = map[string]*Params{}
	}
	p.children[name] = child
}

// Set stores a value under a dotted path.
func (p *Params) Set(path, value string) {
	for name := range strings.SplitSeq(path, ".") {
		if p.children[name] == nil {
			p.put(name, &Params{})
		}
		p = p.children[name]
	}
	p.value = value
}

// Get returns the subtree at a dotted path, or nil.
func (p *Params) Get(path string) *Params {
	for name := range strings.SplitSeq(path, ".") {
		if p == nil {
			return nil
		}
		p = p.children[name]
	}
	return p
}

// Value returns the text of a leaf.
func (p *Params) Value() string {
	if p == nil {
		return ""
	}
	return p.value
}

// Text returns the text at path, or "".
func (p *Params) Text(path string) string { return p.Get(path).Value() }

// Bool reports whether the value at path is true.
func (p *Params) Bool(path string) bool { return strings.EqualFold(p.Text(path), "true") }

// Int returns the integer at path, or 0.
func (p *Params) Int(path string) int { return int(p.Float(path)) }

// Float returns the number at path, or 0.
func (p *Params) Float(path string) float64 {
	number, _ := strconv.ParseFloat(p.Text(path), 64)
	return number
}

// List returns the members of the list at path, in order.
func (p *Params) List(path string) []*Params { return p.Get(path).Members() }

// Members returns the members of a list, in order.
func (p *Params) Members() []*Params {
	var members []*Params
	for i := 1; p != nil && p.children[strconv.Itoa(i)] != nil; i++ {
		members = append(members, p.children[strconv.Itoa(i)])
	}
	return members
}

// Texts returns the list of strings at path.
func (p *Params) Texts(path string) []string {
	var texts []string
	for _, member := range p.List(path) {
		texts = append(texts, member.value)
	}
	return texts
}

// Map returns the JSON object of strings at path.
func (p *Params) Map(path string) map[string]string {
	texts := map[string]string{}
	for name, child := range p.Get(path).Fields() {
		texts[name] = child.value
	}
	return texts
}

// Fields returns the children by name. The caller must not change the map.
func (p *Params) Fields() map[string]*Params {
	if p == nil {
		return nil
	}
	return p.children
}

// Over returns a tree with p's top-level fields, and those of base that p lacks.
func (p *Params) Over(base *Params) *Params {
	merged := &Params{children: map[string]*Params{}}
	maps.Copy(merged.children, base.Fields())
	maps.Copy(merged.children, p.Fields())
	return merged
}

// Canonical returns a text that is equal for equal trees.
func (p *Params) Canonical() string {
	var text strings.Builder
	p.writeCanonical(&text)
	return text.String()
}

func (p *Params) writeCanonical(text *strings.Builder) {
	text.WriteString(strconv.Quote(p.value))
	for _, name := range slices.Sorted(maps.Keys(p.children)) {
		text.WriteString("(" + name)
		p.children[name].writeCanonical(text)
		text.WriteString(")")
	}
}
