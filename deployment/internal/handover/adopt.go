package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/failure"
	"github.com/unfold/unfold/deployment/internal/lifecycle"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/template"
)

// Project is a stack as its app or template declares it.
type Project struct {
	Source    *synthesis.Prepared
	Protected bool
	DependsOn []string
	// Plan plans the project's deploy against a record.
	Plan func(context.Context, *state.Record) (*analyzer.Plan, error)
}

// Request names a stack to adopt, with what the user has of it.
type Request struct {
	Name     string
	Supplied Supplied
	Tags     map[string]string
	Secrets  *loader.Secrets
	// Project may be nil.
	Project *Project
}

// Adoption takes one top-level stack over.
type Adoption struct {
	Checklist Checklist
	// Previewed says that the project's last plan is that of the first deploy.
	Previewed bool

	env     Environment
	name    string
	request Request
	record  *state.Record
	// tree is nil if CloudFormation has no such stack.
	tree Tree
	// found is nil if an earlier run has recorded the stack.
	found *Findings
}

// ReadForAdoption reads what unfold and CloudFormation each have of a stack.
func ReadForAdoption(ctx context.Context, env Environment, request Request) (*Adoption, error) {
	seen, err := env.Locks.Stacks.Read(ctx, request.Name)
	if err != nil {
		return nil, err
	}
	tree, err := env.Service.Read(ctx, request.Name)
	return &Adoption{env: env, name: request.Name, request: request, record: seen.Record, tree: tree}, err
}

// Check fills in the checklist. It only reads. run holds all the stacks that are adopted together.
func (a *Adoption) Check(ctx context.Context, run []*Adoption) error {
	name := a.name
	hasResources := len(a.record.Sorted(state.Retained)) < len(a.record.Resources)
	recorded := hasResources || len(a.record.Frames) > 0 || a.record.Change != nil
	switch {
	case isHandingOver(a.record, state.Adopting):
		a.Checklist.warn("an earlier run recorded this stack, and did not finish")
		a.Checklist.plan(a.record)
		return nil
	case a.record.Handover != nil:
		a.Checklist.awaits(a.name, a.record.Handover)
		return nil
	case a.tree == nil && recorded:
		return nil
	case a.tree == nil:
		a.Checklist.obstacle("CloudFormation has no stack %s in account %s, region %s", name, a.env.Answers.Here.Account, a.env.Answers.Here.Region)
		return nil
	case recorded:
		a.Checklist.obstacle("unfold already has a stack named %s; `unfold state show %[1]s` lists what it holds", name)
	}

	survey, err := a.newSurvey(ctx, run)
	if err != nil {
		return err
	}
	if a.found, err = survey.Run(ctx, a.tree); err != nil {
		return err
	}
	a.Checklist.Obstacles = append(a.Checklist.Obstacles, a.found.Obstacles...)
	a.Checklist.Warnings = append(a.Checklist.Warnings, a.found.Warnings...)
	a.Checklist.Risks = append(a.Checklist.Risks, a.found.Risks...)
	if len(a.Checklist.Obstacles) > 0 {
		return nil
	}
	if a.found.Record.Frames[state.Root] == nil { // Every way to get here should have named an obstacle.
		return fmt.Errorf("not every value in %s could be resolved", name)
	}
	if err := a.checkSecrets(ctx); err != nil || len(a.Checklist.Obstacles) > 0 {
		return err
	}
	a.checkCDKStores()
	a.checkWayBack(ctx)
	a.Checklist.plan(a.found.Record)
	if a.request.Project == nil {
		a.Checklist.warn("with no project at hand, the first deploy cannot be shown; that of a SAM app will upload its code again")
	} else if err := a.preview(ctx); err != nil {
		a.Checklist.warn("the first deploy cannot be shown: %s", awsx.Explain(err))
	}
	return context.Cause(ctx)
}

func (a *Adoption) newSurvey(ctx context.Context, run []*Adoption) (Survey, error) {
	survey := Survey{
		Service: a.env.Service, Providers: a.env.Locks.Providers, Outside: a.env.Outside,
		Secrets: a.request.Secrets, Texts: a.texts(), Supplied: a.request.Supplied,
	}
	for _, other := range run {
		if other.env.Answers.Here == a.env.Answers.Here {
			survey.AlsoAdopted = append(survey.AlsoAdopted, other.tree.Names()...)
		}
	}
	var err error
	survey.Others, err = a.env.Records(ctx)
	if errors.As(err, new(*state.CorruptError)) || errors.Is(err, state.ErrNewerFormat) {
		a.Checklist.Risks = append(a.Checklist.Risks, risk.New(risk.UnreadableState, "", "another stack may hold some of the resources: %s", err))
		err = nil
	}
	return survey, err
}

// texts gathers the project's text and the record's, from which CloudFormation's question marks can be mended.
func (a *Adoption) texts() *Texts {
	templates := []*template.Node{template.FromValue(map[string]any{"Tags": a.request.Tags})}
	if a.request.Project != nil {
		templates = append(templates, a.request.Project.Source.Templates()...)
	}
	for _, frame := range a.record.Frames {
		if root, err := template.Parse("", frame.Template); err == nil {
			templates = append(templates, root)
		}
	}
	return NewTexts(templates...)
}

// Frames describes the stacks that the adoption would record, once they have been checked.
func (a *Adoption) Frames() []*state.Frame {
	if a.found == nil {
		return a.record.AllFrames()
	}
	return a.found.Record.AllFrames()
}

// CarryOut takes the stack over, under its lock.
func (a *Adoption) CarryOut(ctx context.Context) error {
	return lifecycle.With(ctx, a.env.Locks, a.name, "adopt", lifecycle.MakeBucket, func(locked *lifecycle.LockedStack) error { return a.carryOut(ctx, locked) })
}

// carryOut records the stack only once CloudFormation has shown that it can retain everything and change nothing.
func (a *Adoption) carryOut(ctx context.Context, locked *lifecycle.LockedStack) error {
	calls := locked.Calls(ctx)
	name := a.name
	if locked.Record().Nonce != a.record.Nonce {
		return failure.Refuse("another run has changed the state of %s since it was checked; run adopt again", name)
	}
	locked.SayTarget()
	locked.Accept(a.Checklist.Risks)
	unfinished := func(err error) error {
		return &failure.PartialError{Err: err, Next: fmt.Sprintf("no resource was changed, but both unfold and CloudFormation now have %[1]s: "+
			"run `unfold adopt %[1]s` again to finish, or `unfold eject %[1]s` to leave it with CloudFormation", name)}
	}
	err := asTask(locked, "retain the resources", func() error { return a.retain(calls, locked) })
	if err != nil && locked.Record().Handover == nil {
		a.env.removeUploads(calls, locked)
		return failure.Refuse("%s was not adopted, and nothing was changed: %w", name, err)
	} else if err != nil {
		return unfinished(err)
	}
	if err := asTask(locked, "delete the emptied CloudFormation stack", func() error { return a.env.Service.Retire(calls, locked.Record()) }); err != nil {
		return unfinished(err)
	}
	a.env.removeUploads(calls, locked)
	if err := locked.EndHandover(); err != nil {
		return unfinished(err)
	}
	return nil
}

// retain has CloudFormation retain every resource. It records the stack just before, unless an earlier run has.
func (a *Adoption) retain(ctx context.Context, locked *lifecycle.LockedStack) error {
	service := a.env.Service
	isResumed := a.found == nil
	record := a.record
	if !isResumed {
		record = a.found.Record
	}
	tree, err := service.ReadSettled(ctx, record.StackIDs[state.Root])
	switch {
	case err != nil:
		return err
	case isResumed && tree == nil: // The earlier run has deleted it.
		return nil
	case !isResumed && !tree.Same(a.tree):
		return errors.New("CloudFormation's stack has changed since it was checked")
	}
	if err := tree.CheckRecorded(record); err != nil {
		return err
	}
	retention, err := service.ProposeRetention(ctx, tree, a.texts())
	if err != nil {
		return err
	}
	if isResumed {
		return retention.Execute(ctx)
	}
	if err := a.begin(ctx, locked); err != nil {
		retention.Discard(ctx)
		return err
	}
	err = retention.Execute(ctx)
	if Undone(err) {
		return errors.Join(err, locked.Relinquish())
	}
	return err
}

func (a *Adoption) begin(ctx context.Context, locked *lifecycle.LockedStack) error {
	if err := a.found.RenewMarks(ctx, a.env.Locks.Providers); err != nil {
		return err
	}
	return locked.BeginAdoption(a.found.Record)
}

// ImportersFirst orders a run's stacks so that CloudFormation can delete each: it keeps one whose exports are in use.
func ImportersFirst(stacks []*Adoption) (ordered []*Adoption) {
	seen := map[*Adoption]bool{}
	var visit func(a *Adoption)
	visit = func(a *Adoption) {
		if seen[a] {
			return
		}
		seen[a] = true
		for _, other := range stacks {
			if other.env.Answers.Here == a.env.Answers.Here && other.importsFrom(a) {
				visit(other)
			}
		}
		ordered = append(ordered, a)
	}
	for _, a := range stacks {
		visit(a)
	}
	return ordered
}

func (a *Adoption) importsFrom(exporter *Adoption) bool {
	if exporter.found == nil { // It was recorded in an earlier run, and may be waiting for any of the others.
		return a.found != nil
	}
	return slices.ContainsFunc(a.tree.Names(), func(name string) bool { return slices.Contains(exporter.found.Importers, name) })
}
