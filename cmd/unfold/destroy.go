package main

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/view"
)

func (p *program) destroy(c *cli.Context) error {
	d, err := p.deployer(c, c.String("output"), func(opts *deployment.Options) {
		opts.Confirm = func(_ context.Context, reports []*deployment.Report) error {
			shown := view.Describe(reports, p.secrets)
			var names []string
			for _, r := range reports {
				if r.Outcome == deployment.Planned {
					names = append(names, r.Name)
				}
			}
			return p.confirm(c, "this destroys "+strings.Join(names, ", "), func() { p.log.Plan(shown) })
		}
	})
	if err != nil {
		return err
	}
	targets, err := p.targets(c, d)
	if err != nil {
		return err
	}
	reports, err := d.Destroy(c.Context, targets, c.Bool("dry-run"))
	if c.Bool("dry-run") && err == nil {
		shown := view.Describe(reports, p.secrets)
		p.result("stacks", shown, func() { p.out.Plan(shown) })
	} else {
		p.summarise(c, reports)
	}
	return err
}

func (p *program) rollback(c *cli.Context) error {
	if err := wantArgs(c, 0, 1); err != nil {
		return err
	}
	d, err := p.deployer(c, c.String("output"), nil)
	if err != nil {
		return err
	}
	targets, err := p.targets(c, d)
	if err != nil {
		return err
	}
	if len(targets) != 1 {
		return usagef("rollback takes one stack, and %d match", len(targets))
	}
	report, err := d.Rollback(c.Context, targets[0])
	p.summarise(c, []*deployment.Report{report})
	return err
}

// targets finds the stacks to act on. Names are looked up in state, and the app
// is run only when it is named, or is needed to say what or where they are.
// --all always means the app's stacks, never all that an account holds, and so
// does a wildcard in an app's folder.
func (p *program) targets(c *cli.Context, d *deployment.Deployer) ([]deployment.Target, error) {
	patterns := c.Args().Slice()
	if name := c.String("stack-name"); name != "" && len(patterns) == 0 {
		return []deployment.Target{{Name: name}}, nil
	}
	_, noApp := os.Stat("cdk.json")
	if c.String("app") == "" && c.String("template") == "" {
		if len(patterns) == 0 && noApp != nil {
			return nil, usagef("name a stack (`unfold state list` shows them), or give --app or --template")
		}
		wild := slices.ContainsFunc(patterns, func(pattern string) bool { return strings.ContainsAny(pattern, "*?[") })
		if len(patterns) > 0 && (noApp != nil || !wild) {
			targets, complete, err := inState(c.Context, d, patterns)
			if noApp != nil || complete || err != nil && !errors.Is(err, awsx.ErrNoRegion) {
				return targets, err
			}
		}
	}
	assembly, err := p.assembly(c, true)
	if err != nil {
		return nil, err
	}
	selected, err := assembly.Select(patterns, c.Bool("all"), true)
	var targets []deployment.Target
	for _, stack := range selected {
		targets = append(targets, deployment.Target{Name: stack.Name, Account: stack.Account, Region: stack.Region})
	}
	return targets, err
}

// inState matches patterns against the recorded stacks. One that matches none stands for itself.
func inState(ctx context.Context, d *deployment.Deployer, patterns []string) (targets []deployment.Target, complete bool, err error) {
	stacks, err := d.State(ctx, deployment.Target{})
	if err != nil {
		return nil, false, err
	}
	names, err := stacks.Names(ctx)
	if err != nil {
		return nil, false, err
	}
	complete = true
	for _, pattern := range patterns {
		matches := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			matched, _ := path.Match(pattern, name)
			return !matched
		})
		if len(matches) == 0 {
			matches, complete = []string{pattern}, false
		}
		for _, name := range matches {
			if target := (deployment.Target{Name: name}); !slices.Contains(targets, target) {
				targets = append(targets, target)
			}
		}
	}
	return targets, complete, nil
}
