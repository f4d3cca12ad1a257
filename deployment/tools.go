package deployment

import (
	"context"

	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/template"
)

// Expand returns a stack's macro-free template, as a deploy with the same parameters would see it.
func (d *Deployer) Expand(ctx context.Context, stack Stack) (*template.Node, error) {
	j := newJob(stack)
	if err := j.connect(ctx, d); err != nil {
		return nil, err
	}
	if err := j.read(ctx, false); err != nil {
		return nil, err
	}
	_, root, err := j.expand(ctx, j.prepared, j.rootInputs(j.seen.Record))
	return root, err
}

// PublishAssets uploads all the assets of the stacks, and deploys nothing.
func (d *Deployer) PublishAssets(ctx context.Context, stacks []Stack) error {
	err := joinDistinct(each(stacks, func(stack Stack) error {
		j := newJob(stack)
		if err := j.connect(ctx, d); err != nil {
			return err
		}
		j.site.publisher.Start(ctx, j.prepared)
		return nil
	}))
	errs := []error{err}
	for _, s := range d.sites.values() {
		errs = append(errs, s.publisher.Wait(ctx))
	}
	return joinDistinct(errs)
}

// Bootstrap makes what a deploy would make on first use, for callers who may not. It returns where.
func (d *Deployer) Bootstrap(ctx context.Context, t Target) (where Target, stateBucket string, err error) {
	s, err := d.site(ctx, t)
	if err != nil {
		return t, "", err
	}
	return Target{Account: s.account, Region: s.region}, s.store.Bucket(), together(
		func() error { return s.store.Ensure(ctx) },
		func() error { return synthesis.Bootstrap(ctx, s.env.AWS) })
}
