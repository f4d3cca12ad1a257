package synthesis

import (
	"slices"
	"strconv"
	"strings"

	"github.com/unfold/unfold/template"
)

// maxUnrolled bounds the copies that nested loops can make.
const maxUnrolled = 1000

func isLoop(f template.Field) bool {
	return strings.HasPrefix(f.Key, "Fn::ForEach::") && len(f.Value.Items) == 3
}

// unroll splits each Fn::ForEach whose variable is part of a local path into loops of one item, and
// writes the item into their paths. Each can then be packaged like any other.
func (g *packaging) unroll(section *template.Node) {
	copies := 0
	var visit func(section *template.Node)
	visit = func(section *template.Node) {
		for i := 0; i < len(section.Members()) && !g.faults.HasErrors(); i++ {
			loop := section.Fields[i]
			if !isLoop(loop) {
				continue
			}
			variable, items, body := loop.Value.Items[0].Text, loop.Value.Items[1], loop.Value.Items[2]
			varying := varyingSlots(body, variable)
			switch {
			case len(varying) == 0:
				visit(body)
			case !items.Is(template.List) || slices.ContainsFunc(items.Items, func(n *template.Node) bool { _, ok := n.Scalar(); return !ok }):
				g.faults.Errorf(varying[0].node.Pos, "%s is a local path that depends on %s, so the items of %s must be written out in the template", varying[0].property, variable, loop.Key)
			case copies+len(items.Items) > maxUnrolled:
				g.faults.Errorf(loop.Pos, "loops name more than %d local paths", maxUnrolled)
			default:
				parts := make([]template.Field, len(items.Items))
				for j, item := range items.Items {
					copies++
					parts[j] = oneItem(loop, item, "Part"+strconv.Itoa(copies))
				}
				section.Fields = slices.Replace(section.Fields, i, i+1, parts...)
				i-- // The parts may hold loops of their own.
			}
		}
	}
	visit(section)
}

func oneItem(loop template.Field, item *template.Node, suffix string) template.Field {
	loop.Key, loop.Value = loop.Key+suffix, loop.Value.Clone()
	loop.Value.Items[1].Items = []*template.Node{item.Clone()}
	variable := loop.Value.Items[0].Text
	for _, s := range varyingSlots(loop.Value.Items[2], variable) {
		text := strings.NewReplacer("${"+variable+"}", item.Text, "&{"+variable+"}", notInStackName.ReplaceAllString(item.Text, "")).Replace(pathPattern(s.node, variable))
		*s.node = *template.NewString(text).At(s.node.Pos)
	}
	return loop
}

// varyingSlots returns the local paths in a loop's body that use its variable.
func varyingSlots(body *template.Node, variable string) []slot {
	return slices.DeleteFunc(append(resourceSlots(body), includeSlots(body)...), func(s slot) bool {
		pattern := pathPattern(s.node, variable)
		return !isLocal(pattern) || !strings.Contains(pattern, "${"+variable+"}") && !strings.Contains(pattern, "&{"+variable+"}")
	})
}

// pathPattern reads a string, an Fn::Sub of one, or a Ref of the variable, as the text of an Fn::Sub.
func pathPattern(n *template.Node, variable string) string {
	switch fn, arg := n.Call(); {
	case fn == "Ref" && arg.Text == variable:
		return "${" + variable + "}"
	case fn == "Fn::Sub":
		return arg.Text
	}
	return n.Text
}
