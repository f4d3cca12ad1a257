package deployment

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/exports"
	"github.com/unfold/unfold/deployment/internal/failure"
	"github.com/unfold/unfold/deployment/internal/lifecycle"
	"github.com/unfold/unfold/deployment/internal/provider/frozen"
	"github.com/unfold/unfold/deployment/internal/walk"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/internal/parallel"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
)

// Destroy deletes stacks from their state alone, each after the stacks that
// use it. With dryRun it only plans, and takes no lock.
func (d *Deployer) Destroy(ctx context.Context, targets []Target, dryRun bool) ([]*Report, error) {
	mode := lockThenRead
	if dryRun {
		mode = readOnly
	} else if len(targets) == 1 {
		mode = lockWhileReading
	}
	reports, err := d.destroy(ctx, targets, mode)
	if errors.Is(err, lifecycle.ErrStale) {
		return d.destroy(ctx, targets, lockThenRead)
	}
	return reports, err
}

// readMode says how a destroy gets a stack's state.
type readMode int

const (
	readOnly readMode = iota
	lockThenRead
	// lockWhileReading saves a round trip, and may end in [lifecycle.ErrStale].
	lockWhileReading
)

// stackRemoval is the destroy of one stack.
type stackRemoval struct {
	// markedReaders lists, once, the stacks elsewhere that read its outputs.
	markedReaders func() ([]exports.Reader, error)

	report *Report
	env    *environment
	// lock and locked are nil for a dry run, and in an account with no state bucket.
	lock   *lifecycle.Lock
	locked *lifecycle.LockedStack
	record *state.Record
	links  exports.Summary
	purge  bool
}

// removals are the stacks of one destroy.
type removals []*stackRemoval

func (all removals) stage(do func(*stackRemoval) error) error {
	return parallel.Distinct(parallel.Each(all, func(r *stackRemoval) error { return r.failOn(do(r)) })...)
}

func (r *stackRemoval) failOn(err error) error {
	if err != nil {
		r.report.Err = err
		r.report.Outcome = Failed
	}
	return err
}

func (all removals) has(t Target) bool {
	return slices.ContainsFunc(all, func(r *stackRemoval) bool { return r.report.Target == t })
}

// goes returns a test of whether a stack of an environment is being destroyed.
func (all removals) goes(env *environment) func(stack string) bool {
	return func(stack string) bool { return all.has(env.target(stack)) }
}

func (all removals) asProducer(r *stackRemoval) producerPlan {
	return producerPlan{env: r.env, name: r.report.Name, plan: r.report.Plan, follows: all.has}
}

func (d *Deployer) destroy(ctx context.Context, targets []Target, mode readMode) ([]*Report, error) {
	began := time.Now()
	var all removals
	var reports []*Report
	for _, t := range targets {
		reports = append(reports, &Report{Target: t, Outcome: Skipped})
		all = append(all, &stackRemoval{report: reports[len(reports)-1], purge: d.opts.Purge})
	}
	defer parallel.Each(all, func(r *stackRemoval) error {
		if r.lock != nil {
			r.lock.Release(ctx)
		}
		r.report.Elapsed = time.Since(began)
		return nil
	})

	if err := all.stage(func(r *stackRemoval) error { return d.connect(ctx, r) }); err != nil {
		return reports, err
	}
	if mode == lockWhileReading && d.opts.LockTimeout == 0 { // After a wait for the lock, what was read would be old.
		ahead, cancel := context.WithCancel(ctx)
		var reading sync.WaitGroup
		reading.Go(func() { _, _ = all[0].env.exports.Latest(ahead) }) // Whoever needs it meets any error again.
		for _, r := range all {
			reading.Go(func() { _, _ = r.markedReaders() })
		}
		defer reading.Wait()
		defer cancel()
	}
	if err := d.planRemovals(ctx, all, mode); err != nil {
		return reports, all.conclude(err)
	}
	work := slices.DeleteFunc(slices.Clone(all), func(r *stackRemoval) bool { return r.report.Outcome != Planned })
	if mode == readOnly || len(work) == 0 {
		return reports, nil
	}
	if err := d.confirmRemovals(ctx, all, reports); err != nil {
		return reports, all.conclude(err)
	}
	nodes := make([]walk.Node, len(work))
	for i, r := range work {
		r.report.Outcome = Skipped
		nodes[i].Run = func() error {
			reads := outputsRead(r.env.place, r.record.AllFrames()...)
			if err := r.destroy(ctx, all); err != nil {
				return err
			}
			d.newMarker(r.env, r.report.Name).remove(ctx, reads, nil)
			return nil
		}
		for k, other := range work {
			if other != r && other.uses(r) {
				nodes[i].Deps = append(nodes[i].Deps, k)
			}
		}
	}
	return reports, all.conclude(parallel.Distinct(d.pool.Walk(walk.Acyclic(nodes))...))
}

// confirmRemovals asks for consent. If the answer took time, it looks again for stacks that read the outputs.
func (d *Deployer) confirmRemovals(ctx context.Context, all removals, reports []*Report) error {
	asked := time.Now()
	if err := d.confirm(ctx, reports); err != nil {
		return err
	}
	if time.Since(asked) < time.Second {
		return nil
	}
	return all.stage(func(r *stackRemoval) error {
		if len(exports.OutputsOfDeleted(r.record, r.report.Plan)) == 0 {
			return nil
		}
		risks, err := d.risksToLateReaders(ctx, all.asProducer(r))
		if err != nil {
			return err
		}
		r.report.Plan.Risks = append(r.report.Plan.Risks, risks...)
		return d.checkRisks(inStack(r.report.Name, risks)...)
	})
}

// conclude keeps a failure that followed a change from passing for one that changed nothing.
func (all removals) conclude(err error) error {
	changed := slices.ContainsFunc(all, func(r *stackRemoval) bool {
		return r.report.Outcome == Destroyed || (r.locked != nil && r.locked.Recovered())
	})
	if err != nil && changed && !errors.As(err, new(*PartialError)) {
		return &MidwayError{err}
	}
	return err
}

func (d *Deployer) connect(ctx context.Context, r *stackRemoval) (err error) {
	if r.env, err = d.environment(ctx, r.report.Target); err == nil {
		r.report.Account = r.env.place.Account
		r.report.Region = r.env.place.Region
		r.markedReaders = sync.OnceValues(func() ([]exports.Reader, error) { return r.env.marks(r.report.Name).Readers(ctx) })
	}
	return err
}

func (d *Deployer) planRemovals(ctx context.Context, all removals, mode readMode) error {
	target := func(r *stackRemoval) Target { return r.report.Target }
	waits := d.opts.LockTimeout > 0 && mode != readOnly
	if err := lockAll(all, target, waits, func(r *stackRemoval) error { return r.failOn(r.read(ctx, mode)) }); err != nil {
		return err
	}
	if err := all.stage(func(r *stackRemoval) error { return r.plan(ctx) }); err != nil {
		return err
	}
	if err := all.stage(func(r *stackRemoval) error { return d.checkDependents(ctx, r, all) }); err != nil {
		return err
	}
	var risks []risk.Risk
	for _, r := range all {
		risks = append(risks, inStack(r.report.Name, r.report.Plan.AllRisks())...)
	}
	return d.checkRisks(risks...)
}

func (r *stackRemoval) read(ctx context.Context, mode readMode) error {
	name := r.report.Name
	if mode == readOnly {
		snap, err := r.env.stacks.Read(ctx, name)
		if err == nil {
			r.record = snap.Record
			loader.MaskRecorded(r.record, r.env.providers.Secrets)
		}
		return err
	}
	r.env.expander()
	var seen *state.Snapshot
	lock := func() (err error) {
		r.lock, err = lifecycle.Acquire(ctx, r.env.locks, name, "destroy", lifecycle.ExistingBucket)
		return err
	}
	peek := func() error {
		if mode == lockWhileReading {
			seen, _ = r.env.stacks.Peek(ctx, name) // Opening the stack meets any error again.
		}
		return nil
	}
	err := parallel.All(lock, peek)
	switch {
	case errors.Is(err, state.ErrNoBucket):
		r.record = &state.Record{}
		return nil
	case err != nil:
	case seen != nil:
		r.locked, err = r.lock.Assume(ctx, seen)
	default:
		r.locked, _, err = r.lock.Open(ctx, nil)
	}
	return err
}

func (r *stackRemoval) plan(ctx context.Context) error {
	if r.locked != nil {
		if err := r.locked.Recover(ctx); err != nil {
			return err
		}
		r.record = r.locked.Record()
	}
	name := r.report.Name
	if r.record.Protected {
		return failure.Refuse("%s has termination protection on; first deploy it with --no-termination-protection, or with the app's setting off", name)
	}
	r.links = exports.Summarize(r.record)
	r.report.Plan = &analyzer.Plan{Steps: lifecycle.Removals(r.record, r.env.providers.Companions()), OldOutputs: r.record.Outputs()}
	if r.purge {
		if err := r.planPurge(ctx); err != nil {
			return err
		}
	}
	r.report.Outcome = Planned
	if len(r.report.Plan.Steps) == 0 && len(r.record.Frames) == 0 && r.record.Change == nil {
		r.report.Outcome = Unchanged
		r.env.providers.Events.Warnf(name, "there is nothing to destroy in account %s, region %s", r.report.Account, r.report.Region)
	}
	for _, s := range r.report.Plan.Steps {
		if err := s.CheckSnapshot(r.env.providers.ServerOf); err != nil {
			return asRefusal(&ResourceError{Stack: name, Address: s.Address, Type: s.Type, Action: "delete", Err: err})
		}
	}
	if err := frozen.CheckPlan(r.report.Plan); err != nil {
		return asRefusal(err)
	}
	return nil
}

// uses reports whether r's stack depends on other's.
func (r *stackRemoval) uses(other *stackRemoval) bool {
	imports := func(name string) bool {
		_, exported := other.links.Exports[name]
		_, lingers := other.links.Lingering[name]
		return exported || lingers
	}
	name := other.report.Name
	return slices.Contains(r.record.DependsOn, name) || slices.Contains(r.links.Follows, name) ||
		(r.env == other.env && slices.ContainsFunc(r.links.Imports, imports))
}

func (r *stackRemoval) exportNames() []string { return slices.Sorted(maps.Keys(r.links.Owned())) }

// checkDependents refuses to destroy a stack whose export one that stays imports, and notes the risk to one that reads its outputs.
func (d *Deployer) checkDependents(ctx context.Context, r *stackRemoval, all removals) error {
	if len(r.exportNames()) == 0 && len(r.record.Outputs()) == 0 && !exports.DeletesOnceInOutputs(r.record, r.report.Plan) {
		return nil
	}
	var view *exports.View
	readView := func() (err error) {
		view, err = r.env.exports.Latest(ctx)
		return err
	}
	checkReaders := func() error {
		risks, err := d.risksToReaders(ctx, all.asProducer(r), r.record, r.markedReaders)
		r.report.Plan.Risks = append(r.report.Plan.Risks, risks...)
		return err
	}
	if err := parallel.All(readView, checkReaders); err != nil {
		return err
	}
	goes := all.goes(r.env)
	for _, follower := range slices.DeleteFunc(view.Followers(r.report.Name), goes) {
		r.env.providers.Events.Warnf(r.report.Name, "%s depends on this stack, and is not being destroyed", follower)
	}
	r.report.Plan.Risks = append(r.report.Plan.Risks, view.RisksToReaders(r.record, r.report.Plan, goes)...)
	return view.CheckUnused(r.report.Name, r.exportNames(), goes)
}

func (r *stackRemoval) destroy(ctx context.Context, all removals) error {
	r.locked.Accept(r.report.Plan.AllRisks())
	if err := r.withdrawExports(ctx, all); err != nil {
		return r.failOn(err)
	}
	err := r.failOn(r.locked.Destroy(ctx, r.report.Plan.Steps, r.purge))
	if err == nil {
		r.report.Outcome = Destroyed
	} else if errors.As(err, new(*PartialError)) {
		r.report.Outcome = Partial
	}
	return err
}

// withdrawExports bars new importers, and then looks for any that came after the plan.
func (r *stackRemoval) withdrawExports(ctx context.Context, all removals) error {
	if len(r.exportNames()) == 0 {
		return nil
	}
	if err := r.locked.Withdraw(r.exportNames()); err != nil {
		return err
	}
	view, err := r.env.exports.Fresh(ctx)
	if err == nil {
		err = view.CheckUnused(r.report.Name, r.exportNames(), all.goes(r.env))
	}
	if err != nil {
		return errors.Join(err, r.locked.Reprieve())
	}
	return nil
}
