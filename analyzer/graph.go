package analyzer

import (
	"maps"
	"slices"
	"strings"

	"github.com/unfold/unfold/template"
)

// Graph is the dependency graph of a stack's live resources. It is read-only.
type Graph struct {
	order        []string
	types        map[string]string
	dependencies map[string][]string
	dependents   map[string][]string
}

// NewGraph finds the edges that Ref, Fn::GetAtt, Fn::Sub and DependsOn make once
// conditions are decided. Its error is a [template.Diagnostics]: a cycle, or a
// fault met while following references.
func NewGraph(scope *template.Scope) (*Graph, error) {
	references := map[string][]template.Reference{}
	var diags template.Diagnostics
	for _, r := range scope.Resources() {
		refs, faults := scope.Inspect(r)
		references[r.ID], diags = refs, append(diags, faults...)
	}
	g := buildGraph(scope, references, &diags)
	if err := diags.Err(); err != nil {
		return nil, err
	}
	return g, nil
}

func buildGraph(scope *template.Scope, references map[string][]template.Reference, diags *template.Diagnostics) *Graph {
	g := &Graph{types: map[string]string{}}
	for _, r := range scope.Resources() {
		g.types[r.ID] = r.Type
	}
	stuck := g.link(references, nil)
	if len(stuck) > 0 {
		// Edges under undecided conditions may exclude each other, so they prove no cycle.
		stuck = g.link(references, stuck)
	}
	g.reportCycles(stuck, references, diags)
	return g
}

// link sets the edges and the order, and returns the resources that a cycle
// keeps out of the order. Those in certainOnly get no uncertain edge.
func (g *Graph) link(references map[string][]template.Reference, certainOnly map[string]bool) map[string]bool {
	ids := slices.Sorted(maps.Keys(g.types))
	g.dependencies, g.dependents = make(map[string][]string, len(ids)), make(map[string][]string, len(ids))
	g.order = make([]string, 0, len(ids))
	waiting := make(map[string]int, len(ids))
	for _, id := range ids {
		var needs []string
		for _, ref := range references[id] {
			if ref.Reach == template.Live || ref.Reach == template.Uncertain && !certainOnly[id] {
				needs = append(needs, ref.ID)
			}
		}
		slices.Sort(needs)
		needs = slices.Compact(needs)
		g.dependencies[id], waiting[id] = needs, len(needs)
		for _, need := range needs {
			g.dependents[need] = append(g.dependents[need], id)
		}
		if len(needs) == 0 {
			g.order = append(g.order, id)
		}
	}
	for i := 0; i < len(g.order); i++ {
		for _, id := range g.dependents[g.order[i]] {
			if waiting[id]--; waiting[id] == 0 {
				g.order = append(g.order, id)
			}
		}
	}
	stuck := map[string]bool{}
	for id, count := range waiting {
		if count > 0 {
			stuck[id] = true
		}
	}
	return stuck
}

// reportCycles walks from each stuck resource to a stuck dependency, which it
// must have, until the walk meets itself or an earlier one.
func (g *Graph) reportCycles(stuck map[string]bool, references map[string][]template.Reference, diags *template.Diagnostics) {
	visited := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(stuck)) {
		var path []string
		for !visited[id] {
			visited[id], path = true, append(path, id)
			needs := g.dependencies[id]
			id = needs[slices.IndexFunc(needs, func(need string) bool { return stuck[need] })]
		}
		start := slices.Index(path, id)
		if start < 0 {
			continue
		}
		cycle := append(path[start:], id)
		refs := references[id]
		first := refs[slices.IndexFunc(refs, func(ref template.Reference) bool { return ref.ID == cycle[1] && ref.Reach == template.Live })]
		diags.Errorf(first.Pos, "Circular dependency between resources: %s", strings.Join(cycle, " -> "))
	}
}

// Order returns every logical ID after all that it depends on. It does not
// depend on the order of the file.
func (g *Graph) Order() []string { return slices.Clone(g.order) }

// Dependencies returns, sorted, the resources that id needs directly.
func (g *Graph) Dependencies(id string) []string { return slices.Clone(g.dependencies[id]) }

// Dependents returns, sorted, the resources that need id directly.
func (g *Graph) Dependents(id string) []string { return slices.Clone(g.dependents[id]) }
