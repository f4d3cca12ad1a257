package deployment

import (
	"context"
	"fmt"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/state"
)

// consent identifies a step that the user has allowed.
type consent struct {
	address                 state.Address
	data, access, takesBack bool
}

func consentFor(s *analyzer.Step) consent {
	access, network := s.Security()
	return consent{s.Address, s.DestroysData(), access || network, s.TakesBack()}
}

// unapproved reports whether a step does more than the user has allowed, and then counts it as asked for.
func (j *job) unapproved(s *analyzer.Step) bool {
	if !s.NeedsConsent() {
		return false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	wants, isNew := consentFor(s), false
	for _, part := range []consent{{address: s.Address, data: wants.data}, {address: s.Address, access: wants.access}, {address: s.Address, takesBack: wants.takesBack}} {
		if part != (consent{address: s.Address}) && !j.approved[part] {
			j.approved[part], isNew = true, true
		}
	}
	return isNew
}

func (d *Deployer) seekConsent(ctx context.Context, jobs ...*job) error {
	needed := false
	for _, j := range jobs {
		for s := range j.Plan.All() {
			needed = j.unapproved(s) || needed
		}
	}
	if !needed {
		return nil
	}
	for _, j := range jobs {
		defer j.clock.stage("consent")()
	}
	return d.confirm(ctx, reportsOf(jobs))
}

// approve asks about the steps that a plan made midway has beyond those already allowed.
func (j *job) approve(ctx context.Context, plan *analyzer.Plan) error {
	extra := &analyzer.Plan{}
	for s := range plan.All() {
		if j.unapproved(s) {
			extra.Steps = append(extra.Steps, s)
		}
	}
	if len(extra.Steps) == 0 {
		return nil
	}
	if j.pinned {
		return fmt.Errorf("%s now needs a change to %s that the approved plan did not show", j.Name, extra.Steps[0].Address)
	}
	return j.site.confirm(ctx, []*Report{{Target: j.Target, Outcome: Planned, Plan: extra}})
}

// confirm asks one question at a time.
func (d *Deployer) confirm(ctx context.Context, reports []*Report) error {
	if d.opts.Confirm == nil {
		return refuse("these changes need consent")
	}
	d.asking.Lock()
	defer d.asking.Unlock()
	return d.opts.Confirm(ctx, reports)
}
