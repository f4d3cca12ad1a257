package deployment

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/failure"
	"github.com/unfold/unfold/internal/parallel"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
)

// Diff plans the stacks. It takes no lock and changes nothing.
func (d *Deployer) Diff(ctx context.Context, stacks []Stack) ([]*Report, error) {
	return d.DryRun(ctx, stacks, "")
}

// DryRun is Diff, and refuses with [ErrOtherPlan] the plans that [Deployer.Deploy] would refuse for their digest.
func (d *Deployer) DryRun(ctx context.Context, stacks []Stack, digest string) ([]*Report, error) {
	run := d.newRun(stacks)
	read := func() error {
		return run.stage(func(s *stackDeployment) error {
			s.prefetchNamesake()
			return s.read(ctx)
		})
	}
	if err := run.plan(ctx, read); err != nil {
		return run.conclude(err)
	}
	_, err := run.checkDigest(digest)
	return run.conclude(err)
}

// Deploy plans all the stacks, asks for consent once, and then applies each as soon as those that
// it depends on have committed. If digest is set, any plan with another [Digest] is refused, unless
// it is what remains of that plan after an earlier run.
func (d *Deployer) Deploy(ctx context.Context, stacks []Stack, digest string) ([]*Report, error) {
	run := d.newRun(stacks)
	lockAndRead := func() error {
		target := func(s *stackDeployment) Target { return s.report.Target }
		return lockAll(run.stacks, target, d.opts.LockTimeout > 0, func(s *stackDeployment) error { return s.failOn(s.lockAndRead(ctx)) })
	}
	err := run.plan(ctx, lockAndRead)
	var approval *state.Approval
	if err == nil {
		approval, err = run.checkDigest(digest)
	}
	if err == nil {
		err = run.seekConsent(ctx, approval != nil)
	}
	if err == nil {
		err = run.markReaders(ctx)
	}
	uploads, cancelUploads := context.WithCancel(ctx)
	defer cancelUploads()
	run.finish(ctx, func(s *stackDeployment) {
		if err == nil {
			s.report.Err = s.deploy(ctx, execution{approval: approval, publish: func() { s.env.publisher.Start(uploads, s.source) }})
		}
	})
	reports, err := run.conclude(err)
	if err != nil {
		cancelUploads()
	}
	// A resource waits only for the assets that it names. The rest must arrive too.
	for _, env := range d.environments.Values() {
		if failed := env.publisher.Wait(context.WithoutCancel(ctx)); err == nil && failed != nil {
			err = &MidwayError{failed}
		}
	}
	return reports, err
}

// deployRun takes several stacks through the stages of a diff or a deploy together.
type deployRun struct {
	deployer *Deployer
	stacks   []*stackDeployment
}

func (d *Deployer) newRun(stacks []Stack) *deployRun {
	run := &deployRun{deployer: d}
	peers := &peerSet{waiting: map[*peer]*peer{}}
	for _, stack := range stacks {
		s := d.newStackDeployment(stack)
		s.run = peers
		peers.all = append(peers.all, s.peer)
		run.stacks = append(run.stacks, s)
	}
	return run
}

// failOn records an error, if there is one, as the stack's.
func (s *stackDeployment) failOn(err error) error {
	if err != nil {
		s.report.Err = err
		s.report.Outcome = Failed
	}
	return err
}

// stage runs one stage for all the stacks at once.
func (r *deployRun) stage(do func(*stackDeployment) error) error {
	return parallel.Distinct(parallel.Each(r.stacks, func(s *stackDeployment) error { return s.failOn(do(s)) })...)
}

// plan takes every stack as far as its plan. read gets their state.
func (r *deployRun) plan(ctx context.Context, read func() error) error {
	if err := r.deployer.checkRisks(); err != nil { // A mistyped name needs no call to be seen.
		return err
	}
	if err := r.stage(func(s *stackDeployment) error { return s.connect(ctx) }); err != nil {
		return err
	}
	ids := map[Target]string{}
	for _, s := range r.stacks {
		if other, twice := ids[s.report.Target]; twice {
			return failure.Refuse("%s and %s are both the stack %s in one account and region", other, s.stack.ID, s.report.Name)
		}
		ids[s.report.Target] = s.stack.ID
	}
	if err := read(); err != nil {
		return err
	}
	order(r.stacks)
	err := r.stage(func(s *stackDeployment) error {
		defer func() { s.peer.planned.set(s.result()) }()
		return s.firstPlan(ctx)
	})
	if err != nil {
		return err
	}
	if err := r.stage(func(s *stackDeployment) error { return s.checkExports(ctx) }); err != nil {
		return err
	}
	if err := r.checkOptions(); err != nil {
		return err
	}
	var risks []risk.Risk
	for _, s := range r.stacks {
		risks = append(risks, s.risksOf(s.report.Plan)...)
	}
	return r.deployer.checkRisks(risks...)
}

// checkOptions makes sure that the addresses and types which the user named are in the plans.
func (r *deployRun) checkOptions() error {
	opts := r.deployer.opts
	var steps []*analyzer.Step
	for _, s := range r.stacks {
		if s.report.Plan.Deferred != "" {
			return nil // What it holds is not known yet.
		}
		steps = slices.AppendSeq(steps, s.report.Plan.All())
	}
	for _, address := range opts.ForceUpdate {
		mayBeIt := func(s *analyzer.Step) bool {
			holdsIt := s.Nested != nil && s.Nested.Deferred != "" && address.Stack.Within(s.Address.Child())
			return holdsIt || (s.Forced && s.Address == address)
		}
		if !slices.ContainsFunc(steps, mayBeIt) {
			return failure.Refuse("--force-update %s: no selected stack has a resource at that address", address)
		}
	}
	for _, override := range opts.Tiers {
		if !slices.ContainsFunc(steps, func(s *analyzer.Step) bool { return override.Matches(s.Type) }) {
			opts.Events.Warnf("", "--tier %s matches the type of no resource", override.Pattern)
		}
	}
	return nil
}

// seekConsent asks once for all the consent that the plans need. pinned says that a digest approved them.
func (r *deployRun) seekConsent(ctx context.Context, pinned bool) error {
	opts := r.deployer.opts
	if err := r.stage(func(s *stackDeployment) error { return s.checkAssets(ctx) }); err != nil {
		return err
	}
	if opts.Planned != nil {
		if err := opts.Planned(ctx, r.reports()); err != nil {
			return err
		}
	}
	needed := false
	for _, s := range r.stacks {
		if pinned {
			s.consent.pin(s.report.Plan)
		}
		needed = needed || len(s.consent.notYetAllowed(s.report.Plan)) > 0
	}
	if !needed {
		return nil
	}
	for _, s := range r.stacks {
		defer s.clock.Stage("consent")()
	}
	if err := r.deployer.confirm(ctx, r.reports()); err != nil {
		return err
	}
	for _, s := range r.stacks {
		s.consent.allow(s.consent.notYetAllowed(s.report.Plan))
	}
	return nil
}

// finish does each stack's last work, and releases its lock as soon as that is done.
func (r *deployRun) finish(ctx context.Context, work func(*stackDeployment)) {
	var working, releasing sync.WaitGroup
	for _, s := range r.stacks {
		working.Go(func() {
			work(s)
			s.peer.committed.set(stageResult{})
			s.peer.cleanedUp.set(struct{}{})
			s.takeBackMarks(ctx)
			if s.lock == nil {
				return
			}
			s.lock.Finish()
			releasing.Go(func() {
				defer s.clock.Stage("unlock")()
				s.lock.Release(ctx)
			})
		})
	}
	working.Wait()
	for _, env := range r.deployer.environments.Values() {
		releasing.Go(func() { env.exports.SaveCache(ctx) })
	}
	releasing.Wait()
}

func (r *deployRun) reports() []*Report {
	reports := make([]*Report, len(r.stacks))
	for i, s := range r.stacks {
		reports[i] = s.report
	}
	return reports
}

// conclude completes the reports. err is what stopped the run before any stack was applied, if anything did.
func (r *deployRun) conclude(err error) ([]*Report, error) {
	errs := []error{err}
	changed := false
	for _, s := range r.stacks {
		s.report.Elapsed = s.clock.Elapsed()
		s.report.Timings = s.clock.Links()
		changed = changed || s.changed || (s.locked != nil && s.locked.Recovered())
		if err == nil {
			errs = append(errs, s.report.Err)
		}
	}
	err = parallel.Distinct(errs...)
	if err != nil && changed && !errors.As(err, new(*PartialError)) {
		err = &MidwayError{err}
	}
	return r.reports(), err
}
