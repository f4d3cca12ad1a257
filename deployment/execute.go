package deployment

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/apply"
	"github.com/unfold/unfold/deployment/internal/exports"
	"github.com/unfold/unfold/deployment/internal/lifecycle"
	"github.com/unfold/unfold/internal/parallel"
	"github.com/unfold/unfold/state"
)

// execution is what a deploy gives each of its stacks.
type execution struct {
	// approval is nil unless a digest approved the plan.
	approval *state.Approval
	// publish starts the upload of a stack's assets. They outlive the stack's own work, since other stacks may use them too.
	publish func()
}

// deploy applies the stack's plan once the earlier stacks have committed, after planning again if the world has moved since.
func (s *stackDeployment) deploy(ctx context.Context, run execution) error {
	stale, earlierGrant, ok := s.awaitEarlier()
	if !ok {
		return nil
	}
	s.report.Outcome = Failed
	if s.lock == nil {
		same, err := s.lockLate(ctx)
		if err != nil {
			return err
		}
		stale = stale || !same
	}
	err := s.planAndApply(ctx, run, stale, earlierGrant)
	if errors.Is(err, lifecycle.ErrStale) && run.approval == nil {
		if _, err = s.reopen(ctx, nil); err == nil {
			err = s.planAndApply(ctx, run, true, earlierGrant)
		}
	}
	return err
}

// awaitEarlier reports whether the earlier stacks have made the plan stale, when they last wrote a grant, and whether they all succeeded.
func (s *stackDeployment) awaitEarlier() (stale bool, lastGrant time.Time, ok bool) {
	if len(s.earlier.peers) > 0 {
		defer s.clock.Stage("earlier stacks")()
	}
	stale = s.planned.plan.Deferred != "" || s.earlier.pending()
	for _, first := range s.earlier.peers {
		result := first.committed.wait()
		if !result.succeeded {
			s.report.Outcome = Skipped
			s.deployer.opts.Events.Warnf(s.report.Name, "skipped, since %s was not deployed", first.name)
			return false, lastGrant, false
		}
		stale = stale || result.changes
		if result.lastGrant.After(lastGrant) {
			lastGrant = result.lastGrant
		}
	}
	s.earlier.deployed = true
	return stale, lastGrant, true
}

// lockLate takes the lock in an account that had no state bucket.
func (s *stackDeployment) lockLate(ctx context.Context) (same bool, err error) {
	defer s.clock.Stage("state bucket and lock")()
	if s.lock, err = lifecycle.Acquire(ctx, s.env.locks, s.report.Name, s.operation(), lifecycle.MakeBucket); err != nil {
		return false, err
	}
	return s.reopen(ctx, s.seen)
}

func (s *stackDeployment) reopen(ctx context.Context, seen *state.Snapshot) (same bool, err error) {
	if s.locked, same, err = s.lock.Open(ctx, seen); err != nil {
		return false, err
	}
	return same, s.locked.Recover(ctx)
}

func (s *stackDeployment) planAndApply(ctx context.Context, run execution, stale bool, earlierGrant time.Time) error {
	if stale {
		if err := s.plan(ctx, s.newPlanner(s.record())); err != nil {
			return err
		}
		if err := s.checkExports(ctx); err != nil {
			return err
		}
		if err := s.approve(ctx, s.planned.plan); err != nil {
			return err
		}
	}
	if s.planned.plan.Empty() {
		s.report.Outcome = Unchanged
		s.peer.committed.set(s.result())
		return nil
	}
	defer func() { s.report.Outputs = outputValues(s.record()) }()
	s.locked.SayTarget()
	run.publish()
	go s.env.exports.LoadCache(ctx)
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return s.apply(ctx, run.approval, earlierGrant)
}

// approve checks a plan that was made midway against the stack's protection, for risks, and for steps that need more consent.
func (s *stackDeployment) approve(ctx context.Context, plan *analyzer.Plan) error {
	if err := s.planned.guard.Check(plan); err != nil {
		return err
	}
	if err := s.deployer.checkRisks(s.risksOf(plan)...); err != nil {
		return err
	}
	s.locked.Accept(plan.AllRisks())
	if err := s.consent.approve(ctx, s.report.Target, plan, s.deployer.confirm); err != nil {
		return err
	}
	return s.markLateReads(ctx)
}

// apply carries the plan out: it announces it, makes every create and update, commits, and only then deletes what is old.
func (s *stackDeployment) apply(ctx context.Context, approval *state.Approval, earlierGrant time.Time) error {
	root := s.planned.root
	plan := s.planned.plan
	s.locked.Accept(plan.AllRisks())
	if s.stack.Commit != nil {
		s.locked.NoteCommit(s.stack.Commit())
	}
	done := s.clock.Stage("announce the plan")
	lost := s.planned.surveyed.Forget(s.record(), s.env.providers.Companions())
	tokens, err := s.locked.Begin(root.Frame(nil), plan, lost, approval)
	done()
	if err != nil {
		return err
	}
	s.changed = true
	if kept := s.report.KeptParameters; len(kept) > 0 {
		s.locked.Reporter.Infof("the previous value is kept for %s; --no-previous-parameters uses the defaults", strings.Join(kept, ", "))
	}
	s.locked.Reporter.Expect("deploy", apply.CountSteps(plan)+apply.CountDeletes(plan))
	s.locked.Notices.Stack(ctx, root, "UPDATE_IN_PROGRESS")

	if err := s.locked.Reclaim(ctx, s.planned.surveyed.Reclaimed); err != nil {
		return s.fail(ctx, err)
	}
	walked, err := apply.Run(ctx, apply.Options{
		Name: s.report.Name, Stack: s.locked, Planner: s.planned.planner, Providers: s.env.providers, Publisher: s.env.publisher,
		Pool: s.deployer.pool, Clock: s.clock, Approve: s.approve, ConstructPaths: s.stack.ConstructPaths,
		EarlierGrant: earlierGrant, Found: s.planned.found, NoWait: s.deployer.opts.NoWait, HasUsers: s.peer.hasUsers,
	}, root, plan, tokens)
	if err != nil {
		return s.fail(ctx, err)
	}
	lingering, err := s.finalChecks(ctx)
	if err != nil {
		return s.fail(ctx, err)
	}
	commit := lifecycle.Commit{Declares: walked.Declares, Untouched: walked.Untouched, Lingering: lingering, Protection: s.planned.planner.Protection}
	if approval != nil {
		commit.Digest = approval.Digest
	}
	commit.DependsOn = s.dependsOn()
	uncommitted := s.record()
	commit.OnceInOutputs = exports.OnceInOutputs(uncommitted, s.planned.planner.Links.OutputsOf(state.Root))
	readers := s.readersToSpare(uncommitted, walked.Replaced())
	commit.StillRead = readers.exist()
	done = s.clock.Stage("commit")
	needsCleanUp, err := s.locked.Commit(commit)
	done()
	if err != nil {
		return s.fail(ctx, err)
	}

	s.report.Outcome = Deployed
	if s.deployer.opts.NoWait {
		s.listUnready()
	}
	result := s.result()
	result.lastGrant = s.locked.LastGrant()
	s.peer.committed.set(result)
	s.locked.Notices.Stack(ctx, root, "UPDATE_COMPLETE")
	s.marker.remove(ctx, s.peer.formerReads, outputsRead(s.env.place, s.record().AllFrames()...))
	foreseen := apply.CountDeletes(plan)
	showAsReplaced(plan, walked.Replaced())
	if !needsCleanUp {
		return nil
	}
	if err = s.cleanUp(ctx, lingering, readers, foreseen); err != nil {
		s.report.Outcome = Partial
	}
	return err
}

// listUnready reports what the deploy did not wait for.
func (s *stackDeployment) listUnready() {
	for _, res := range s.record().Sorted(state.Live) {
		if res.Incomplete {
			s.report.NotReady = append(s.report.NotReady, res.Address.String())
		}
	}
	if left := s.report.NotReady; len(left) > 0 {
		s.locked.Reporter.Infof("not ready yet: %s; the next deploy, or `unfold drift`, reports any that failed", strings.Join(left, ", "))
	}
}

// finalChecks guards the exports and the outputs that it reads, and waits for the assets that only the outputs name.
func (s *stackDeployment) finalChecks(ctx context.Context) (lingering map[string]string, err error) {
	links := s.planned.planner.Links
	record := s.record()
	guardExports := func() (err error) {
		lingering, err = s.exportGuard().CheckBeforeCommit(s.locked.Calls(ctx), record, links.Outputs(), s.locked.Withdraw)
		return err
	}
	awaitAssets := func() error {
		var values []any
		for _, out := range links.OutputsOf(state.Root) {
			values = append(values, out.Value)
		}
		return s.env.publisher.WaitFor(ctx, values)
	}
	err = parallel.All(guardExports, awaitAssets, func() error { return s.guardReads(ctx, s.newReads(record)) })
	return lingering, err
}

// showAsReplaced corrects the plan that is reported, where a step turned out to be a replacement.
func showAsReplaced(plan *analyzer.Plan, replaced []*analyzer.Step) {
	for _, actual := range replaced {
		for s := range plan.All() {
			if s.Address == actual.Address && !s.Removes() {
				*s = *actual
			}
		}
	}
}

func (s *stackDeployment) cleanUp(ctx context.Context, lingering map[string]string, readers readersToSpare, foreseen int) error {
	defer s.clock.Stage("clean up")()
	if err := s.awaitReaders(ctx, readers); err != nil {
		return s.locked.KeepLeftovers(err)
	}
	if len(lingering) > 0 {
		if err := s.exportGuard().AwaitImporters(ctx, lingering); err != nil {
			return s.locked.KeepLeftovers(err)
		}
	}
	return s.locked.CleanUp(ctx, foreseen)
}

// fail rolls a failed deploy back, or leaves it on record to be resumed.
func (s *stackDeployment) fail(ctx context.Context, cause error) error {
	notify := func(status string) { s.locked.Notices.Stack(ctx, s.planned.root, status) }
	s.report.Outcome = Partial
	if s.deployer.opts.NoRollback || ctx.Err() != nil || !s.locked.CanRollBack() {
		defer notify("UPDATE_FAILED")
		return s.locked.Suspend(cause)
	}
	defer s.clock.Stage("roll back")()
	s.locked.Reporter.Warnf("the deploy failed; rolling back")
	notify("UPDATE_ROLLBACK_IN_PROGRESS")
	if partial, failed := errors.AsType[*PartialError](s.locked.RollBack(ctx, lifecycle.KeepEarlierData)); failed {
		notify("UPDATE_ROLLBACK_FAILED")
		return &PartialError{Err: parallel.Distinct(cause, partial.Err), Next: partial.Next}
	}
	notify("UPDATE_ROLLBACK_COMPLETE")
	s.report.Outcome = RolledBack
	return &RolledBackError{s.report.Name, cause}
}
