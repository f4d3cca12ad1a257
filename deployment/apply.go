package deployment

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/state"
)

// apply carries a plan out: it announces it, makes every create and update,
// commits, and only then deletes what is old.
func (j *job) apply(ctx context.Context, plan *analyzer.Plan, committed func()) error {
	r := j.run
	halt, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	a := &applying{job: j, halt: halt, stop: stop}
	j.site.publisher.Start(j.uploads, j.root.prepared)

	if err := context.Cause(ctx); err != nil {
		return err
	}
	done := j.clock.stage("announce the plan")
	tokens, announcement := a.announce(j.root, plan)
	err := r.writer.Save(true, func(record *state.Record) {
		if record.Change == nil {
			record.Change = &state.Change{}
		}
		record.Change.Frames = nil
		record.Apply(announcement)
	})
	if done(); err != nil {
		return err
	}
	r.foreseen = countDeletes(plan)
	r.phase("deploy", countWork(plan)+r.foreseen)
	j.notifyStack(j.root, "UPDATE_IN_PROGRESS")

	path, err := a.walkUnit(j.root, plan, tokens, halt)
	j.clock.add(path...)
	var lingering map[string]string
	if err == nil {
		lingering, err = a.finalChecks()
	}
	var obsolete []*state.Resource
	if err == nil {
		done = j.clock.stage("commit")
		obsolete, err = a.commit(lingering)
		done()
	}
	if err != nil {
		return j.fail(ctx, a.cause(err))
	}
	j.Outcome, j.succeeded, j.changed = Deployed, true, true
	committed()
	j.notifyStack(j.root, "UPDATE_COMPLETE")
	if len(obsolete)+len(lingering) == 0 {
		return nil
	}

	defer j.clock.stage("clean up")()
	if len(lingering) > 0 {
		if err = j.withdraw(ctx, lingering); err != nil {
			err = leftovers(j.Name, errors.Join(err, r.writer.Save(false, nil)))
		}
	}
	if err == nil {
		err = r.finishUp(obsolete)
	}
	if err != nil {
		j.Outcome = Partial
	}
	return err
}

// countWork counts the steps that make calls before the commit.
func countWork(plan *analyzer.Plan) (n int) {
	for _, s := range plan.Steps {
		if makesCalls(s) {
			n++
		}
	}
	return n
}

// countDeletes counts the resources that the clean-up will delete.
func countDeletes(plan *analyzer.Plan) (n int) {
	for s := range plan.All() {
		if (s.Action == analyzer.Delete || s.Action == analyzer.Replace && !s.DeleteFirst) && !analyzer.Retains(s.Disposal) {
			n++
		}
	}
	return n
}

func makesCalls(s *analyzer.Step) bool {
	return s.Action == analyzer.Create || s.Action == analyzer.Update || s.Action == analyzer.Replace
}

// finalChecks makes sure, just before the commit, of what other runs may have changed meanwhile.
func (a *applying) finalChecks() (lingering map[string]string, err error) {
	r := a.run
	record := r.writer.Record()
	if exports := exportsOf(record.Change.Frames); slices.ContainsFunc(slices.Collect(maps.Keys(exports)), func(name string) bool {
		_, had := exportsOf(record.Frames)[name]
		return !had
	}) {
		if err := r.writer.Sync(); err != nil {
			return nil, err
		}
	}
	err = together(func() (err error) {
		lingering, err = a.checkExports(r.calls, record, nil)
		return err
	}, func() error {
		return a.checkImports(record)
	}, func() error {
		var values []any
		for _, out := range a.offers()[state.Root] {
			values = append(values, out.Value)
		}
		return a.site.publisher.WaitFor(a.halt, values)
	})
	return lingering, err
}

// checkImports reads again the exports that the stack has begun to import. Their owners could not know of it before.
func (a *applying) checkImports(record *state.Record) error {
	var fresh []state.Lookup
	for path, frame := range record.Change.Frames {
		for _, l := range frame.Lookups {
			fromRun, _ := a.askEarlier(l.Question)
			if old := record.Frames[path]; l.Kind == state.AskExport && fromRun == nil && (old == nil || !slices.Contains(old.Lookups, l)) {
				fresh = append(fresh, l)
			}
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	a.site.records.forget(struct{}{})
	return firstOf(each(fresh, func(l state.Lookup) error {
		value, err := a.site.readExport(a.run.calls, l.Name)
		if err == nil && value != l.Value {
			err = missing("Export %s changed while %s was being deployed", l.Name, a.Name)
		}
		return err
	}))
}

// commit makes the change the last good state. All that it did not reach becomes obsolete.
func (a *applying) commit(lingering map[string]string) (obsolete []*state.Resource, err error) {
	record := a.run.writer.Record()
	frames := record.Change.Frames
	var leaving []*state.Resource
	for _, res := range record.Sorted(state.Live, state.Displaced, state.Obsolete) {
		if res.Phase != state.Live || !a.holds(res.Address) {
			leaving = append(leaving, res)
		}
	}
	for _, s := range analyzer.Removals(record, leaving) {
		obsolete = append(obsolete, edited(s.Prior, func(res *state.Resource) { res.Phase, res.Disposal = state.Obsolete, s.Disposal }))
	}
	for path, frame := range record.Frames {
		if a.untouched(path) {
			frames[path] = frame
		}
	}
	return obsolete, a.run.writer.Save(len(obsolete)+len(lingering) > 0, func(record *state.Record) {
		record.Change, record.Frames, record.Lingering = nil, frames, lingering
		record.Protected, record.DependsOn = a.stack.TerminationProtection, nil
		for _, first := range a.stack.DependsOn {
			record.DependsOn = append(record.DependsOn, first.Name)
		}
		record.Apply(state.Entry{Put: obsolete})
	})
}

// fail rolls a failed deploy back, or leaves it on record to be resumed.
func (j *job) fail(ctx context.Context, cause error) error {
	r := j.run
	j.Outcome, j.changed = Partial, true
	if j.site.opts.NoRollback || ctx.Err() != nil || r.lock.Check() != nil {
		// Every step that started has reported, so the announcements are spent.
		saved := r.writer.Save(false, func(record *state.Record) { record.Change.Planned = nil })
		j.notifyStack(j.root, "UPDATE_FAILED")
		return partlyApplied(j.Name, joinDistinct([]error{cause, saved}))
	}
	defer j.clock.stage("roll back")()
	j.site.opts.Events.Warnf(j.Name, "the deploy failed; rolling back")
	j.notifyStack(j.root, "UPDATE_ROLLBACK_IN_PROGRESS")
	if err := r.rollBack(); err != nil {
		j.notifyStack(j.root, "UPDATE_ROLLBACK_FAILED")
		partial, _ := errors.AsType[*PartialError](err)
		return &PartialError{joinDistinct([]error{cause, partial.Err}), partial.Next}
	}
	j.notifyStack(j.root, "UPDATE_ROLLBACK_COMPLETE")
	j.Outcome = RolledBack
	return &RolledBackError{j.Name, cause}
}

// finishUp deletes what a commit made obsolete, and closes the journal.
func (r *run) finishUp(obsolete []*state.Resource) error {
	if err := joinDistinct([]error{r.cleanUp(obsolete), r.writer.Save(false, nil)}); err != nil {
		return leftovers(r.name, err)
	}
	return nil
}
