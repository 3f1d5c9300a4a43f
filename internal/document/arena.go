package document

import "go.yaml.in/yaml/v3"

// arena hands out the nodes of a tree from memory that the next tree can reuse.
type arena struct {
	nodes    []yaml.Node
	children []*yaml.Node
	// pending holds the children of the collections that are still open, innermost last.
	pending []*yaml.Node
}

func (a *arena) reset() {
	a.nodes, a.children, a.pending = a.nodes[:0], a.children[:0], a.pending[:0]
}

func (a *arena) node(kind yaml.Kind, line int) *yaml.Node {
	if len(a.nodes) == cap(a.nodes) {
		a.nodes = make([]yaml.Node, 0, min(2*cap(a.nodes)+64, 1<<14))
	}
	a.nodes = a.nodes[:len(a.nodes)+1]
	n := &a.nodes[len(a.nodes)-1]
	*n = yaml.Node{Kind: kind, Line: line}
	return n
}

func (a *arena) scalar(value string, style yaml.Style, line int) *yaml.Node {
	n := a.node(yaml.ScalarNode, line)
	n.Value, n.Style = value, style
	return n
}

// close gives a collection the children that became pending since mark.
func (a *arena) close(n *yaml.Node, mark int) *yaml.Node {
	start := len(a.children)
	a.children = append(a.children, a.pending[mark:]...)
	n.Content, a.pending = a.children[start:len(a.children):len(a.children)], a.pending[:mark]
	return n
}
