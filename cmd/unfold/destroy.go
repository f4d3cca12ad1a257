package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/deployment"
)

func (p *program) destroy(c *cli.Context) error {
	var d *deployment.Deployer
	d, err := p.deployer(c, c.String("output"), func(opts *deployment.Options) {
		opts.Confirm = func(ctx context.Context, reports []*deployment.Report) error {
			if p.showsPaths() {
				p.recallPaths(ctx, d, reports)
			}
			if c.Bool("force") {
				return nil
			}
			return p.confirm(c, "this destroys "+placesOf(reports), func() { p.log.Plan(p.describe(c, d, reports)) })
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
		shown := p.describe(c, d, reports)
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
	target, err := p.selectedStack(c, d)
	if err != nil {
		return err
	}
	report, err := d.Rollback(c.Context, target)
	p.summarise(c, []*deployment.Report{report})
	return err
}
