package reuse

import (
	"errors"
	"slices"

	"github.com/unfold/unfold/template"
)

// edit says what has become of the hashes of an earlier template.
type edit struct {
	// successors lists the hashes that stand where each earlier one stood. There are several
	// if resources shared an asset, and no longer do.
	successors map[string][]string
	// code holds, by logical ID, the change to a resource's own code, for the hashes that have several successors.
	code map[string]change
}

type change struct{ from, to string }

var errParted = errors.New("an asset that was shared no longer is, and its hash is more than a resource's own code")

// newEdit compares two templates of one shape.
func newEdit(earlier, current *template.Node) (*edit, error) {
	e := &edit{successors: map[string][]string{}, code: map[string]change{}}
	before := hashesIn(earlier)
	for i, hash := range hashesIn(current) {
		if !slices.Contains(e.successors[before[i]], hash) {
			e.successors[before[i]] = append(e.successors[before[i]], hash)
		}
	}
	unexplained := 0
	for _, hash := range before {
		if e.parted(hash) {
			unexplained++
		}
	}
	if unexplained == 0 {
		return e, nil
	}
	currentResources := current.Get("Resources").Members()
	for i, r := range earlier.Get("Resources").Members() {
		from := hashesIn(codeOf(r.Value))
		to := hashesIn(codeOf(currentResources[i].Value))
		if len(from) == 0 || !e.parted(from[0]) {
			continue
		}
		if len(slices.Compact(slices.Clone(from))) > 1 || len(slices.Compact(to)) > 1 {
			return nil, errParted
		}
		e.code[r.Key] = change{from[0], to[0]}
		unexplained -= len(from)
	}
	if unexplained > 0 {
		return nil, errParted
	}
	return e, nil
}

// codeOf returns the parts of a resource that name its code. No transform copies them to another resource.
func codeOf(resource *template.Node) *template.Node {
	parts := template.NewList(resource.Get("Metadata"))
	for _, name := range []string{"CodeUri", "ContentUri", "ImageUri", "Code", "Content"} {
		parts.Items = append(parts.Items, resource.Get("Properties", name))
	}
	return parts
}

func (e *edit) parted(hash string) bool { return len(e.successors[hash]) > 1 }

// changes reports whether an earlier hash has given way to another anywhere.
func (e *edit) changes(hash string) bool {
	successors := e.successors[hash]
	return len(successors) > 1 || (len(successors) == 1 && successors[0] != hash)
}

// touches reports whether a part of the earlier template, or of its expansion, holds a hash that changes.
func (e *edit) touches(n *template.Node) bool { return slices.ContainsFunc(hashesIn(n), e.changes) }

// apply returns a copy of an earlier template, or of its expansion, with the current hashes.
// sourceOf gives the logical ID in the template of a resource of root.
func (e *edit) apply(root *template.Node, sourceOf func(id string) string) (*template.Node, error) {
	var err error
	replace := func(n *template.Node, own change) {
		mapHashes(n, func(hash string) string {
			switch {
			case hash == own.from:
				return own.to
			case e.parted(hash):
				err = errParted
			case e.changes(hash):
				return e.successors[hash][0]
			}
			return hash
		})
	}
	root = root.Clone()
	for _, section := range root.Fields {
		if section.Key != "Resources" {
			replace(section.Value, change{})
			continue
		}
		for _, r := range section.Value.Fields {
			replace(r.Value, e.code[sourceOf(r.Key)])
		}
	}
	return root, err
}
