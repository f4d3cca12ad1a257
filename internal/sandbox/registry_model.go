package sandbox

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// check holds a model to its schema's structure, and if strict to its scalar types, which
// CloudFormation coerces and Cloud Control does not. Patterns, ranges and enumerations go unchecked.
func (s schema) check(node doc, value any, at string, strict bool) error {
	node = s.resolve(node)
	kinds := node.strs("type")
	kind := kindOf(value)
	if node.str("type") != "" {
		kinds = []string{node.str("type")}
	}
	_, isList := value.([]any)
	if (strict || isList || asDoc(value) != nil) && len(kinds) > 0 && !slices.Contains(kinds, kind) && (kind != "integer" || !slices.Contains(kinds, "number")) {
		return fmt.Errorf("%s: expected type: %s, found: %s", at, strings.Join(kinds, " or "), kind)
	}
	if options := slices.Concat(node.docs("anyOf"), node.docs("oneOf")); len(options) > 0 &&
		!slices.ContainsFunc(options, func(option doc) bool { return s.check(option, value, at, strict) == nil }) {
		return fmt.Errorf("%s: no subschema matched", at)
	}
	list, _ := value.([]any)
	for i, member := range list {
		if err := s.check(node.doc("items"), member, fmt.Sprint(at, "/", i), strict); err != nil {
			return err
		}
	}
	object := asDoc(value)
	for _, name := range node.strs("required") {
		if object != nil && !object.has(name) {
			return fmt.Errorf("%s: required key [%s] not found", at, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		member := node.doc("properties").doc(name)
		if member == nil && node["additionalProperties"] == false && !node.has("patternProperties") {
			return fmt.Errorf("%s: extraneous key [%s] is not permitted", at, name)
		} else if member == nil {
			member = node.doc("additionalProperties")
		}
		if err := s.check(member, object[name], at+"/"+name, strict); err != nil {
			return err
		}
	}
	return nil
}

func kindOf(value any) string {
	switch value := value.(type) {
	case string:
		return "string"
	case bool:
		return "boolean"
	case json.Number:
		if _, err := value.Int64(); err == nil {
			return "integer"
		}
		return "number"
	case []any:
		return "array"
	case nil:
		return "null"
	}
	return "object"
}

// valueAt returns what a value holds at a path, or nil. Below a "*" it gives a list.
func valueAt(value any, path []string) any {
	for i, name := range path {
		if name != "*" {
			value = asDoc(value)[name]
			continue
		}
		var found []any
		for _, member := range membersOf(value) {
			if v := valueAt(member, path[i+1:]); v != nil {
				found = append(found, v)
			}
		}
		if found == nil {
			return nil
		}
		return found
	}
	return value
}

func membersOf(value any) []any {
	list, _ := value.([]any)
	for _, key := range slices.Sorted(maps.Keys(asDoc(value))) {
		list = append(list, asDoc(value)[key])
	}
	return list
}

// setAt makes the objects on the way that are missing.
func setAt(model doc, path []string, value any) {
	for _, name := range path[:len(path)-1] {
		if model.doc(name) == nil {
			model[name] = doc{}
		}
		model = model.doc(name)
	}
	model[path[len(path)-1]] = value
}

func removeAt(value any, path []string) {
	switch {
	case len(path) == 1:
		delete(asDoc(value), path[0])
	case path[0] == "*":
		for _, member := range membersOf(value) {
			removeAt(member, path[1:])
		}
	default:
		removeAt(asDoc(value)[path[0]], path[1:])
	}
}

func (d doc) clone() doc { return parse(string(encode(d.with(nil)))) }

// visible is a model as a read gives it.
func (s schema) visible(model doc) doc {
	model = model.clone()
	for _, path := range s.paths("writeOnlyProperties") {
		removeAt(model, path)
	}
	return model
}

// changedIn returns a path of the schema's list at which two models differ, or nil.
func (s schema) changedIn(list string, a, b doc) []string {
	for _, path := range s.paths(list) {
		if string(encode(valueAt(a, path))) != string(encode(valueAt(b, path))) {
			return path
		}
	}
	return nil
}

// covers reports whether a path is in the schema's list, or lies below one that is.
func (s schema) covers(list string, path []string) bool {
	return slices.ContainsFunc(s.paths(list), func(prefix []string) bool {
		return len(prefix) <= len(path) && slices.EqualFunc(prefix, path[:len(prefix)], func(a, b string) bool { return a == b || a == "*" })
	})
}

// identifier joins the parts of the primary identifier.
func (s schema) identifier(model doc) string {
	var parts []string
	for _, path := range s.paths("primaryIdentifier") {
		parts = append(parts, fmt.Sprint(valueAt(model, path)))
	}
	return strings.Join(parts, "|")
}
