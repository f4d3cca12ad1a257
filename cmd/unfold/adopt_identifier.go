package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
)

// importByAnyID imports a resource by its identifier, or by CloudFormation's physical ID.
func (p *program) importByAnyID(c *cli.Context, d *deployment.Deployer, target deployment.Target, address state.Address, typeName, id string) (*state.Resource, error) {
	var project func() (deployment.Stack, error)
	if hasProject(c) {
		project = func() (deployment.Stack, error) { return p.projectStack(c, target.Name) }
	}
	identifier, err := d.Identify(c.Context, target, address, typeName, id, project)
	if err != nil {
		return nil, err
	}
	return d.Import(c.Context, target, address, typeName, identifier)
}

func hasProject(c *cli.Context) bool { return hasApp(c) || c.String("template") != "" }

// projectStack returns the project's stack of a name, and builds none of its assets.
func (p *program) projectStack(c *cli.Context, name string) (deployment.Stack, error) {
	if !hasApp(c) && c.String("stack-name") == "" {
		_ = c.Set("stack-name", name) // The command has this flag.
	}
	assembly, err := p.open(c, reading{online: true, bundle: &synthesis.Selection{None: true}})
	if err != nil {
		return deployment.Stack{}, err
	}
	for _, stack := range assembly.Stacks {
		if stack.Name == name {
			stack.Packaging.Builds = synthesis.SkipBuilds
			stacks := []deployment.Stack{{Stack: stack, Parameters: map[string]string{}, Tags: map[string]string{}}}
			return stacks[0], p.assign(c, stacks)
		}
	}
	return deployment.Stack{}, fmt.Errorf("it has no stack %s", name)
}
