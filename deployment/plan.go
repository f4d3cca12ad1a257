package deployment

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/drift"
	"github.com/unfold/unfold/deployment/internal/exports"
	"github.com/unfold/unfold/deployment/internal/failure"
	"github.com/unfold/unfold/deployment/internal/planning"
	"github.com/unfold/unfold/deployment/internal/protection"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/internal/parallel"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// plannedStack is a plan with all that applying it needs.
type plannedStack struct {
	planner *planning.Planner
	// root is nil if the plan is deferred.
	root  *loader.Stack
	plan  *analyzer.Plan
	guard protection.Guard
	// surveyed holds the resources that the plan takes to be other than the record says.
	surveyed planning.Findings
	// found holds, by token, the properties that drifted resources have in the account.
	found map[string]map[string]any
}

func (s *stackDeployment) newLoader(record *state.Record, allowMissing bool) *loader.Loader {
	answers := s.deployer.newAnswerer(s.env, s.report.Name)
	answers.earlier = s.earlier
	answers.deployed.Imported = exports.Imports(record)
	for _, frame := range record.AllFrames() {
		answers.deployed.Recorded = append(answers.deployed.Recorded, frame.Lookups...)
	}
	outside := answers.outside(s.identityIn(record))
	outside.Answer = func(ctx context.Context, q state.Question) (any, error) {
		s.noteProducer(q)
		return answers.answer(ctx, q)
	}
	return loader.New(loader.Options{
		Outside: outside, Secrets: s.secrets, AllowMissing: allowMissing,
		Warn: func(warning template.Diagnostic) { s.warn(warning.Pos.String() + ": " + warning.Message) },
	})
}

// newPlanner returns one that has read nothing yet.
func (s *stackDeployment) newPlanner(record *state.Record) *planning.Planner {
	opts := s.deployer.opts
	return &planning.Planner{
		Identity: s.identityIn(record), Loader: s.newLoader(record, false), Providers: s.env.providers, Links: planning.NewLinks(),
		Warn: s.warn, EarlierWorkPending: s.earlier.pending,
		Protection: s.protectionAfter(record), IgnoreUpdatePolicy: opts.IgnoreUpdatePolicy, Force: opts.ForceUpdate,
	}
}

func (s *stackDeployment) protectionAfter(record *state.Record) state.Protection {
	if s.stack.IsPlain() {
		return s.stack.Protection.After(record.Protection, nil)
	}
	return s.stack.Protection.After(record.Protection, &s.stack.TerminationProtection)
}

// plan loads the stack and plans it against its record.
func (s *stackDeployment) plan(ctx context.Context, planner *planning.Planner) (err error) {
	record := s.record()
	in := s.inputs(record)
	s.report.KeptParameters = in.Kept
	planned := &plannedStack{planner: planner}
	planned.root, err = planner.Loader.Load(ctx, s.source, in)
	if reason, deferred := errors.AsType[loader.Deferred](err); deferred {
		given := template.NewList(s.source.Root, template.FromValue(s.stack.Parameters), template.FromValue(s.stack.Tags))
		planned.plan = &analyzer.Plan{Deferred: string(reason), Source: given, Settings: protection.Describe(record.Protection, planner.Protection)}
		err = nil
	} else if err == nil {
		err = s.planLoaded(ctx, planned, record)
	}
	if s.recogniseInPlan(planned.plan) {
		return s.plan(ctx, s.newPlanner(s.record()))
	}
	if err != nil {
		return err
	}
	if planned.guard, err = protection.NewGuard(record, planner.Protection); err != nil {
		return err
	}
	if err := planned.guard.Check(planned.plan); err != nil {
		return err
	}
	planned.plan.Risks = slices.Concat(planned.plan.Risks, s.stack.Risks, s.source.Risks, s.risks)
	s.noteSealing(planned.plan)
	s.report.basis = s.basisOf(planned, in)
	s.planned = planned
	s.report.Plan = planned.plan
	return nil
}

func (s *stackDeployment) planLoaded(ctx context.Context, planned *plannedStack, record *state.Record) (err error) {
	defer s.clock.Stage("plan")()
	opts := s.deployer.opts
	survey := planning.Survey{OtherStacks: s.env.allRecords, Pool: s.deployer.pool}
	if opts.Refresh || opts.RevertDrift {
		survey.Doubtful = record.Sorted(state.Live)
	}
	if opts.RevertDrift {
		if err := planned.findDrift(record, s.deployer.driftChecker(s.env).Stack(ctx, record)); err != nil {
			return err
		}
	}
	planned.plan, planned.surveyed, err = planned.planner.PlanSurveyed(ctx, planned.root, record, survey)
	if err != nil {
		return asRefusal(err)
	}
	if err := s.deployer.driftChecker(s.env).CheckImports(ctx, record, planned.plan, s.env.providers.ServerOf); err != nil {
		return asRefusal(err)
	}
	if err := s.deployer.noteMissingCDKRoles(ctx, planned.plan); err != nil {
		return err
	}
	s.noteLostData(planned.plan)
	noteUncheckedValues(planned.plan, record, s.secrets)
	if s.stack.NameIsDefault && removesAll(planned.plan, record) {
		return failure.Refuse("this deploy would remove all that the stack %s holds. That name was not given, and another project may be using it: "+
			"give this one its own with --stack-name, or pass --stack-name %[1]s if that is the stack that you mean", s.report.Name)
	}
	return nil
}

// noteUncheckedValues gives a risk to each step that sends a value which adopt could not confirm.
func noteUncheckedValues(plan *analyzer.Plan, record *state.Record, secrets *loader.Secrets) {
	unchecked := map[string]bool{}
	for _, res := range record.Resources {
		for _, secret := range res.Secrets {
			unchecked[secret] = unchecked[secret] || res.Unchecked
		}
	}
	if !slices.Contains(slices.Collect(maps.Values(unchecked)), true) {
		return
	}
	for step := range plan.All() {
		sends := step.MakesCalls() && step.Type != analyzer.NestedStack
		if sends && slices.ContainsFunc(secrets.Within(step.Properties), func(secret string) bool { return unchecked[secret] }) {
			step.Risks = append(step.Risks, risk.New(risk.UncheckedValue, step.Address.String(), "it would be sent with this %s", step.Action))
		}
	}
}

// findDrift has the plan undo what a drift check found.
func (p *plannedStack) findDrift(record *state.Record, results []drift.Result) error {
	p.planner.Drift = map[string][]analyzer.Change{}
	p.found = map[string]map[string]any{}
	for _, result := range results {
		if result.Err != nil {
			return &ResourceError{Stack: record.Name, Address: result.Address, Type: result.Type, Action: "check", Err: result.Err}
		}
		res := record.Live(result.Address)
		if result.Status != drift.Modified || res == nil {
			continue
		}
		p.found[res.Token] = result.Actual
		for _, d := range result.Differences {
			p.planner.Drift[res.Token] = append(p.planner.Drift[res.Token], analyzer.Change{Path: d.Path, Old: d.Actual, New: d.Expected})
		}
	}
	return nil
}

// removesAll reports whether a plan leaves none of the stack's live resources.
func removesAll(plan *analyzer.Plan, record *state.Record) bool {
	for s := range plan.All() {
		if !s.Removes() && s.Prior != nil && s.Prior.Type == s.Type {
			return false
		}
	}
	return len(record.Sorted(state.Live)) > 0
}

// result is what the other stacks may know of the plan or, once it has been applied, of the stack.
func (s *stackDeployment) result() stageResult {
	if s.planned == nil {
		return stageResult{}
	}
	plan := s.planned.plan
	links := s.planned.planner.Links
	result := stageResult{succeeded: true, changes: !plan.Empty(), deferred: plan.Deferred != "",
		outputs: links.OutputsOf(state.Root), exports: links.Exports(), imports: links.Imports()}
	if slices.ContainsFunc(plan.Tree(), func(p *analyzer.Plan) bool { return p.Deferred != "" }) {
		result.imports = append(result.imports, s.mentioned.imports...)
	}
	return result
}

func (s *stackDeployment) exportGuard() exports.Guard {
	others := neighbours{self: s.peer, earlier: s.earlier, run: s.run}
	return exports.Guard{Stack: s.report.Name, Index: s.env.exports, CloudFormation: s.env.account.Exports, Run: others}
}

// checkExports refuses a plan that another stack's imports or exports stand in the way of.
func (s *stackDeployment) checkExports(ctx context.Context) error {
	if s.planned.root == nil {
		return nil
	}
	var risks []risk.Risk
	checkReaders := func() (err error) {
		risks, err = s.checkReaders(ctx)
		return err
	}
	checkLinks := func() error {
		return s.exportGuard().CheckPlan(ctx, s.record(), s.planned.planner.Links.Outputs(), s.planned.plan)
	}
	err := parallel.All(checkLinks, checkReaders)
	s.planned.plan.Risks = append(s.planned.plan.Risks, risks...)
	return err
}
