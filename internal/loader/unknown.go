package loader

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unfold/unfold/internal/nodes"
	"github.com/unfold/unfold/synthesis/macro"
	"github.com/unfold/unfold/template"
)

// expandAround expands, for a plan, a nested stack whose parent has yet to supply some parameters. Each
// gets a stand-in value, which becomes a Ref again wherever a macro has copied it. The deploy
// expands the stack again once the values are known. If the result could depend on them in any
// other way, the stack is [Deferred].
func (l *Loader) expandAround(ctx context.Context, request macro.Request, declared *template.Template) (*template.Node, error) {
	deferred := Deferred("its macros need the value of " + strings.Join(request.Unknown, ", "))
	// A custom macro is the user's own code, and must not be called with values that are not real.
	if len(CustomMacros(request.Root)) > 0 {
		return nil, deferred
	}
	original := request.Root
	request.Root = original.Clone()
	request.Parameters = maps.Clone(request.Parameters)
	standIns := map[string]string{}
	for _, name := range request.Unknown {
		p := declared.Parameter(name)
		if p == nil || steersExpansion(original, name) {
			return nil, deferred
		}
		kind := "String"
		if p.IsList() {
			kind = "CommaDelimitedList"
		}
		// The stand-in would break the parameter's constraints.
		request.Root.Get("Parameters").Set(name, template.FromValue(map[string]any{"Type": kind}))
		request.Parameters[name] = fmt.Sprintf("unknown%x", sha256.Sum224([]byte(name)))[:24]
		standIns[name] = request.Parameters[name]
	}
	request.Unknown = nil
	request.Root.Delete("Rules")
	expanded, err := l.opts.Outside.Expand(ctx, request)
	if err != nil { // The fault may be the stand-in's. A real one is met when the stack's turn comes.
		return nil, deferred
	}

	expanded = expanded.Clone()
	for name, standIn := range standIns {
		if !restoreRef(expanded, standIn, declared.Parameter(name)) {
			return nil, deferred
		}
		expanded.Get("Parameters").Set(name, original.Get("Parameters", name))
	}
	return expanded, nil
}

// steersExpansion reports whether a condition, a loop, a look-up in a map or a snippet's location refers to a parameter.
func steersExpansion(root *template.Node, parameter string) bool {
	steers := RefersTo(root.Get("Conditions"), parameter)
	root.Walk(func(n *template.Node) bool {
		for _, field := range n.Members() {
			switch {
			case strings.HasPrefix(field.Key, "Fn::ForEach::") && len(field.Value.Items) > 1:
				steers = steers || RefersTo(field.Value.Items[1], parameter)
			case slices.Contains([]string{"Fn::Transform", "Fn::Length", "Fn::FindInMap"}, field.Key):
				steers = steers || RefersTo(field.Value, parameter)
			}
		}
		return !steers
	})
	return steers
}

// RefersTo reports whether a part of a template takes the Ref of a parameter or a resource, plainly or in an Fn::Sub.
func RefersTo(root *template.Node, name string) bool {
	return nodes.Any(root, func(n *template.Node) bool {
		function, argument := n.Call()
		return (function == "Ref" && argument.Text == name) || nodes.HasVariable(n.Text, name)
	})
}

// restoreRef writes a Ref to the parameter over its stand-in, and reports whether no trace of that is left.
func restoreRef(root *template.Node, standIn string, p *template.Parameter) bool {
	ref := func() *template.Node { return template.NewCall("Ref", template.NewString(p.Name)) }
	root.Walk(func(n *template.Node) bool {
		function, argument := n.Call()
		if function == "Fn::Sub" {
			if len(argument.Items) > 0 {
				argument = argument.Items[0]
			}
			argument.Text = strings.ReplaceAll(argument.Text, standIn, "${"+p.Name+"}")
		}
		switch {
		case p.IsList() && len(n.Items) == 1 && n.Items[0].Text == standIn:
			*n = *ref().At(n.Pos)
		case !p.IsList() && strings.Contains(n.Text, standIn):
			escaped := strings.ReplaceAll(n.Text, "${", "${!")
			*n = *template.NewCall("Fn::Sub", template.NewString(strings.ReplaceAll(escaped, standIn, "${"+p.Name+"}"))).At(n.Pos)
		}
		return true
	})
	return !strings.Contains(string(root.CompactJSON()), standIn)
}
