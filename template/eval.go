package template

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/unfold/unfold/internal/suggest"
)

// noValue is AWS::NoValue. It never leaves the package.
type noValue struct{}

// evaluator is one pass over some nodes. A fault is recorded and evaluates to an
// unknown, so that the pass finds every fault but none of their consequences.
type evaluator struct {
	s       *Scope
	src     Source
	section string
	reach   Reach
	// static names the place being evaluated, if it may not depend on a resource.
	static string
	// inspect gathers references and enters dead branches.
	inspect    bool
	references []Reference
	// deciding holds the conditions being evaluated, outermost first.
	deciding []string
	account  func(AccountQuery) ([]string, error)
	// built counts the bytes that functions have made, since nesting can double them at each level.
	built int
	// copied counts the bytes that functions have read from parameters and mappings.
	copied int
	// explained is how many of diags an inner function has already claimed as its own.
	explained int

	diags     Diagnostics
	sourceErr error
}

func (e *evaluator) result() error {
	if e.sourceErr != nil {
		return e.sourceErr
	}
	return e.diags.Err()
}

// fail records a fault that matters only if this part takes effect.
func (e *evaluator) fail(pos Pos, format string, args ...any) Unknown {
	switch e.reach {
	case Live:
		e.diags.Errorf(pos, format, args...)
	case Uncertain:
		e.diags.Warnf(pos, format, args...)
	}
	return Unknown{"${?}"}
}

// undefined records a name that no parameter value could make right.
func (e *evaluator) undefined(pos Pos, message, name string, candidates iter.Seq[string]) Unknown {
	if e.s.t.Unexpanded {
		return UnknownRef(name)
	}
	if e.reach == Dead {
		e.diags.Warnf(pos, "%s", message+e.hint(name, candidates))
	} else {
		e.diags.Errorf(pos, "%s", message+e.hint(name, candidates))
	}
	return UnknownRef(name)
}

func (e *evaluator) hint(name string, candidates iter.Seq[string]) string {
	if e.s.hints.Add(1) > maxHints || e.s.HoldsSecret(name) {
		return ""
	}
	return suggest.Hint(name, candidates)
}

// show describes a value for a message.
func (e *evaluator) show(v any) string {
	if e.s.HoldsSecret(v) {
		return "****"
	}
	return describe(v)
}

func describe(v any) string {
	switch v := v.(type) {
	case Unknown:
		return v.Text
	case noValue:
		return "AWS::NoValue"
	case []any, map[string]any:
		return string(FromValue(v).CompactJSON())
	}
	text, _ := Text(v)
	return text
}

// unknownCall describes a function that waits for its arguments, as in ${Fn::Select(0, ${Id.List})}.
func unknownCall(name string, args ...any) Unknown {
	texts := make([]string, len(args))
	for i, arg := range args {
		// Cut short, or escaping would double the text at each level of nesting.
		if texts[i] = describe(arg); len(texts[i]) > 1<<16 {
			texts[i] = "…"
		}
	}
	return UnknownRef("Fn::" + name + "(" + strings.Join(texts, ", ") + ")")
}

func (e *evaluator) eval(n *Node) any {
	switch {
	case n == nil || n.Kind == Null:
		return noValue{}
	case n.Kind == List:
		list := make([]any, 0, len(n.Items))
		for _, item := range n.Items {
			if v := e.eval(item); v != (noValue{}) {
				list = append(list, v)
			}
		}
		return list
	case n.Kind != Map:
		return n.Value()
	}
	for _, f := range n.Fields {
		if f.Key == "Fn::Transform" || strings.HasPrefix(f.Key, "Fn::ForEach") {
			return UnknownRef(f.Key) // Decode has reported it, unless it was told to expect macros
		}
	}
	if name, arg := n.Call(); name != "" {
		if fault := e.s.budget.exceeded.Load(); fault != nil {
			e.diags = append(e.diags, *fault)
			e.explained = len(e.diags)
			return Unknown{"${?}"}
		}
		before := len(e.diags)
		v := e.call(name, arg, n.Fields[0].Pos)
		for i := max(before, e.explained); i < len(e.diags); i++ {
			e.diags[i].Message += e.s.KeptNote(n)
		}
		e.explained = len(e.diags)
		return v
	}
	m := make(map[string]any, len(n.Fields))
	for _, f := range n.Fields {
		if v := e.eval(f.Value); v != (noValue{}) {
			m[f.Key] = v
		}
	}
	return m
}

func (e *evaluator) call(name string, arg *Node, pos Pos) any {
	if problem := misuse(name, arg); problem != "" {
		// AWS::LanguageExtensions may yet mend the form of any function but its own.
		if e.s.t.Unexpanded && name != "Fn::Length" && name != "Fn::ToJsonString" {
			return UnknownRef(name)
		}
		return e.fail(pos, "%s", problem)
	}
	switch name {
	case "Ref":
		return e.ref(arg.Text, arg.Pos)
	case "Fn::GetAtt":
		id, attr := getAttParts(arg)
		text, known := e.text(attr, getAttUsage)
		if !known {
			e.resource(id.Text, "", id.Pos)
			return UnknownAttr(id.Text, text)
		}
		return e.getAtt(id.Text, text, id.Pos)
	case "Fn::If":
		return e.choose(arg.Items[0], arg.Items[1], arg.Items[2])
	case "Fn::Sub":
		return e.sub(arg)
	case "Fn::Join":
		return e.join(arg, pos)
	case "Fn::Split":
		return e.split(arg, pos)
	case "Fn::Select":
		return e.selectItem(arg, pos)
	case "Fn::FindInMap":
		return e.findInMap(arg, pos)
	case "Fn::Base64":
		return e.base64(arg)
	case "Fn::Cidr":
		return e.cidr(arg, pos)
	case "Fn::Length":
		return e.length(arg)
	case "Fn::ToJsonString":
		return e.toJSON(arg)
	case "Fn::GetAZs", "Fn::ImportValue", "Fn::GetStackOutput":
		return e.external(name, arg, pos)
	case "Fn::RefAll", "Fn::ValueOf", "Fn::ValueOfAll":
		return e.askAccount(name, arg, pos)
	}
	return e.logic(name, arg).value(name)
}

// text evaluates n to a string, or to the description of an unknown.
func (e *evaluator) text(n *Node, usage string) (text string, known bool) {
	if n.Is(Null) { // Decode has reported it
		return "${?}", false
	}
	return e.asText(e.eval(n), n.Pos, usage)
}

func (e *evaluator) asText(v any, pos Pos, usage string) (text string, known bool) {
	if text, ok := Text(v); ok {
		return text, true
	}
	u, ok := v.(Unknown)
	if !ok {
		u = e.fail(pos, "%s", usage)
	}
	return u.Text, false
}

// within evaluates something with a reach no greater than the given one.
func within[T any](e *evaluator, reach Reach, eval func() T) T {
	outer := e.reach
	e.reach = max(outer, reach)
	defer func() { e.reach = outer }()
	return eval()
}

// withoutResources evaluates a value that CloudFormation needs before it creates anything.
func (e *evaluator) withoutResources(place string, n *Node) any {
	outer := e.static
	e.static = place
	defer func() { e.static = outer }()
	return e.eval(n)
}

func (e *evaluator) ref(name string, pos Pos) any {
	if v, ok := e.s.values[name]; ok {
		if !e.affordCopy(v, pos) {
			return UnknownRef(name)
		}
		if list, isList := v.([]any); isList {
			return slices.Clone(list)
		}
		return v
	}
	if !e.resource(name, "", pos) {
		return UnknownRef(name)
	}
	return e.ask(pos, func(src Source) (any, error) { return src.Ref(name) })
}

func (e *evaluator) getAtt(id, attr string, pos Pos) any {
	if !e.resource(id, attr, pos) {
		return UnknownAttr(id, attr)
	}
	return e.ask(pos, func(src Source) (any, error) { return src.GetAtt(id, attr) })
}

// resource records a reference, and reports whether it may be followed.
func (e *evaluator) resource(id, attr string, pos Pos) bool {
	unresolved := func() string {
		return fmt.Sprintf(formatError+"Unresolved resource dependencies [%s] in the %s block of the template", id, e.section)
	}
	r := e.s.t.resources[id]
	switch {
	case r == nil && e.s.values[id] != nil:
		e.undefined(pos, unresolved()+": it is a parameter, not a resource", id, maps.Keys(e.s.t.resources))
	case r == nil:
		e.undefined(pos, unresolved(), id, func(yield func(string) bool) {
			for name := range e.s.t.resources {
				if !yield(name) {
					return
				}
			}
			maps.Keys(e.s.values)(yield)
		})
	case e.static != "":
		e.fail(pos, formatError+"Unresolved dependencies [%s]. Cannot reference resources in %s", id, e.static)
	case e.reach != Dead && e.s.Reach(r.Condition) == Dead:
		e.fail(pos, "%s: its condition %s is false", unresolved(), r.Condition)
	default:
		if e.inspect {
			e.references = append(e.references, Reference{id, attr, pos, e.reach})
		}
		return true
	}
	return false
}

// ask puts a question to the source, but not for a part that may never take effect.
func (e *evaluator) ask(pos Pos, question func(Source) (any, error)) any {
	src := e.src
	if e.reach != Live || e.sourceErr != nil {
		src = Offline
	}
	v, err := question(src)
	if err != nil {
		e.sourceErr = fmt.Errorf("%s: %w", pos, err)
		return Unknown{"${?}"}
	}
	switch v := v.(type) {
	case nil:
		return noValue{}
	case []string:
		return anyList(v)
	}
	return v
}
