package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/projectfile"
	"github.com/unfold/unfold/internal/view"
)

// approval stands between a deploy's plans and its first change.
type approval struct {
	program  *program
	flags    *cli.Context
	deployer *deployment.Deployer
	level    projectfile.Approval
	// approved holds the reports that the user has seen whole, so that the engine's own question about them is not put again.
	approved []*deployment.Report
}

func (a *approval) install(opts *deployment.Options) {
	opts.Planned = a.planned
	opts.Confirm = a.confirm
}

// planned sees the first plans of all the stacks.
func (a *approval) planned(ctx context.Context, reports []*deployment.Report) error {
	p := a.program
	if p.json {
		p.result("digest", cmp.Or(a.flags.String("plan-digest"), deployment.Digest(reports, p.secrets)), nil)
	}
	if p.showsPaths() {
		p.recallPaths(ctx, a.deployer, reports)
	}
	p.warnOfTwins(reports)
	changes := false
	for _, r := range reports {
		stack := p.chosenFor(r)
		if r.Outcome != deployment.Planned || stack == nil {
			continue
		}
		changes = true
		session, err := a.deployer.Session(stack.Account)
		if err == nil {
			err = stack.CheckDocker(ctx, session.InRegion(r.Region))
		}
		if err != nil {
			return err
		}
	}
	if !changes || a.level != projectfile.AnyChange {
		return nil
	}
	err := a.confirm(ctx, reports)
	a.approved = reports
	return err
}

func (a *approval) confirm(_ context.Context, reports []*deployment.Report) error {
	if a.level == projectfile.Never || a.flags.Bool("yes") || slices.Equal(reports, a.approved) {
		return nil
	}
	p := a.program
	shown := p.describe(a.flags, a.deployer, reports)
	return p.confirm(a.flags, "this deploy of "+placesOf(reports)+" "+view.Risks(shown), func() { p.log.Plan(shown) })
}
