package deployment

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis/macro"
)

// Diff plans the stacks. It takes no lock and changes nothing.
func (d *Deployer) Diff(ctx context.Context, stacks []Stack) ([]*Report, error) {
	jobs, err := d.start(ctx, stacks, false)
	return conclude(jobs, err)
}

// Deploy plans all the stacks, asks for consent once, and then applies each as
// soon as those that it depends on have committed. If digest is set, any plan
// with another [Digest] is refused.
func (d *Deployer) Deploy(ctx context.Context, stacks []Stack, digest string) ([]*Report, error) {
	jobs, err := d.start(ctx, stacks, true)
	if err == nil && digest != "" {
		if now := Digest(reportsOf(jobs), d.opts.Secrets); now != digest {
			err = refuse("the plan's digest is %s, not the approved %s: the templates, the parameters or the stacks have changed since; run `unfold diff` again", now, digest)
		}
	}
	if err == nil {
		for _, j := range jobs {
			j.pinned = digest != ""
		}
		err = d.seekConsent(ctx, jobs...)
	}
	uploads, cancelUploads := context.WithCancel(ctx)
	defer cancelUploads()
	each(jobs, func(j *job) error {
		if err == nil {
			j.uploads = uploads
			j.Err = j.deploy(ctx)
		}
		if j.run != nil {
			defer j.clock.stage("unlock")()
			j.run.release()
		}
		return nil
	})
	reports, err := conclude(jobs, err)
	if err != nil {
		cancelUploads()
	}
	// A resource waits only for the assets that it names. The rest must arrive too.
	for _, s := range d.sites.values() {
		if failed := s.publisher.Wait(context.WithoutCancel(ctx)); err == nil && failed != nil {
			err = &MidwayError{failed}
		}
	}
	return reports, err
}

// start takes every stack as far as its plan.
func (d *Deployer) start(ctx context.Context, stacks []Stack, lock bool) ([]*job, error) {
	jobs := make([]*job, len(stacks))
	for i, stack := range stacks {
		jobs[i] = newJob(stack)
	}
	stage := func(jobs []*job, do func(*job) error) error {
		return joinDistinct(each(jobs, func(j *job) error {
			if j.Err = do(j); j.Err != nil {
				j.Outcome = Failed
			}
			return j.Err
		}))
	}
	if err := stage(jobs, func(j *job) error { return j.connect(ctx, d) }); err != nil {
		return jobs, err
	}
	byName := slices.SortedFunc(slices.Values(jobs), compareJobs)
	for i := 1; i < len(byName); i++ {
		if compareJobs(byName[i-1], byName[i]) == 0 {
			return jobs, refuse("%s and %s are both the stack %s in one account and region", byName[i-1].stack.ID, byName[i].stack.ID, byName[i].Name)
		}
	}
	link(jobs)

	// Runs that wait for several locks take them in one order, so that they cannot deadlock.
	width := len(jobs)
	if lock && d.opts.LockTimeout > 0 {
		width = 1
	}
	for batch := range slices.Chunk(byName, max(width, 1)) {
		if err := stage(batch, func(j *job) error { return j.read(ctx, lock) }); err != nil {
			return jobs, err
		}
	}
	return jobs, stage(jobs, func(j *job) error {
		defer close(j.planned)
		return j.firstPlan(ctx)
	})
}

func compareJobs(a, b *job) int {
	return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Region, b.Region), cmp.Compare(a.Name, b.Name))
}

// firstPlan loads the template while the state is read again under the lock.
func (j *job) firstPlan(ctx context.Context) error {
	done := j.clock.stage("expansion and checks")
	var nameTaken error
	err := together(func() error {
		_ = j.loadRoot(ctx, j.seen.Record) // preview meets the error, unless the state has moved and with it the parameters
		return nil
	}, func() error {
		nameTaken = j.checkName(ctx)
		return nil
	}, func() error {
		if j.run == nil {
			return nil
		}
		_, err := j.run.open(j.seen)
		return err
	}, func() error {
		if j.run == nil || j.seen.Exists() {
			return nil
		}
		return j.site.store.Ensure(ctx) // a killed run may have left the bucket half made
	})
	done()
	if err = cmp.Or(err, nameTaken); err != nil {
		return err
	}
	if j.run != nil {
		err = j.run.recover()
	} else if j.seen.Journal != "" {
		j.warn("a run is at work on this stack, or was killed: the plan may list steps that are already done")
	}
	if err != nil {
		return err
	}
	for _, first := range j.after {
		if <-first.planned; first.Plan == nil {
			return nil // its error is the one to report
		}
	}
	plan, err := j.preview(ctx)
	if err == nil {
		j.Plan, j.Outcome = plan, Planned
		if plan.Empty() {
			j.Outcome = Unchanged
		}
		j.Outputs = outputValues(j.record())
	}
	return err
}

// deploy applies the job's plan, after planning again if the world has moved since.
func (j *job) deploy(ctx context.Context) error {
	committed := sync.OnceFunc(func() { close(j.committed) })
	defer committed()
	j.previewing.Store(false)
	stale := j.Plan.Deferred != ""
	waited := j.clock.stage("earlier stacks")
	for _, first := range j.after {
		<-first.committed
		if !first.succeeded {
			j.Outcome = Skipped
			j.site.opts.Events.Warnf(j.Name, "skipped, since %s was not deployed", first.Name)
			return nil
		}
		stale = stale || first.changed
	}
	if len(j.after) > 0 {
		waited()
	}

	j.Outcome = Failed
	if j.run == nil {
		same, err := j.lockLate(ctx)
		if err != nil {
			return err
		}
		stale = stale || !same
	}
	if stale {
		j.units = memo[string, *unit]{}
		plan, err := j.preview(ctx)
		if err != nil {
			return err
		}
		j.replanned = plan
		if err := j.approve(ctx, plan); err != nil {
			return err
		}
	}
	plan := cmp.Or(j.replanned, j.Plan)
	if plan.Empty() {
		j.Outcome, j.succeeded = Unchanged, true
		return nil
	}
	err := j.apply(ctx, plan, committed)
	j.Outputs = outputValues(j.record())
	return err
}

// lockLate takes the lock in an account that had no state bucket.
func (j *job) lockLate(ctx context.Context) (same bool, err error) {
	defer j.clock.stage("state bucket and lock")()
	if j.run, err = j.site.hold(ctx, j.Name, state.LockOptions{Operation: "deploy"}); err != nil {
		return false, err
	}
	if same, err = j.run.open(j.seen); err != nil {
		return false, err
	}
	return same, j.run.recover()
}

func outputValues(record *state.Record) map[string]string {
	values := map[string]string{}
	for name, out := range record.Outputs() {
		values[name] = out.Value
	}
	return values
}

func reportsOf(jobs []*job) []*Report {
	reports := make([]*Report, len(jobs))
	for i, j := range jobs {
		reports[i] = j.Report
	}
	return reports
}

func conclude(jobs []*job, err error) ([]*Report, error) {
	errs := []error{err}
	for _, j := range jobs {
		j.Plan, j.Elapsed = cmp.Or(j.replanned, j.Plan), time.Since(j.clock.began)
		j.Timings = slices.SortedStableFunc(slices.Values(j.clock.links), func(a, b Timing) int { return cmp.Compare(a.Start, b.Start) })
		if err == nil {
			errs = append(errs, j.Err)
		}
	}
	err = joinDistinct(errs)
	if err != nil && slices.ContainsFunc(jobs, func(j *job) bool { return j.changed }) && !errors.As(err, new(*PartialError)) {
		err = &MidwayError{err}
	}
	return reportsOf(jobs), err
}

// joinDistinct says once what several stacks met alike, such as missing credentials.
func joinDistinct(errs []error) error {
	var distinct []error
	for _, err := range errs {
		if err != nil && !slices.ContainsFunc(distinct, func(seen error) bool { return seen.Error() == err.Error() }) {
			distinct = append(distinct, err)
		}
	}
	return errors.Join(distinct...)
}

func isMacroError(err error) bool { return errors.As(err, new(*macro.Error)) }
