package kit

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// Propagation is how long a new role or policy may take to be seen by other services.
const Propagation = time.Minute

// Pace is a type's timing: the pause grows from First to Max, and the wait fails after Limit.
type Pace struct{ First, Max, Limit time.Duration }

// next grows a pause slowly, so that a wait overshoots by about a fifth at worst.
func (p Pace) next(waited time.Duration) time.Duration { return min(max(p.First, waited/5), p.Max) }

// Wait polls until done says so, the first time at once. What completes "waiting for".
func (c *Call) Wait(ctx context.Context, pace Pace, what string, done func() (bool, error)) error {
	for waited := time.Duration(0); ; waited += pace.next(waited) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if waited >= pace.Limit {
			return fmt.Errorf("gave up after %s of waiting for %s", pace.Limit, what)
		}
		if err := c.AWS.Sleep(ctx, pace.next(waited)); err != nil {
			return err
		}
	}
}

// Retry repeats step while its error holds a fragment in notYet, for as long as that fragment allows.
func (c *Call) Retry(ctx context.Context, notYet map[string]time.Duration, step func() error) error {
	return c.retry(ctx, func(err error) time.Duration { return patience(notYet, err) }, step)
}

func (c *Call) retry(ctx context.Context, limit func(error) time.Duration, step func() error) error {
	pace := Pace{First: 250 * time.Millisecond, Max: 5 * time.Second}
	for waited := time.Duration(0); ; waited += pace.next(waited) {
		err := step()
		if err == nil || waited >= limit(err) {
			return err
		}
		if err := c.AWS.Sleep(ctx, pace.next(waited)); err != nil {
			return err
		}
	}
}

func patience(notYet map[string]time.Duration, err error) (longest time.Duration) {
	text := strings.ToLower(err.Error())
	for fragment, limit := range notYet {
		if strings.Contains(text, strings.ToLower(fragment)) {
			longest = max(longest, limit)
		}
	}
	return longest
}

// Steps is a list of calls.
type Steps []func() error

// Add appends a step.
func (s *Steps) Add(step func() error) { *s = append(*s, step) }

// If appends a step when it is needed.
func (s *Steps) If(needed bool, step func() error) {
	if needed {
		s.Add(step)
	}
}

// InOrder runs the steps one by one, up to the first that fails.
func (s Steps) InOrder() error {
	for _, step := range s {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// Together runs the steps at once. One that fails cuts no other short.
func (s Steps) Together() error {
	return Each(s, func(step func() error) error { return step() })
}

// Each runs step on all the items at once, and returns the first error when all have ended.
func Each[T any](items []T, step func(T) error) error {
	if len(items) == 1 {
		return step(items[0])
	}
	var group errgroup.Group
	group.SetLimit(32)
	for _, item := range items {
		group.Go(func() error { return step(item) })
	}
	return group.Wait()
}

// Pager is an SDK paginator whose options are O.
type Pager[Page, O any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*O)) (Page, error)
}

// All gathers the items of every page.
func All[Page, O, T any](ctx context.Context, pager Pager[Page, O], items func(Page) []T) ([]T, error) {
	var all []T
	for pager.HasMorePages() {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)
	}
	return all, nil
}
