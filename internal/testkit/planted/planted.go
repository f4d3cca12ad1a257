// Package planted makes CloudFormation stacks for tests of adoption. The sandbox's CloudFormation
// makes no resources, so unfold deploys them first, with its state in a bucket that nothing else reads.
package planted

import (
	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/state"
)

// Bucket is the state bucket for such a deploy.
const Bucket = "unfold-planted"

// Stacks describes a recorded stack, and those nested in it, as CloudFormation would have them.
func Stacks(record *state.Record) map[state.Path]*sandbox.Stack {
	stacks := map[state.Path]*sandbox.Stack{}
	for path, frame := range record.Frames {
		stack := &sandbox.Stack{
			Name: frame.Name, ID: frame.ID, Account: record.Account, Region: record.Region,
			Template: string(frame.Template), Parameters: frame.Parameters, Tags: frame.Tags,
			Outputs: map[string]string{}, Exports: map[string]string{}, PhysicalIDs: map[string]string{},
		}
		for name, output := range frame.Outputs {
			stack.Outputs[name] = output.Value
			if output.Export != "" {
				stack.Exports[name] = output.Export
			}
		}
		for _, lookup := range frame.Lookups {
			if lookup.Kind == state.AskExport {
				stack.Imports = append(stack.Imports, lookup.Name)
			}
		}
		stacks[path] = stack
	}
	for _, res := range record.Sorted(state.Live) {
		parent := stacks[res.Address.Stack]
		parent.PhysicalIDs[res.Address.LogicalID] = res.Ref
		if nested := stacks[res.Address.Child()]; nested != nil {
			nested.Parent = parent.ID
		}
	}
	return stacks
}
