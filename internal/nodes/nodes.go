// Package nodes searches and rewrites parsed templates.
package nodes

import (
	"slices"
	"strings"

	"github.com/unfold/unfold/template"
)

// Any reports whether n, or any part of it, matches.
func Any(n *template.Node, match func(*template.Node) bool) bool {
	found := false
	n.Walk(func(part *template.Node) bool {
		found = found || match(part)
		return !found
	})
	return found
}

// HasVariable reports whether a text, if Fn::Sub were given it, would take the value of a name.
func HasVariable(text, name string) bool {
	return strings.Contains(text, name) && slices.Contains(template.ParseSub(text), template.SubPart{Text: name, Variable: true})
}

// MapStrings rewrites every string and key in n.
func MapStrings(n *template.Node, rewrite func(string) string) {
	n.Walk(func(part *template.Node) bool {
		if part.Is(template.String) {
			part.Text = rewrite(part.Text)
		}
		for i := range part.Fields {
			part.Fields[i].Key = rewrite(part.Fields[i].Key)
		}
		return true
	})
}
