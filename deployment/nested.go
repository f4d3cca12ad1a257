package deployment

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// deployNested applies a nested stack within its parent's change, so that the two commit or roll back together.
func (a *applying) deployNested(parent *unit, t *task, s *analyzer.Step, waits context.Context) (*state.Resource, error) {
	r := a.run
	in, _, err := nestedInputs(parent, s)
	if err != nil {
		return nil, err
	}
	u, err := a.loadNested(a.halt, parent, in)
	if err != nil {
		return nil, err
	}
	plan, err := a.plan(a.halt, u, r.writer.Record())
	if err == nil {
		err = a.approve(a.halt, plan)
	}
	if err != nil {
		return nil, err
	}
	if text, ok := template.Text(s.Properties["TimeoutInMinutes"]); ok && s.Action != analyzer.Update {
		minutes, err := strconv.Atoi(text)
		if err != nil || minutes < 1 {
			return nil, fmt.Errorf("TimeoutInMinutes must be a whole number above zero, not %q", text)
		}
		var cancel context.CancelFunc
		waits, cancel = context.WithTimeoutCause(waits, r.env.AWS.Scaled(time.Duration(minutes)*time.Minute),
			fmt.Errorf("it was not created within its TimeoutInMinutes of %d: %w", minutes, context.DeadlineExceeded))
		defer cancel()
		a.deadlines.Store(u.Path, waits)
	}

	// It is on record before what it holds, whose place in the order of deletion it gives.
	res := newResource(s, state.NewToken())
	res.ID, res.Ref = u.env.StackID, u.env.StackID
	if s.Action == analyzer.Update {
		res.Token, res.Attributes = s.Prior.Token, s.Prior.Attributes
	}
	r.install(edited(res, func(res *state.Resource) { res.Incomplete = true }), s.Disposal)
	tokens, announcement := a.announce(u, plan)
	r.writer.Append(announcement)
	if len(tokens) > 0 {
		if err := r.writer.Sync(); err != nil {
			return nil, err
		}
	}
	r.phase("deploy", countWork(plan))
	a.notifyStack(u, "UPDATE_IN_PROGRESS")
	if t.inner, err = a.walkUnit(u, plan, tokens, waits); err != nil {
		a.notifyStack(u, "UPDATE_FAILED")
		if errors.Is(context.Cause(waits), context.DeadlineExceeded) {
			err = context.Cause(waits)
		}
		return nil, err
	}
	a.notifyStack(u, "UPDATE_COMPLETE")

	res.Attributes = map[string]any{}
	for _, out := range a.offers()[u.Path] {
		res.Attributes["Outputs."+out.Name] = out.Value
	}
	return r.install(res, s.Disposal), nil
}

// deadline returns the context that ends when a stack, or one that holds it, has run out of time.
func (a *applying) deadline(path state.Path) context.Context {
	for ; path != state.Root; path = path.Owner().Stack {
		if ctx, ok := a.deadlines.Load(path); ok {
			return timeOnly(a.run.interrupt, ctx.(context.Context))
		}
	}
	return nil
}

// timeOnly ends with parent or at timed's deadline, but not when timed is cancelled because another resource failed.
func timeOnly(parent, timed context.Context) context.Context {
	at, _ := timed.Deadline()
	ctx, cancel := context.WithDeadline(parent, at)
	context.AfterFunc(ctx, cancel)
	return ctx
}
