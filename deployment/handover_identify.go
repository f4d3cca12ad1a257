package deployment

import (
	"context"
	"fmt"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/handover"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// Identify turns CloudFormation's physical ID of a resource into the identifier that [Deployer.Import] takes.
// Where the identifier has other parts, such as a stage's API, they come from the resource's properties
// in the stack that project returns. That is called only then, and may be nil. An ID that leads to no
// resource is returned as it is, for Import to refuse.
func (d *Deployer) Identify(ctx context.Context, t Target, address state.Address, typeName, id string, project func() (Stack, error)) (string, error) {
	env, err := d.environment(ctx, t)
	if err != nil {
		return "", err
	}
	stack := loader.Identity{Account: env.place.account, Region: env.place.region, Name: t.Name}
	sought := handover.Sought{Address: address, Type: typeName, ID: id}
	identifier, err := sought.Find(ctx, env.providers, stack)
	if err == nil {
		return identifier, nil
	}
	form := sought.IdentifierForm(ctx, env.providers)
	if form == "" || awsx.Denied(err) || awsx.Passing(err) {
		return id, nil
	}
	advice := fmt.Sprintf("the identifier of an %s is %s", typeName, form)
	if project == nil {
		d.opts.Events.Warnf(t.Name, "%s: give that, or import in the project, whose template has the other parts", advice)
		return id, nil
	}
	if sought.Properties, err = d.declaredProperties(ctx, project, address, typeName); err != nil {
		d.opts.Events.Warnf(t.Name, "%s, and the project does not give the other parts: %s", advice, awsx.Explain(err))
		return id, context.Cause(ctx)
	}
	if identifier, err = sought.Find(ctx, env.providers, stack); err != nil {
		d.opts.Events.Warnf(t.Name, "%s, and the template's properties lead to none: import what %s refers to first, or give that identifier", advice, address)
		return id, context.Cause(ctx)
	}
	return identifier, nil
}

func (d *Deployer) declaredProperties(ctx context.Context, project func() (Stack, error), address state.Address, typeName string) (map[string]any, error) {
	stack, err := project()
	if err != nil {
		return nil, err
	}
	tree, err := d.Load(ctx, stack)
	if err != nil {
		return nil, err
	}
	_, step, err := resolveDeclared(ctx, tree, address)
	if err != nil {
		return nil, err
	}
	if step.Type != typeName {
		return nil, fmt.Errorf("its %s is an %s", address, step.Type)
	}
	return step.Properties, nil
}

// resolveDeclared resolves a resource with the values that state has, and with unknowns for the rest. It also returns the stack that declares it.
func resolveDeclared(ctx context.Context, tree *loader.Tree, address state.Address) (*loader.Stack, *analyzer.Step, error) {
	stack, err := loadStackAt(ctx, tree, address.Stack)
	if err != nil {
		return nil, nil, err
	}
	if stack.Scope.Resource(address.LogicalID) == nil {
		return nil, nil, fmt.Errorf("it has no resource %s", address)
	}
	ask := func(q state.Question) (any, error) { return stack.Ask(ctx, q) }
	recorded := func(id, attribute string) (any, error) {
		if res := tree.Record.Live(state.Address{Stack: address.Stack, LogicalID: id}); res != nil {
			if value, err := analyzer.ValueOf(res, attribute); err == nil {
				return value, nil
			}
		}
		return template.UnknownRef(id), nil
	}
	step, err := stack.Resolver(ask, recorded).Step(address.LogicalID)
	return stack, step, err
}

func loadStackAt(ctx context.Context, tree *loader.Tree, path state.Path) (*loader.Stack, error) {
	if path == state.Root {
		return tree.Root, nil
	}
	parent, step, err := resolveDeclared(ctx, tree, path.Owner())
	if err != nil {
		return nil, err
	}
	inputs, err := loader.NestedInputs(parent, step)
	if err != nil {
		return nil, err
	}
	return tree.Loader.Nested(ctx, parent, inputs)
}
