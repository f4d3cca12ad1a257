package template

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// concat joins texts, of which some may be descriptions of unknowns.
func (e *evaluator) concat(texts []string, separator string, known bool, pos Pos) any {
	size := 0
	for _, text := range texts {
		size += len(text) + len(separator)
	}
	if !e.afford(size, pos) {
		return Unknown{"${?}"}
	}
	if !known {
		return Unknown{strings.Join(texts, separator)}
	}
	return strings.Join(texts, separator)
}

func (e *evaluator) join(arg *Node, pos Pos) any {
	separator, known := e.text(arg.Items[0], joinUsage)
	switch list := e.eval(arg.Items[1]).(type) {
	case Unknown:
		return unknownCall("Join", strconv.Quote(separator), list)
	case []any:
		texts := make([]string, len(list))
		for i, item := range list {
			var ok bool
			texts[i], ok = e.asText(item, pos, joinUsage)
			known = known && ok
		}
		return e.concat(texts, separator, known, pos)
	}
	return e.fail(pos, joinUsage)
}

func (e *evaluator) split(arg *Node, pos Pos) any {
	separator, separatorKnown := e.text(arg.Items[0], splitUsage)
	text, known := e.text(arg.Items[1], splitUsage)
	switch {
	case separator == "":
		return e.fail(pos, splitUsage)
	case !known || !separatorKnown || !e.afford(16*strings.Count(text, separator), pos):
		return unknownCall("Split", strconv.Quote(separator), text)
	}
	pieces := strings.Split(text, separator)
	e.s.secrets.split(text, pieces, len(separator))
	return anyList(pieces)
}

func (e *evaluator) selectItem(arg *Node, pos Pos) any {
	text, known := e.text(arg.Items[0], selectUsage)
	v := e.eval(arg.Items[1])
	list, isList := v.([]any)
	_, waiting := v.(Unknown)
	index, err := strconv.Atoi(text)
	switch {
	case known && (err != nil || index < 0):
		return e.fail(pos, selectUsage+"; %s is not an index", e.show(text))
	case !isList && !waiting:
		return e.fail(pos, selectUsage)
	case !known || waiting:
		return unknownCall("Select", text, v)
	case index >= len(list):
		return e.fail(pos, selectUsage+"; index %s is out of range for a list of %d", e.show(text), len(list))
	}
	return list[index]
}

func (e *evaluator) findInMap(arg *Node, pos Pos) any {
	var keys [3]string
	var known [3]bool
	for i := range keys {
		keys[i], known[i] = e.text(arg.Items[i], findInMapUsage)
	}
	unknown := unknownCall("FindInMap", keys[0], keys[1], keys[2])
	fallback := func(reach Reach) any {
		if len(arg.Items) < 4 {
			return nil
		}
		return within(e, reach, func() any { return e.eval(arg.Items[3].Get("DefaultValue")) })
	}
	rows, declared := e.s.t.mappings[keys[0]]
	row := rows[keys[1]]
	mapIsUnknown := !known[0] || (declared && rows == nil) || (!declared && e.s.t.Unexpanded)
	// someRowMayServe is for an unknown row. It is false if the look-up fails whichever row that is.
	someRowMayServe := func() bool { return !known[2] || len(arg.Items) == 4 || anyRowHas(rows, keys[2]) }
	var hint string
	switch {
	case row[keys[2]] != nil && known == [3]bool{true, true, true}:
		if v := row[keys[2]].Value(); e.affordCopy(v, pos) {
			return v
		}
		return unknown
	case mapIsUnknown, declared && !known[1] && someRowMayServe(), row != nil && !known[2]:
		fallback(Uncertain)
		return unknown
	case declared && len(arg.Items) == 4:
		return fallback(Live)
	case !declared && isScalar(arg.Items[0]):
		return e.undefined(pos, "Template error: Mapping named '"+keys[0]+"' is not present in the 'Mappings' section of template", keys[0], maps.Keys(e.s.t.mappings))
	case !declared:
		hint = e.hint(keys[0], maps.Keys(e.s.t.mappings))
	case row != nil:
		hint = e.hint(keys[2], maps.Keys(row))
	case known[1]:
		hint = e.hint(keys[1], maps.Keys(rows))
	}
	return e.fail(pos, "Template error: Unable to get mapping for %s::%s::%s%s", e.show(keys[0]), e.show(keys[1]), e.show(keys[2]), hint)
}

func anyRowHas(rows map[string]map[string]*Node, key string) bool {
	for _, row := range rows {
		if row[key] != nil {
			return true
		}
	}
	return false
}

func (e *evaluator) base64(arg *Node) any {
	text, known := e.text(arg, "Template error: Fn::Base64 requires a string or a function that returns a string")
	if !known || !e.afford(base64.StdEncoding.EncodedLen(len(text)), arg.Pos) {
		return unknownCall("Base64", text)
	}
	if e.inspect && e.reach != Dead && strings.Contains(text, dynamicStart) {
		e.diags.Warnf(arg.Pos, "a dynamic reference inside Fn::Base64 is encoded as it stands, not resolved")
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(text))
	e.s.secrets.derive(text, encoded)
	return encoded
}

func (e *evaluator) length(arg *Node) any {
	switch list := e.eval(arg).(type) {
	case Unknown:
		return unknownCall("Length", list)
	case []any:
		if slices.ContainsFunc(list, mayVanish) {
			return unknownCall("Length", list)
		}
		return json.Number(strconv.Itoa(len(list)))
	}
	return e.fail(arg.Pos, "Template error: Fn::Length requires a list or a function that returns a list")
}

// mayVanish reports whether v could turn out to be AWS::NoValue.
func mayVanish(v any) bool {
	u, ok := v.(Unknown)
	return ok && strings.Contains(u.Text, "AWS::NoValue")
}

func (e *evaluator) toJSON(arg *Node) any {
	v := e.eval(arg)
	if v == (noValue{}) {
		return v
	}
	tree := FromValue(v)
	e.restoreOrder(tree, arg)
	tree.Walk(func(n *Node) bool {
		for _, secret := range e.s.secrets.within(n.Text) {
			quoted := appendQuoted(nil, secret)
			e.s.secrets.add(string(quoted[1 : len(quoted)-1]))
		}
		return true
	})
	return e.concat([]string{string(tree.CompactJSON())}, "", !HasUnknown(v), arg.Pos)
}

// restoreOrder puts the keys of a result back in the order of the node that it came from.
func (e *evaluator) restoreOrder(result, from *Node) {
	from = e.s.Branch(from)
	items := slices.DeleteFunc(slices.Clone(from.Items), func(n *Node) bool {
		name, arg := e.s.Branch(n).Call()
		return name == "Ref" && arg.Text == "AWS::NoValue"
	})
	for i := range min(len(items), len(result.Items)) {
		e.restoreOrder(result.Items[i], items[i])
	}
	order := make(map[string]int, len(from.Fields))
	for i, f := range from.Fields {
		order[f.Key] = i
	}
	slices.SortStableFunc(result.Fields, func(a, b Field) int { return order[a.Key] - order[b.Key] })
	for _, f := range result.Fields {
		if i, ok := order[f.Key]; ok {
			e.restoreOrder(f.Value, from.Fields[i].Value)
		}
	}
}

// Branch follows n through every Fn::If whose condition is decided, and returns the node that is taken.
func (s *Scope) Branch(n *Node) *Node {
	for {
		name, arg := n.Call()
		if name != "Fn::If" || misuse(name, arg) != "" {
			return n
		}
		switch s.conditions[arg.Items[0].Text] {
		case isTrue:
			n = arg.Items[1]
		case isFalse:
			n = arg.Items[2]
		default:
			return n
		}
	}
}

// external evaluates the functions that read the account.
func (e *evaluator) external(name string, arg *Node, pos Pos) any {
	if e.section == "Conditions" || e.section == "Rules" {
		return e.fail(pos, "Template error: Cannot use %s in %s.", name, e.section)
	}
	usage := "Template error: " + name + " requires strings or functions that return strings"
	short := strings.TrimPrefix(name, "Fn::")
	switch name {
	case "Fn::GetAZs":
		region, known := e.text(arg, usage)
		if region == "" {
			region, known = e.asText(e.s.values["AWS::Region"], pos, usage)
		}
		if !known {
			return unknownCall(short, region)
		}
		return e.ask(pos, func(src Source) (any, error) { return src.AZs(region) })
	case "Fn::ImportValue":
		export, known := e.asText(e.withoutResources("the name given to Fn::ImportValue", arg), arg.Pos, usage)
		if !known {
			return unknownCall(short, export)
		}
		return e.ask(pos, func(src Source) (any, error) { return src.ImportValue(export) })
	}
	given := map[string]string{}
	allKnown := true
	for _, f := range arg.Fields {
		if v := e.eval(f.Value); v != (noValue{}) || f.Key == "StackName" || f.Key == "OutputName" {
			text, known := e.asText(v, f.Value.Pos, usage)
			given[f.Key] = text
			allKnown = allKnown && known
		}
	}
	ref := StackOutputRef{given["StackName"], given["OutputName"], given["Region"], given["RoleArn"]}
	if !allKnown {
		return unknownCall(short, ref.StackName, ref.OutputName)
	}
	return e.ask(pos, func(src Source) (any, error) { return src.StackOutput(ref) })
}
