// Package row is the format of the embedded table, which the generator writes
// and the catalogue reads. Each line is a type's name, a tab and a [Row] as
// JSON, and the lines are sorted.
package row

// Row is one resource type.
//
// A shape is written as s, i, n, b (the scalars), j (JSON), t (a tag), [X (a
// list of X), {X (a map of X), #Name; (a definition) or (XY…) (a union). A
// property is its shape, after any of the flags below.
type Row struct {
	Properties       map[string]string            `json:"p,omitempty"`
	Attributes       map[string]string            `json:"a,omitempty"`
	Definitions      map[string]map[string]string `json:"d,omitempty"`
	Primary          []string                     `json:"id,omitempty"`
	Ref              []string                     `json:"ref,omitempty"`
	TagProperty      string                       `json:"tag,omitempty"`
	TagVariant       string                       `json:"tv,omitempty"`
	Stateful         bool                         `json:"st,omitempty"`
	Scrutiny         string                       `json:"sc,omitempty"`
	PropertyScrutiny map[string]string            `json:"psc,omitempty"`
	Replacement      [][]string                   `json:"rep,omitempty"`
}

// The flags of a property.
const (
	Required      = "!"
	Replaces      = "^"
	MaybeReplaces = "?"
)
