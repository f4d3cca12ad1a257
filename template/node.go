package template

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Kind is the kind of a [Node].
type Kind uint8

// The kinds of node.
const (
	Null Kind = iota
	String
	Number
	Bool
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"null", "string", "number", "boolean", "list", "map"}[k]
}

// Node is a JSON or YAML value that keeps its order and its positions. Functions
// are always in their long form. A nil *Node is an absent value, and every
// method that only reads accepts one.
type Node struct {
	Kind     Kind
	spelling uint8 // of a Bool: an index into boolSpellings
	Pos      Pos
	// Text is a String's value, a Number as it was written, or "true" or "false".
	Text   string
	Items  []*Node // of a List
	Fields []Field // of a Map

	warnings *Diagnostics
}

// Warnings returns the faults that the parser read past, such as a duplicate key, in the
// files that n was made from. [Decode] reports them with its own.
func (n *Node) Warnings() Diagnostics {
	var all Diagnostics
	n.Walk(func(part *Node) bool {
		if part.warnings != nil {
			all = append(all, *part.warnings...)
		}
		return true
	})
	return all.Sorted()
}

// AddWarnings attaches warnings to n. Whatever builds a new tree from a parsed one uses it to
// pass the [Node.Warnings] on.
func (n *Node) AddWarnings(warnings Diagnostics) {
	if len(warnings) == 0 {
		return
	}
	if n.warnings != nil {
		warnings = slices.Concat(*n.warnings, warnings)
	}
	n.warnings = &warnings
}

// Field is a member of a map.
type Field struct {
	Key   string
	Pos   Pos // of the key
	Value *Node
}

// NewString returns a string node.
func NewString(text string) *Node { return &Node{Kind: String, Text: text} }

// NewList returns a list node.
func NewList(items ...*Node) *Node { return &Node{Kind: List, Items: items} }

// NewMap returns a map node.
func NewMap(fields ...Field) *Node { return &Node{Kind: Map, Fields: fields} }

// NewCall returns a call of a function, such as "Ref", at its argument's position.
func NewCall(name string, arg *Node) *Node {
	return &Node{Kind: Map, Pos: arg.Pos, Fields: []Field{{name, arg.Pos, arg}}}
}

// Is reports whether n is present and of the given kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// Scalar returns the text of a string, a number or a boolean.
func (n *Node) Scalar() (string, bool) {
	if n.Is(String) || n.Is(Number) || n.Is(Bool) {
		return n.Text, true
	}
	return "", false
}

// Spelling returns a scalar as it was written. It differs from Text for YAML's
// other booleans, such as Yes and off.
func (n *Node) Spelling() string {
	if n.Is(Bool) && n.spelling != 0 {
		return boolSpellings[n.spelling]
	}
	text, _ := n.Scalar()
	return text
}

// Call returns the name and argument of the function that n calls: n is a map
// whose only key is Ref or starts with Fn::. Otherwise name is empty.
func (n *Node) Call() (name string, arg *Node) {
	if n.Is(Map) && len(n.Fields) == 1 {
		if f := n.Fields[0]; f.Key == "Ref" || strings.HasPrefix(f.Key, "Fn::") {
			return f.Key, f.Value
		}
	}
	return "", nil
}

// Members returns the fields of a map, and nothing for any other node.
func (n *Node) Members() []Field {
	if n == nil {
		return nil
	}
	return n.Fields
}

// Get follows a path of keys, and returns nil if one is missing. Each step
// scans its map, so range over Members to visit a large one.
func (n *Node) Get(path ...string) *Node {
	for _, key := range path {
		i := n.index(key)
		if i < 0 {
			return nil
		}
		n = n.Fields[i].Value
	}
	return n
}

func (n *Node) index(key string) int {
	for i := range n.Members() {
		if n.Fields[i].Key == key {
			return i
		}
	}
	return -1
}

// Set replaces the value of a map's key in place, or adds the key at the end. A
// value with no position takes that of what it replaces, or of the map.
func (n *Node) Set(key string, value *Node) {
	i := n.index(key)
	if i < 0 {
		n.Fields = append(n.Fields, Field{key, n.Pos, value.At(n.Pos)})
		return
	}
	n.Fields[i].Value = value.At(n.Fields[i].Value.Pos)
}

// Delete removes a key from a map, and reports whether it was there.
func (n *Node) Delete(key string) bool {
	i := n.index(key)
	if i >= 0 {
		n.Fields = slices.Delete(n.Fields, i, i+1)
	}
	return i >= 0
}

// At gives pos to every part of n that has no position, and returns n.
func (n *Node) At(pos Pos) *Node {
	n.Walk(func(part *Node) bool {
		if part.Pos != (Pos{}) {
			return false
		}
		part.Pos = pos
		for i := range part.Fields {
			if part.Fields[i].Pos == (Pos{}) {
				part.Fields[i].Pos = pos
			}
		}
		return true
	})
	return n
}

// Walk calls visit for n and then, if visit returned true, for what n holds.
// visit may change the node that it is given.
func (n *Node) Walk(visit func(*Node) bool) {
	if n == nil || !visit(n) {
		return
	}
	for _, item := range n.Items {
		item.Walk(visit)
	}
	for i := range n.Fields {
		n.Fields[i].Value.Walk(visit)
	}
}

// Clone returns a deep copy.
func (n *Node) Clone() *Node {
	if n == nil {
		return nil
	}
	c := *n
	c.Items = slices.Clone(n.Items)
	c.Fields = slices.Clone(n.Fields)
	for i, item := range c.Items {
		c.Items[i] = item.Clone()
	}
	for i := range c.Fields {
		c.Fields[i].Value = c.Fields[i].Value.Clone()
	}
	return &c
}

// Value returns n as plain data, with functions left as maps and null as nil.
func (n *Node) Value() any {
	switch {
	case n.Is(String):
		return n.Text
	case n.Is(Number):
		return json.Number(n.Text)
	case n.Is(Bool):
		return n.Text == "true"
	case n.Is(List):
		list := make([]any, len(n.Items))
		for i, item := range n.Items {
			list[i] = item.Value()
		}
		return list
	case n.Is(Map):
		m := make(map[string]any, len(n.Fields))
		for _, f := range n.Fields {
			m[f.Key] = f.Value.Value()
		}
		return m
	}
	return nil
}

// FromValue turns plain data into a tree, with sorted keys and no positions. An
// [Unknown] becomes its description, and any other Go value what encoding/json
// makes of it; FromValue panics on one that has no JSON form.
func FromValue(v any) *Node {
	switch v := v.(type) {
	case nil:
		return &Node{}
	case *Node:
		return v.Clone()
	case string:
		return NewString(v)
	case Unknown:
		return NewString(v.Text)
	case bool:
		return &Node{Kind: Bool, Text: strconv.FormatBool(v)}
	case json.Number:
		if !isJSONNumber(string(v)) {
			return NewString(string(v))
		}
		return &Node{Kind: Number, Text: string(v)}
	case []any:
		n := NewList()
		for _, item := range v {
			n.Items = append(n.Items, FromValue(item))
		}
		return n
	case map[string]any:
		n := NewMap()
		for _, key := range slices.Sorted(maps.Keys(v)) {
			n.Fields = append(n.Fields, Field{Key: key, Value: FromValue(v[key])})
		}
		return n
	}
	data, err := json.Marshal(v)
	var n *Node
	if err == nil {
		n, err = parseJSON(origin{}, string(data))
	}
	if err != nil {
		panic(fmt.Sprintf("template.FromValue: %v", err))
	}
	return FromValue(n.Value())
}
