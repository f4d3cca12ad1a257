package deployment

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/failure"
	"github.com/unfold/unfold/deployment/internal/handover"
	"github.com/unfold/unfold/deployment/internal/planning"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/internal/parallel"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
)

// The outcomes of a handover that has ended.
const (
	Adopted Outcome = "adopted"
	Ejected Outcome = "ejected"
)

// HandoverOptions steer [Deployer.Adopt] and [Deployer.Eject].
type HandoverOptions struct {
	// DryRun only checks and plans, with calls that read.
	DryRun bool
	// Confirm sees the plans before anything is changed. Its error stops the run. It may be nil.
	Confirm func(context.Context, []*HandoverReport) error
}

// HandoverReport is the account of one stack's move from or to CloudFormation.
type HandoverReport struct {
	Target
	Outcome Outcome
	handover.Checklist
	// FirstDeploy is what deploying the project would change once the stack is adopted. It may be nil.
	FirstDeploy *Report
}

// Adoption names a live CloudFormation stack to take over.
type Adoption struct {
	Target Target
	// App is the stack as its project declares it, with the parameters that the user gave. Its
	// embedded stack is nil if there is no project.
	App Stack
	// Attributes, by "ADDRESS.NAME", and Identifiers, by address, supply what cannot be read back.
	Attributes, Identifiers map[string]string
}

// adoption is one stack of a run of [Deployer.Adopt].
type adoption struct {
	work   *handover.Adoption
	target Target
	marker *marker
	// project is nil if there is none.
	project *stackDeployment
}

// Adopt takes live stacks over from CloudFormation, and changes no resource. It checks them all
// first, and does nothing if any has an obstacle. Run again, it finishes what a killed run began.
func (d *Deployer) Adopt(ctx context.Context, stacks []Adoption, opts HandoverOptions) ([]*HandoverReport, error) {
	all, errs := parallel.Map(len(stacks)+1, stacks, func(request Adoption) (adoption, error) { return d.readForAdoption(ctx, request) })
	if err := parallel.Distinct(errs...); err != nil {
		return nil, err
	}
	var run []*handover.Adoption
	for _, a := range all {
		run = append(run, a.work)
	}
	if err := parallel.Distinct(parallel.Each(run, func(a *handover.Adoption) error { return a.Check(ctx, run) })...); err != nil {
		return nil, err
	}
	var reports []*HandoverReport
	for _, a := range all {
		report := newHandoverReport(a.target, a.work.Checklist)
		if a.work.Previewed {
			report.FirstDeploy = a.project.report
		}
		reports = append(reports, report)
	}
	if proceed, err := d.consentToHandover(ctx, reports, opts); !proceed {
		return reports, err
	}
	if err := d.markAdopted(ctx, all); err != nil {
		return reports, err
	}
	for _, a := range handover.ImportersFirst(run) {
		if err := reports[slices.Index(run, a)].carryOut(ctx, a.CarryOut, Adopted); err != nil {
			return reports, err
		}
	}
	return reports, nil
}

// markAdopted leaves the marks of the stacks that are about to be adopted.
func (d *Deployer) markAdopted(ctx context.Context, all []adoption) error {
	isInRun := func(t Target) bool { return slices.ContainsFunc(all, func(a adoption) bool { return a.target == t }) }
	risks, errs := parallel.Map(-1, all, func(a adoption) ([]risk.Risk, error) {
		denied, err := a.marker.leave(ctx, outputsRead(a.marker.env.place, a.work.Frames()...), isInRun)
		a.work.Checklist.Risks = append(a.work.Checklist.Risks, denied...)
		return denied, err
	})
	if err := parallel.Distinct(errs...); err != nil {
		return err
	}
	return d.checkRisks(slices.Concat(risks...)...)
}

func (d *Deployer) readForAdoption(ctx context.Context, given Adoption) (a adoption, err error) {
	env, err := d.environment(ctx, given.Target)
	if err != nil {
		return a, err
	}
	a.target = env.target(given.Target.Name)
	a.marker = d.newMarker(env, given.Target.Name)
	request := handover.Request{
		Name:     given.Target.Name,
		Supplied: handover.Supplied{Parameters: given.App.Parameters, Attributes: given.Attributes, Identifiers: given.Identifiers},
		Tags:     given.App.Tags,
		Secrets:  loader.NewSecrets(d.opts.Secrets),
	}
	if given.App.Stack != nil {
		a.project = d.newStackDeployment(given.App)
		if err := a.project.connect(ctx); err != nil {
			return a, err
		}
		request.Secrets = a.project.secrets
		request.Project = a.project.asProject()
	}
	a.work, err = handover.ReadForAdoption(ctx, d.forHandover(env, request.Name), request)
	return a, err
}

// asProject lets an adoption plan the stack's first deploy, against a record that is not stored yet.
func (s *stackDeployment) asProject() *handover.Project {
	var planner *planning.Planner
	plan := func(ctx context.Context, record *state.Record) (*analyzer.Plan, error) {
		if planner == nil {
			s.seen = &state.Snapshot{Record: record}
			if err := s.followOrigin(); err != nil {
				return nil, err
			}
			planner = s.newPlanner(record)
		}
		if err := s.plan(ctx, planner); err != nil {
			return nil, err
		}
		s.report.Outcome = outcomeOf(s.report.Plan)
		return s.report.Plan, nil
	}
	return &handover.Project{Source: s.source, Protected: s.stack.TerminationProtection, DependsOn: s.dependsOn(), Plan: plan}
}

// Eject hands a stack to CloudFormation, and forgets it once CloudFormation has it. Run again, it
// finishes what a killed run began. It also calls off an adoption that did not finish.
func (d *Deployer) Eject(ctx context.Context, t Target, opts HandoverOptions) (*HandoverReport, error) {
	env, err := d.environment(ctx, t)
	if err != nil {
		return nil, err
	}
	ejection, err := handover.CheckEjection(ctx, d.forHandover(env, t.Name), t.Name)
	if err != nil {
		return nil, err
	}
	report := newHandoverReport(env.target(t.Name), ejection.Checklist)
	if proceed, err := d.consentToHandover(ctx, []*HandoverReport{report}, opts); !proceed {
		return report, err
	}
	return report, report.carryOut(ctx, ejection.CarryOut, Ejected)
}

func (d *Deployer) forHandover(env *environment, stack string) handover.Environment {
	answers := d.newAnswerer(env, stack)
	return handover.Environment{
		Locks:   env.locks,
		Service: handover.CloudFormation{Session: env.session, Store: env.store},
		Answers: answers.deployed,
		Drift:   d.driftChecker(env),
		Outside: answers.outside,
		Records: env.allRecords,
	}
}

func newHandoverReport(t Target, checklist handover.Checklist) *HandoverReport {
	report := &HandoverReport{Target: t, Outcome: Unchanged, Checklist: checklist}
	if len(checklist.Obstacles) > 0 {
		report.Outcome = Failed
	} else if checklist.HasWork {
		report.Outcome = Planned
	}
	return report
}

// carryOut does a stack's work, if it has any, and reports how that ended.
func (r *HandoverReport) carryOut(ctx context.Context, work func(context.Context) error, success Outcome) error {
	if r.Outcome != Planned {
		return nil
	}
	err := work(ctx)
	r.Outcome = success
	if err != nil {
		r.Outcome = Failed
	}
	return err
}

// consentToHandover reports whether a run is to go on to change anything. It lists every obstacle and risk at once.
func (d *Deployer) consentToHandover(ctx context.Context, reports []*HandoverReport, opts HandoverOptions) (bool, error) {
	var obstacles []string
	var risks []risk.Risk
	for _, r := range reports {
		for _, obstacle := range r.Obstacles {
			obstacles = append(obstacles, r.Name+": "+obstacle)
		}
		risks = append(risks, inStack(r.Name, r.Risks)...)
	}
	refusal := d.checkRisks(risks...)
	if len(obstacles) > 0 {
		refusal = errors.Join(failure.Refuse("nothing was changed, since these stand in the way:\n- %s", strings.Join(obstacles, "\n- ")), refusal)
	}
	hasWork := slices.ContainsFunc(reports, func(r *HandoverReport) bool { return r.Outcome == Planned })
	if refusal != nil || opts.DryRun || !hasWork {
		return false, refusal
	}
	if opts.Confirm == nil {
		return true, nil
	}
	err := opts.Confirm(ctx, reports)
	return err == nil, err
}
