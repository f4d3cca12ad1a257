package deployment

import (
	"context"
	"errors"
	"fmt"

	"github.com/unfold/unfold/deployment/internal/handover"
	"github.com/unfold/unfold/deployment/internal/lifecycle"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/state"
)

// Eject hands a stack to CloudFormation, and forgets it once CloudFormation has it. Run again, it
// finishes what a killed run began. It also calls off an adoption that did not finish.
func (d *Deployer) Eject(ctx context.Context, t Target, opts HandoverOptions) (*HandoverReport, error) {
	env, err := d.environment(ctx, t)
	if err != nil {
		return nil, err
	}
	seen, err := env.stacks.Read(ctx, t.Name)
	if err != nil {
		return nil, err
	}
	loader.MaskRecorded(seen.Record, d.opts.Secrets)
	e := &ejection{env: env, record: seen.Record, report: &HandoverReport{Target: Target{t.Name, env.place.account, env.place.region}, Outcome: Failed}}
	if err := e.check(ctx, d); err != nil {
		return nil, err
	}
	if proceed, err := opts.consent(ctx, []*HandoverReport{e.report}); !proceed {
		return e.report, err
	}
	e.report.Outcome = Failed
	err = d.withStack(ctx, t, "eject", lifecycle.ExistingBucket, func(_ *environment, locked *lifecycle.LockedStack) error {
		return e.carryOut(ctx, locked)
	})
	if err == nil {
		e.report.Outcome = Ejected
	}
	return e.report, err
}

// ejection hands one stack to CloudFormation.
type ejection struct {
	env    *environment
	record *state.Record
	report *HandoverReport
	// plan is nil if an adoption is being called off.
	plan *handover.Ejection
}

func (e *ejection) check(ctx context.Context, d *Deployer) error {
	name := e.report.Name
	obstacle := func(format string, args ...any) {
		e.report.Obstacles = append(e.report.Obstacles, fmt.Sprintf(format, args...))
	}
	tree, err := e.env.cloudFormation().Read(ctx, name)
	if err != nil {
		return err
	}
	switch status := e.record.Status(); {
	case isHandingOver(e.record, state.Adopting) && tree.Holds(e.record):
		e.report.Outcome = Planned
		e.report.Warnings = []string{"CloudFormation still has this stack, so its adoption is called off; its resources may be set to Retain until its next deploy"}
		return nil
	case e.record.Handover != nil && !isHandingOver(e.record, state.Ejecting):
		obstacle("an earlier `unfold %s` of %s did not finish: run it again first", e.record.Handover.Kind, name)
		return nil
	case status == state.StatusInProgress || status == state.StatusPartial:
		obstacle("it is partly applied: run `unfold deploy` or `unfold rollback %s` first", name)
		return nil
	case e.record.Frames[state.Root] == nil && tree != nil:
		e.report.Outcome = Unchanged
		return nil
	case e.record.Frames[state.Root] == nil:
		return e.env.noSuchStack(name)
	case tree != nil && e.record.Handover == nil:
		obstacle("CloudFormation already has a stack named %s", name)
	}

	inUnfold, err := e.answeredByUnfold(ctx, d)
	if err != nil {
		return err
	}
	if e.plan, err = handover.PlanEjection(ctx, e.record, e.env.providers, func(q state.Question) bool { return inUnfold[q] }); err != nil {
		return err
	}
	e.report.Obstacles = append(e.report.Obstacles, e.plan.Obstacles...)
	e.report.Warnings = e.plan.Warnings
	for _, res := range e.record.Sorted(state.Live) {
		if fate, planned := e.plan.Fates[res.Address]; planned {
			e.report.Resources = append(e.report.Resources, HandoverStep{res.Address, res.Type, res.Ref, string(fate)})
		}
	}
	if len(e.report.Obstacles) == 0 {
		e.report.Outcome = Planned
	}
	return nil
}

// answeredByUnfold finds the exports and outputs that the stack reads from other stacks of unfold's.
func (e *ejection) answeredByUnfold(ctx context.Context, d *Deployer) (map[state.Question]bool, error) {
	found := map[state.Question]bool{}
	for _, lookup := range e.record.Frames[state.Root].Lookups {
		switch lookup.Kind {
		case state.AskExport:
			view, err := e.env.exports.Latest(ctx)
			if err != nil {
				return nil, err
			}
			_, found[lookup.Question] = view.Find(lookup.Name)
		case state.AskOutput:
			there := placeOf(lookup.Question, e.env.place)
			stacks, err := d.stateOf(ctx, there, e.env.session.InRegion(there.region))
			if err != nil {
				return nil, err
			}
			other, err := stacks.Read(ctx, lookup.Stack)
			if err != nil && !awsx.Denied(err) {
				return nil, err
			}
			found[lookup.Question] = err == nil && other.Frames[state.Root] != nil
		}
	}
	return found, nil
}

func (e *ejection) carryOut(ctx context.Context, locked *lifecycle.LockedStack) error {
	service := e.env.cloudFormation()
	calls := locked.Calls(ctx)
	name := e.report.Name
	if locked.Record().Nonce != e.record.Nonce {
		return refuse("another run has changed the state of %s since it was checked; run eject again", name)
	}
	if e.plan == nil { // The uploads stay, since the stack may name them as its nested templates.
		if tree, err := service.ReadSettled(calls, name); err != nil || !tree.Holds(e.record) {
			return errors.Join(err, refuse("CloudFormation no longer has all of %[1]s: run `unfold adopt %[1]s` to finish", name))
		}
		return locked.Relinquish()
	}
	if e.record.Handover == nil {
		if err := locked.BeginEjection(); err != nil {
			return err
		}
	}
	done := locked.Reporter.Task("import into CloudFormation")
	err := service.Eject(calls, e.plan)
	_, notImported := errors.AsType[*handover.NotImportedError](err)
	if err == nil || notImported {
		if err := service.RemoveUploads(calls, name); err != nil {
			locked.Reporter.Warnf("its uploaded templates could not be removed: %s", awsx.Explain(err))
		}
	}
	if err == nil {
		err = locked.Relinquish()
	}
	if err == nil {
		done("done")
		return nil
	}
	done("failed")
	if notImported && locked.EndHandover() == nil {
		return refuse("%s was not ejected, and is still unfold's: %w", name, err)
	}
	return &PartialError{Err: err, Next: fmt.Sprintf("CloudFormation may have part of %[1]s, and unfold still has its record: run `unfold eject %[1]s` again. "+
		"If that keeps failing, deploy the stack with CloudFormation's own tools, and then run it once more", name)}
}
