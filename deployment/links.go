package deployment

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

// link orders the jobs: by the assembly's dependencies, and by the macros,
// exports and outputs that one template names and another provides.
func link(jobs []*job) {
	follow := func(j, first *job) {
		if j == first || slices.Contains(first.after, j) || slices.Contains(j.after, first) {
			return
		}
		for _, later := range jobs {
			if later == j || slices.Contains(later.after, j) {
				for _, earlier := range append([]*job{first}, first.after...) {
					if !slices.Contains(later.after, earlier) {
						later.after = append(later.after, earlier)
					}
				}
			}
		}
	}
	for _, j := range jobs {
		j.peers = jobs
		for _, other := range jobs {
			if slices.Contains(j.stack.DependsOn, other.stack.Stack) {
				follow(j, other)
			}
		}
	}
	if len(jobs) == 1 {
		return
	}
	for _, j := range jobs {
		macros, imports, stacks := customMacros(j.prepared.Root), literals(j.prepared.Root, "Fn::ImportValue"), literals(j.prepared.Root, "Fn::GetStackOutput", "StackName")
		for _, other := range jobs {
			if other.site == j.site && (overlap(macros, other.macrosDefined()) || overlap(imports, literals(other.prepared.Root.Get("Outputs"), "Export", "Name")) || slices.Contains(stacks, other.Name)) {
				follow(j, other)
			}
		}
	}
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

// literals returns the strings that stand at a path of keys, anywhere in a template.
func literals(root *template.Node, path ...string) (found []string) {
	root.Walk(func(n *template.Node) bool {
		if text, ok := n.Get(path...).Scalar(); ok {
			found = append(found, text)
		}
		return true
	})
	return found
}

func mentions(root *template.Node, key string) (found bool) {
	root.Walk(func(n *template.Node) bool {
		found = found || n.Get(key) != nil
		return !found
	})
	return found
}

// customMacros names the macros that belong to the account.
func customMacros(root *template.Node) (names []string) {
	macros, _ := expand.Macros(root) // loading reports a malformed one
	for _, m := range macros {
		if m.IsCustom() {
			names = append(names, m.Name)
		}
	}
	return names
}

func (j *job) macrosDefined() (names []string) {
	for _, res := range j.prepared.Root.Get("Resources").Members() {
		typeName, _ := res.Value.Get("Type").Scalar()
		if name, ok := res.Value.Get("Properties", "Name").Scalar(); ok && typeName == "AWS::CloudFormation::Macro" {
			names = append(names, name)
		}
	}
	return names
}

// pending reports whether an earlier stack of the run has changes that are not yet deployed. It waits for their plans.
func (j *job) pending() bool {
	return j.previewing.Load() && slices.ContainsFunc(j.after, func(first *job) bool {
		<-first.planned
		return first.Plan != nil && !first.Plan.Empty()
	})
}

func (j *job) offer(path state.Path, outputs []template.Output) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.offered == nil {
		j.offered = map[state.Path][]template.Output{}
	}
	j.offered[path] = outputs
}

func (j *job) offers() map[state.Path][]template.Output {
	j.mu.Lock()
	defer j.mu.Unlock()
	return maps.Clone(j.offered)
}

// exports returns what the job's tree exports, as planned or as deployed.
func (j *job) exports() map[string]any {
	exports := map[string]any{}
	for _, outputs := range j.offers() {
		for _, out := range outputs {
			if out.Export != "" {
				exports[out.Export] = out.Value
			}
		}
	}
	return exports
}

// ask answers a unit's question, once.
func (j *job) ask(ctx context.Context, u *unit, q state.Question) (any, error) {
	return u.answers.get(q, func() (any, error) {
		if value, err := j.askEarlier(q); value != nil || err != nil {
			return value, err
		}
		value, err := j.site.answer(ctx, q)
		if errors.As(err, new(missingError)) && j.pending() {
			return template.Unknown{Text: "${" + q.Name + "}"}, nil
		}
		return value, err
	})
}

// askEarlier answers from the stacks that this run deploys first, whose stored state may be out of date.
func (j *job) askEarlier(q state.Question) (any, error) {
	if q.Kind != state.AskExport && q.Kind != state.AskOutput {
		return nil, nil
	}
	dropped := false
	for _, first := range j.after {
		<-first.planned
		switch {
		case first.Plan == nil || first.Plan.Deferred != "" && j.previewing.Load():
			if q.Kind == state.AskOutput && q.Stack == first.Name {
				return template.Unknown{Text: "${" + q.Stack + "." + q.Name + "}"}, nil
			}
		case q.Kind == state.AskExport && first.site == j.site:
			if value, ok := first.exports()[q.Name]; ok {
				return value, nil
			}
			_, had := exportsOf(first.seen.Frames)[q.Name]
			dropped = dropped || had
		case q.Kind == state.AskOutput && q.Stack == first.Name && first.site.place == j.site.placeOf(q):
			for _, out := range first.offers()[state.Root] {
				if out.Name == q.Name {
					return out.Value, nil
				}
			}
			return nil, noSuchOutput(q)
		}
	}
	if dropped {
		return nil, missing("No export named %s found: this run removes it", q.Name)
	}
	return nil, nil
}
