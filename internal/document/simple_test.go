package document

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

var simpleDocuments = []string{
	"a: 1\nb:\n  c: x y # note\n  d:\n  - e\n  - f: 1\n    g: 'h'\n  - - i\n    - -1\nj:\n\nk: \"l: #m\"\n",
	"  - a: {b: c, d: [e, 'f', {}], }\n    url: http://x/y#z\n  - --flag=1\n  - ~\n",
}

// outline prints all of a tree that callers read.
func outline(n *yaml.Node) string {
	text := fmt.Sprintf("(%d %d %q line %d", n.Kind, n.Style, n.Value, n.Line)
	for _, child := range n.Content {
		text += outline(child)
	}
	return text + ")"
}

// agrees reports whether the simple parser takes a text, and fails if its tree is not the library's.
func agrees(t *testing.T, text string) bool {
	t.Helper()
	simple := parseSimple(chunk{text, 5}, &arena{})
	if simple == nil {
		return false
	}
	library, err := parseYAML(chunk{text, 5})
	if err != nil {
		t.Fatalf("%q: only the library refuses it: %v", text, err)
	}
	if outline(simple) != outline(library) {
		t.Fatalf("%q:\nsimple  %s\nlibrary %s", text, outline(simple), outline(library))
	}
	return true
}

func TestSimpleAgreesWithLibrary(t *testing.T) {
	for _, text := range simpleDocuments {
		if !agrees(t, text) {
			t.Errorf("%q was left to the library", text)
		}
	}
	pieces := strings.Split("a|b|1|a: |a: |b:|- |- |-| |  |\n|\n|\n  |\n    |:|#| #|'|\"|'a'|[|]|{|}|,|, |?|.|&|*|!|%|>|---|...|\\", "|")
	random, taken := rand.New(rand.NewPCG(1, 2)), 0
	for i := range 50_000 {
		text := ""
		if i%2 == 0 {
			text = simpleDocuments[random.IntN(len(simpleDocuments))]
		}
		for range 1 + random.IntN(8-6*(1-i%2)) {
			at := random.IntN(len(text) + 1)
			text = text[:at] + pieces[random.IntN(len(pieces))] + text[min(at+random.IntN(2), len(text)):]
		}
		if agrees(t, text) {
			taken++
		}
	}
	if taken < 2500 {
		t.Errorf("only %d texts were compared", taken)
	}
}

func FuzzSimpleAgreesWithLibrary(f *testing.F) {
	for _, text := range simpleDocuments {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { agrees(t, text) })
}
