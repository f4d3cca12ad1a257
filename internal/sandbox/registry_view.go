package sandbox

import (
	"encoding/json"
	"strings"

	"github.com/unfold/unfold/template"
)

// modelView shows a record that its own service keeps as Cloud Control would read it, so that drift can be found in the sandbox.
type modelView struct {
	// read may leave the service's own members in, and spell names and scalars as the service does.
	read func(c *call, r *record) doc
	// omits lists the properties that read does not give.
	omits []string
}

// model returns what a view reads, in the shape of the type's schema.
func (v modelView) model(c *call, s schema, r *record) doc {
	if v.read == nil {
		return doc{}
	}
	return asDoc(s.conform(s.doc, v.read(c, r).clone())).without(v.omits...)
}

// conform gives a value the names and the kinds that a node of the schema has, and drops the members that it lacks.
func (s schema) conform(node doc, value any) any {
	node = s.resolve(node)
	text, isScalar := template.Text(value)
	switch kind := node.str("type"); {
	case value == nil:
		return nil
	case kind == "array":
		return s.conformList(node.doc("items"), value)
	case len(node.doc("properties")) > 0 && !isScalar:
		return s.conformObject(node.doc("properties"), asDoc(value))
	case kind == "boolean" && isScalar:
		return text == "true"
	case (kind == "integer" || kind == "number") && isScalar:
		return json.Number(text)
	}
	return value
}

// conformList takes any other value for a list of one, which is how XML shows that.
func (s schema) conformList(member doc, value any) []any {
	members, isList := value.([]any)
	if !isList {
		members = []any{value}
	}
	for i := range members {
		members[i] = s.conform(member, members[i])
	}
	return members
}

func (s schema) conformObject(properties, object doc) map[string]any {
	conformed := map[string]any{}
	for name := range properties {
		for key, value := range object {
			if strings.EqualFold(key, name) && value != nil {
				conformed[name] = s.conform(properties.doc(name), value)
			}
		}
	}
	return conformed
}

// tagsOf returns nil for a record that has none.
func tagsOf(r *record) any {
	if len(r.Tags) == 0 {
		return nil
	}
	return tagList(r.Tags)
}

// attrsOf returns nil if there is no such record.
func (c *call) attrsOf(kind, name string) doc {
	if r := c.table(kind).get(name); r != nil {
		return r.Attrs
	}
	return nil
}
