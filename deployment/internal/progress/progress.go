// Package progress reports what happens to one stack: as events, as notices to its SNS topics, and as timings.
package progress

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/failure"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/event"
	"github.com/unfold/unfold/state"
)

// Reporter reports on one tree of stacks. It is safe for concurrent use.
type Reporter struct {
	stack   string
	events  event.Sink
	notices *Notices

	mu sync.Mutex
	// sources holds where each resource is declared, for errors.
	sources map[state.Address]string
}

// NewReporter returns the reporter of the top-level stack with that name.
func NewReporter(stack string, events event.Sink, notices *Notices) *Reporter {
	return &Reporter{stack: stack, events: events, notices: notices, sources: map[state.Address]string{}}
}

// Infof reports something that a user would want in a log.
func (r *Reporter) Infof(format string, args ...any) { r.events.Infof(r.stack, format, args...) }

// Warnf reports something that needs attention but stops nothing.
func (r *Reporter) Warnf(format string, args ...any) { r.events.Warnf(r.stack, format, args...) }

// Task reports the start of work that is no resource, and returns the function that reports its end.
func (r *Reporter) Task(subject string) (done func(outcome string)) {
	return r.events.Task(r.stack, subject)
}

// Expect adds to the number of steps to come. A step that proves needless takes one away.
func (r *Reporter) Expect(phase string, steps int) {
	if steps != 0 {
		r.events.Emit(event.Event{Kind: event.PhaseStarted, Stack: r.stack, Action: phase, Total: steps})
	}
}

// Declared notes a resource's construct path, or its file and line.
func (r *Reporter) Declared(address state.Address, source string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sources[address] = source
}

// Action is something that is being done to a resource.
type Action struct {
	// Name is "create", "delete" and so on. The work may change it, as when an update becomes a replacement.
	Name    string
	Address state.Address
	Type    string
}

// Observe reports the start and the end of an action, and names the resource in its error.
func (r *Reporter) Observe(ctx context.Context, action *Action, do func() error) error {
	e := event.Event{Kind: event.ResourceStarted, Stack: r.stack, Subject: action.Address.String(), Type: action.Type, Action: action.Name}
	r.events.Emit(e)
	r.notices.resource(ctx, action.Address, e)
	start := time.Now()
	err := do()

	e.Kind = event.ResourceDone
	e.Action = action.Name
	e.Elapsed = time.Since(start)
	if err != nil {
		e.Kind = event.ResourceFailed
		e.Message = awsx.Explain(err)
		if inner, nested := errors.AsType[*failure.ResourceError](err); nested && action.Type == analyzer.NestedStack {
			e.Message = inner.Address.String() + " failed"
		} else {
			err = r.Blame(*action, err)
		}
	}
	r.events.Emit(e)
	r.notices.resource(ctx, action.Address, e)
	return err
}

// Blame names the resource in an error.
func (r *Reporter) Blame(action Action, err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return &failure.ResourceError{Stack: r.stack, Address: action.Address, Type: action.Type, Action: action.Name, Source: r.sources[action.Address], Err: err}
}

// On is the action of that name on a recorded resource.
func On(name string, res *state.Resource) Action {
	return Action{Name: name, Address: res.Address, Type: res.Type}
}
