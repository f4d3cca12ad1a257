package deployment

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/event"
	"github.com/unfold/unfold/state"
)

// run is the work on one stack while its lock is held.
type run struct {
	*site
	name   string
	lock   *state.Lock
	writer *state.Writer
	// interrupt ends when the user asks us to stop. calls outlives it, so that
	// calls in flight finish, and ends only when the lock is lost.
	interrupt, calls context.Context

	rollingBack bool
	foreseen    int // deletes that the total of steps holds already
	holdings    holdings
	turns       sync.Map // parent to *sync.Mutex
	notices     notices
	// sources holds where each resource is declared, for errors.
	sources sync.Map // state.Address to string
}

// hold takes a stack's lock. The caller must call open, and in the end release.
func (s *site) hold(ctx context.Context, name string, opts state.LockOptions) (*run, error) {
	opts.Wait = s.opts.LockTimeout
	opts.Waiting = func(h state.Holder) { s.opts.Events.Infof(name, "waiting for the lock held by %s", h) }
	lock, err := s.stacks.Lock(ctx, name, opts)
	if err != nil {
		return nil, err
	}
	return &run{site: s, name: name, lock: lock, interrupt: ctx,
		calls: awsx.Interruptible(awsx.Guarded(lock.Context(), lock.Check), ctx)}, nil
}

// open reads the state under the lock, and reports whether seen still describes it.
func (r *run) open(seen *state.Snapshot) (same bool, err error) {
	if r.writer, same, err = r.lock.Open(r.interrupt, seen); err == nil {
		r.writer.View(func(record *state.Record) {
			r.learnSecrets(record)
			r.notices.subscribe(record.Frames)
		})
	}
	return same, err
}

// release never fails the run: a lock that stays behind runs out by itself.
func (r *run) release() {
	var tidying sync.WaitGroup
	if r.writer != nil {
		tidying.Go(r.writer.Close)
	}
	tidying.Go(r.notices.wait)
	if err := r.lock.Release(r.interrupt); err != nil {
		r.opts.Events.Warnf(r.name, "the lock could not be released and will run out by itself: %s", awsx.Explain(err))
	}
	tidying.Wait()
}

// stopped returns why no further step may start, if there is a reason.
func (r *run) stopped() error {
	if err := context.Cause(r.interrupt); err != nil {
		return err
	}
	return r.writer.Err()
}

// walk visits a graph, going on past failures wherever dependencies allow.
func (r *run) walk(nodes []node) error {
	for i, n := range nodes {
		nodes[i].run = func() error {
			if r.stopped() != nil {
				return errSkipped
			}
			return n.run()
		}
	}
	failures := r.pool.walk(nodes)
	if err := r.stopped(); err != nil {
		return err
	}
	return errors.Join(failures...)
}

func (r *run) live(a state.Address) (res *state.Resource) {
	r.writer.View(func(record *state.Record) { res = record.Live(a) })
	return res
}

func (r *run) byToken(token string) (res *state.Resource) {
	r.writer.View(func(record *state.Record) { res = record.Resources[token] })
	return res
}

func (r *run) put(resources ...*state.Resource) { r.writer.Append(state.Entry{Put: resources}) }

func (r *run) drop(res *state.Resource) { r.writer.Append(state.Entry{Drop: []string{res.Token}}) }

// edited returns a changed copy, since a resource in a record is never changed in place.
func edited(res *state.Resource, edit func(*state.Resource)) *state.Resource {
	changed := *res
	edit(&changed)
	return &changed
}

// observe reports the start and the end of an action on a resource, and names the resource in its error.
func (r *run) observe(action string, address state.Address, typeName string, do func() error) error {
	e := event.Event{Kind: event.ResourceStarted, Stack: r.name, Subject: address.String(), Type: typeName, Action: action}
	r.opts.Events.Emit(e)
	r.notify(address, e)
	start := time.Now()
	err := do()
	e.Kind, e.Elapsed = event.ResourceDone, time.Since(start)
	if err != nil {
		e.Kind, e.Message = event.ResourceFailed, awsx.Explain(err)
		if inner, nested := errors.AsType[*ResourceError](err); nested && typeName == analyzer.NestedStack {
			e.Message = inner.Address.String() + " failed"
		} else {
			err = r.blame(action, address, typeName, err)
		}
	}
	r.opts.Events.Emit(e)
	r.notify(address, e)
	return err
}

func (r *run) blame(action string, address state.Address, typeName string, err error) error {
	source, _ := r.sources.Load(address)
	where, _ := source.(string)
	return &ResourceError{Stack: r.name, Address: address, Type: typeName, Action: action, Source: where, Err: err}
}

// phase adds to the number of steps that progress expects; a step that proves needless takes one away.
func (r *run) phase(action string, total int) {
	if total != 0 {
		r.opts.Events.Emit(event.Event{Kind: event.PhaseStarted, Stack: r.name, Action: action, Total: total})
	}
}

// takeTurns waits until no other resource is writing to any of the parents.
func (r *run) takeTurns(parents []string) (done func()) {
	parents = slices.Compact(slices.Sorted(slices.Values(parents))) // one order, so no deadlock
	held := make([]*sync.Mutex, len(parents))
	for i, parent := range parents {
		turn, _ := r.turns.LoadOrStore(parent, &sync.Mutex{})
		held[i] = turn.(*sync.Mutex)
		held[i].Lock()
	}
	return func() {
		for _, turn := range held {
			turn.Unlock()
		}
	}
}
