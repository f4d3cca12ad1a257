package deployment

import (
	"context"
	"errors"
	"time"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/state"
)

const createAttempts = 6

// how carries what a step knows beyond the resource itself.
type how struct {
	// announced says that recovery could work the step out, so it need not be journaled first.
	announced bool
	noWait    bool
	// waits, if set, ends the step's waits sooner than an interrupt would.
	waits        context.Context
	updatePolicy map[string]any
	// ready, if set, is a last wait before a new resource counts as made.
	ready func(*state.Resource) (*state.Resource, error)
	// displaced is the policy for a resource that the step replaces.
	displaced string
	// restoring says that an update is part of a rollback, and undoing that it takes back a failed one.
	restoring, undoing bool
	// resuming says that an update is the very one that the resource's notes are about.
	resuming bool
}

func (r *run) callsFor(h how) context.Context {
	if h.waits == nil {
		return r.calls
	}
	return awsx.Interruptible(r.calls, h.waits)
}

// create makes the resource that res describes, and gives it its address.
// Whatever happens, the record ends up knowing of all that may exist.
func (r *run) create(res *state.Resource, h how) (*state.Resource, error) {
	c, err := r.creation(res, true)
	if err != nil {
		return nil, err
	}
	c.NoWait = h.noWait
	r.takeNotes(c, &res)
	if !h.announced {
		r.writer.Append(state.Entry{Settled: &res.Address, Put: []*state.Resource{res}})
		if err := r.writer.Sync(); err != nil {
			r.drop(res)
			return nil, err
		}
	}

	ctx := r.callsFor(h)
	r.index(res)
	done := r.takeTurns(c.Parents(c.Props))
	result, inDoubt, err := r.createOnce(ctx, c)
	switch {
	case inDoubt:
		r.writer.Append(state.Entry{Settled: &res.Address, Put: []*state.Resource{res}})
	case err != nil && result.ID == "":
		r.writer.Append(state.Entry{Settled: &res.Address, Drop: []string{res.Token}})
	}
	if err != nil && result.ID == "" {
		done()
		return nil, err
	}

	broken := err != nil
	if !broken {
		result, err = finish(ctx, c, result)
	}
	done()
	made := r.record(res, c, result)
	if err == nil && h.ready != nil {
		r.install(edited(made, func(res *state.Resource) { res.Incomplete = true }), h.displaced)
		made, err = h.ready(made)
	}
	made = edited(made, func(res *state.Resource) { res.Broken, res.Incomplete = broken, err != nil && !broken })
	return r.install(made, h.displaced), err
}

// creation is the request for Create and Find.
func (r *run) creation(res *state.Resource, strict bool) (*call, error) {
	c, err := r.request(res, strict)
	if err == nil {
		// CloudFormation lets an attachment, such as a policy, overwrite its like. A named thing is never shared.
		c.Shared = func(claim string) bool {
			return !c.Traits().Taggable && len(r.others(holding{typeName: res.Type, claim: claim}, res.Token)) > 0
		}
	}
	return c, err
}

// createOnce never makes two: after a failure it looks before it tries again.
func (r *run) createOnce(ctx context.Context, c *call) (result provider.Result, inDoubt bool, err error) {
	for attempt := 1; ; attempt++ {
		result, err = c.Create(awsx.Once(ctx), c.Request)
		if err == nil || result.ID != "" || attempt == 1 && errors.Is(err, provider.ErrExists) {
			return result, false, err
		}
		if r.stopped() != nil || cutShort(err) {
			return result, true, err
		}
		found, findErr := c.Find(ctx, c.Request)
		switch {
		case findErr == nil || found.ID != "":
			return found, false, findErr
		case !errors.Is(findErr, provider.ErrNotFound):
			return result, attempt > 1 || awsx.Passing(err) || awsx.Passing(findErr) || cutShort(findErr), err
		case !awsx.Ambiguous(err):
			return result, false, err
		case attempt == createAttempts || r.env.AWS.Sleep(ctx, 100*time.Millisecond<<attempt) != nil:
			return result, true, err
		}
	}
}

// cutShort reports whether work ended because we stopped waiting, and so may be going on at AWS.
func cutShort(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, state.ErrLockLost) ||
		errors.Is(err, provider.ErrPending)
}

// finish returns the best that is known of the resource, even beside an error.
func finish(ctx context.Context, c *call, made provider.Result) (provider.Result, error) {
	c.Current = made
	finished, err := c.Finish(ctx, c.Request)
	if err != nil {
		return made, err
	}
	return finished, nil
}

// install makes res live, and displaces what held its address.
func (r *run) install(res *state.Resource, disposal string) *state.Resource {
	res = edited(res, func(res *state.Resource) { res.Phase, res.Notes = state.Live, nil })
	entry := state.Entry{Settled: &res.Address, Put: []*state.Resource{res}}
	for _, twin := range r.holders(holding{typeName: res.Type, id: res.ID}, res.Token) {
		if twin.Address != res.Address && twin.Phase == state.Live {
			// We wrote over the thing that it holds, so a rollback must write that back.
			entry.Put = append(entry.Put, edited(twin, func(twin *state.Resource) { twin.Attempted = &res.Config }))
		}
	}
	if old := r.live(res.Address); old != nil && old.Token != res.Token {
		entry.Put = append(entry.Put, edited(old, func(old *state.Resource) {
			old.Phase, old.Disposal = state.Displaced, disposal
			if old.Type == res.Type && old.ID == res.ID {
				old.Attempted = &res.Config
			}
		}))
	}
	r.writer.Append(entry)
	return res
}
