package exports

import (
	"maps"
	"slices"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/substring"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// CloudFormation protects an export that is in use, but not an output that Fn::GetStackOutput reads.
// A reader keeps the value that it was given, and so goes on naming a resource that has been deleted.

// OutputsOfDeleted returns, by name, the top-level outputs that name a resource which the plan deletes, with that resource's address.
func OutputsOfDeleted(record *state.Record, plan *analyzer.Plan) map[string]state.Address {
	values := map[string][]string{}
	for name, out := range record.Outputs() {
		values[name] = []string{out.Value}
	}
	return NamingDeleted(values, plan)
}

// NamingDeleted is OutputsOfDeleted for any values that outputs have had.
func NamingDeleted(values map[string][]string, plan *analyzer.Plan) map[string]state.Address {
	if len(values) == 0 {
		return nil
	}
	var deleted []*analyzer.Step
	var resources []*state.Resource
	for s := range plan.All() {
		if deletesForGood(s) {
			deleted = append(deleted, s)
			resources = append(resources, s.Prior)
		}
	}
	planned := map[string]any{}
	for _, out := range plan.Outputs {
		planned[out.Name] = out.Value
	}
	namedIn := searchAmong(resources)
	doomed := map[string]state.Address{}
	for name, had := range values {
		for _, value := range had {
			if named := namedIn(value); len(named) > 0 && planned[name] != any(value) {
				doomed[name] = deleted[slices.Max(named)].Address
			}
		}
	}
	return doomed
}

// deletesForGood leaves out a resource that is deleted first, since that comes back under its own name.
func deletesForGood(s *analyzer.Step) bool {
	return s.Action == analyzer.Delete || (s.Action == analyzer.Replace && !s.DeleteFirst && !analyzer.Retains(s.Disposal))
}

// DeletesOnceInOutputs reports whether a plan deletes a resource that an output's former value may name. Only the readers know those values.
func DeletesOnceInOutputs(record *state.Record, plan *analyzer.Plan) bool {
	for s := range plan.All() {
		if !deletesForGood(s) {
			continue
		}
		// An earlier run may have left it for a reader's sake, or dropped the outputs in a destroy.
		isLeftover := s.Prior.Phase == state.Obsolete
		if _, wasNamed := slices.BinarySearch(record.OnceInOutputs, s.Prior.Token); wasNamed || isLeftover {
			return true
		}
	}
	return false
}

// OnceInOutputs returns, sorted, the tokens of the resources that former values name, once a stack has the given outputs.
func OnceInOutputs(record *state.Record, outputs []template.Output) []string {
	tokens := slices.DeleteFunc(slices.Clone(record.OnceInOutputs), func(token string) bool { return record.Resources[token] == nil })
	changed := maps.Clone(record.Outputs())
	for _, out := range outputs {
		if any(changed[out.Name].Value) == out.Value {
			delete(changed, out.Name)
		}
	}
	if len(changed) == 0 {
		return tokens
	}
	resources := record.Sorted(state.Live, state.Displaced, state.Obsolete)
	namedIn := searchAmong(resources)
	for _, old := range changed {
		for _, at := range namedIn(old.Value) {
			tokens = append(tokens, resources[at].Token)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(tokens)))
}

// searchAmong returns a search that gives the positions of the resources which a text names, in no order.
func searchAmong(resources []*state.Resource) func(text string) []int {
	var index substring.Index[int]
	for i, res := range resources {
		for _, name := range res.NamesAndAddresses() {
			index.Add(name, i)
		}
	}
	return func(text string) []int {
		return slices.DeleteFunc(slices.Collect(index.In(text)), func(i int) bool { return !resources[i].IsNamedIn(text) })
	}
}

// RisksToReaders returns a risk for each stack that reads an output which names something that a plan deletes.
// The stacks for which follows is true are destroyed too, or are deployed again with the new value.
func (v *View) RisksToReaders(record *state.Record, plan *analyzer.Plan, follows func(stack string) bool) []risk.Risk {
	return v.risksToReaders(record.Name, OutputsOfDeleted(record, plan), follows)
}

func (v *View) risksToReaders(stack string, doomed map[string]state.Address, follows func(stack string) bool) (risks []risk.Risk) {
	for output, address := range doomed {
		readers := v.matching(func(s Summary) bool { return slices.Contains(s.Reads[stack], output) })
		for _, reader := range slices.DeleteFunc(readers, follows) {
			risks = append(risks, risk.New(risk.OutputInUse, address.String(), "%s reads it through the output %s", reader, output))
		}
		if v.Doubt() != nil {
			risks = append(risks, risk.New(risk.UnreadableState, address.String(), "another stack may read it through the output %s: %s", output, v.Doubt()))
		}
	}
	return risks
}
