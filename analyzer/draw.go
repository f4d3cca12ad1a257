package analyzer

import (
	"fmt"
	"strings"
	"unicode"
)

// Mermaid returns the graph as a flowchart, with an arrow from each resource to what it needs.
func (g *Graph) Mermaid() string {
	var out strings.Builder
	out.WriteString("flowchart LR\n")
	// Nodes are numbered, since a logical ID such as "end" is a keyword.
	number := make(map[string]int, len(g.order))
	for i, id := range g.order {
		number[id] = i
		fmt.Fprintf(&out, "  n%d[\"%s<br/>%s\"]\n", i, mermaidText(id), mermaidText(g.types[id]))
	}
	for i, id := range g.order {
		for _, need := range g.dependencies[id] {
			fmt.Fprintf(&out, "  n%d --> n%d\n", i, number[need])
		}
	}
	return out.String()
}

func mermaidText(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == ':' {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}

// DOT returns the graph for Graphviz, with an arrow from each resource to what it needs.
func (g *Graph) DOT() string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", "").Replace
	var out strings.Builder
	out.WriteString("digraph {\n  rankdir=LR;\n  node [shape=box];\n")
	for _, id := range g.order {
		fmt.Fprintf(&out, "  \"%s\" [label=\"%[1]s\\n%s\"];\n", escape(id), escape(g.types[id]))
	}
	for _, id := range g.order {
		for _, need := range g.dependencies[id] {
			fmt.Fprintf(&out, "  \"%s\" -> \"%s\";\n", escape(id), escape(need))
		}
	}
	out.WriteString("}\n")
	return out.String()
}
