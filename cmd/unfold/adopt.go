package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/deployment"
)

func (p *program) adoptCommand() *cli.Command {
	return p.newCommand("adopt", "[STACK…]", "take a live stack over from CloudFormation, and change no resource", "unfold adopt Api --dry-run", p.adopt,
		sourceFlags(), parameterFlags(), macroFlags(), flags(
			boolFlag("all", "select every stack"),
			listFlag("tags", "a tag that the first deploy will give every resource, as `KEY=VALUE`"),
			listFlag("attribute", "a value that cannot be read back, as `[STACK:]ADDRESS.NAME=VALUE`"),
			listFlag("identifier", "a resource's Cloud Control identifier, as `[STACK:]ADDRESS=ID`"),
			noBuildFlag(), yesFlag(), dryRunFlag(), lockFlag()))
}

func (p *program) ejectCommand() *cli.Command {
	return p.newCommand("eject", "[STACK]", "hand a stack to CloudFormation, and forget it", "unfold eject Api --dry-run", p.eject,
		sourceFlags(), flags(yesFlag(), dryRunFlag(), lockFlag()))
}

func (p *program) adopt(c *cli.Context) error {
	d, stacks, err := p.adoptions(c)
	if err != nil {
		return err
	}
	for i := range stacks {
		if stacks[i].Attributes, err = pairsFor(c, "attribute", stacks[i].Target.Name, stacks); err != nil {
			return err
		}
		if stacks[i].Identifiers, err = pairsFor(c, "identifier", stacks[i].Target.Name, stacks); err != nil {
			return err
		}
	}
	reports, err := d.Adopt(c.Context, stacks, p.handoverOptions(c, d, "this deletes from CloudFormation, keeping every resource, "))
	p.reportHandovers(c, d, reports)
	return err
}

// adoptions takes the stacks from the project if there is one, and otherwise by their names alone.
func (p *program) adoptions(c *cli.Context) (*deployment.Deployer, []deployment.Adoption, error) {
	if !hasProject(c) {
		return p.adoptionsByName(c)
	}
	name := c.Args().First()
	namesTemplatesStack := !hasApp(c) && c.NArg() == 1 && c.String("stack-name") == "" && !isWildcard(name)
	if namesTemplatesStack {
		_ = c.Set("stack-name", name) // The command has this flag.
	}
	assembly, err := p.assembly(c, true)
	if err != nil {
		return nil, nil, err
	}
	chosen, err := p.choose(c, assembly, c.Bool("all"), true)
	if err != nil {
		return nil, nil, err
	}
	var stacks []deployment.Adoption
	for _, s := range chosen {
		stacks = append(stacks, deployment.Adoption{Target: deployment.Target{Name: s.Name, Account: s.Account, Region: s.Region}, App: s})
	}
	d, err := p.deployer(c, assembly.Dir, func(opts *deployment.Options) {
		opts.Macros.LocalOnly = opts.Macros.LocalOnly || c.Bool("dry-run") // A dry run may only read, and a change set is a write.
	})
	return d, stacks, err
}

func (p *program) adoptionsByName(c *cli.Context) (*deployment.Deployer, []deployment.Adoption, error) {
	names := c.Args().Slice()
	if len(names) == 0 && c.String("stack-name") != "" {
		names = []string{c.String("stack-name")}
	}
	if len(names) == 0 || slices.ContainsFunc(names, isWildcard) {
		return nil, nil, usagef("give the full name of a CloudFormation stack, or run adopt in its project")
	}
	given, err := p.readValues(c)
	if err != nil {
		return nil, nil, err
	}
	var stacks []deployment.Adoption
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		stacks = append(stacks, deployment.Adoption{Target: deployment.Target{Name: name}, App: deployment.Stack{Parameters: valuesFor(name, given.parameters), Tags: given.tags}})
	}
	d, err := p.deployer(c, "", nil)
	return d, stacks, err
}

// valuesFor returns the values whose keys name no stack, and over them those that name this one.
func valuesFor(stack string, values map[string]string) map[string]string {
	own := maps.Clone(values)
	maps.DeleteFunc(own, func(key, _ string) bool { return strings.Contains(key, ":") })
	for key, value := range values {
		if rest, named := strings.CutPrefix(key, stack+":"); named {
			own[rest] = value
		}
	}
	return own
}

// pairsFor reads one stack's share of a flag. With several stacks, each value must name its own.
func pairsFor(c *cli.Context, flag, stack string, all []deployment.Adoption) (map[string]string, error) {
	values, err := pairs(c, flag)
	for key := range values {
		name, _, named := strings.Cut(key, ":")
		selected := slices.ContainsFunc(all, func(a deployment.Adoption) bool { return a.Target.Name == name })
		if (named || len(all) > 1) && !selected {
			return nil, usagef("--%s %s must start with the name of a selected stack, as in %s:", flag, key, stack)
		}
	}
	return valuesFor(stack, values), err
}

func (p *program) eject(c *cli.Context) error {
	d, err := p.plainDeployer(c, 0, 1)
	if err != nil {
		return err
	}
	target, err := p.selectedStack(c, d)
	if err != nil {
		return err
	}
	report, err := d.Eject(c.Context, target, p.handoverOptions(c, d, "this hands to CloudFormation "))
	if report != nil {
		p.reportHandovers(c, d, []*deployment.HandoverReport{report})
	}
	return err
}

func (p *program) handoverOptions(c *cli.Context, d *deployment.Deployer, action string) deployment.HandoverOptions {
	confirm := func(_ context.Context, reports []*deployment.HandoverReport) error {
		var places []string
		for _, r := range reports {
			if r.Outcome == deployment.Planned {
				places = append(places, placeOf(r.Target))
			}
		}
		p.progress.Pause(func() { showHandovers(p.log, p.describeHandovers(c, d, reports)) })
		return p.confirm(c, action+strings.Join(places, ", "), nil)
	}
	return deployment.HandoverOptions{DryRun: c.Bool("dry-run"), Confirm: confirm}
}
