package awsx

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

const (
	// longWait is when the user is told what a wait is for.
	longWait = 5 * time.Second
	// roundTrip is about how long a call takes.
	roundTrip = 25 * time.Millisecond
	// LongestInterval leaves room for the poll itself within the 2 s by which a wait may outlast its work.
	LongestInterval = 1900 * time.Millisecond
	// longestHint bounds [Pace.NotBefore], which is a time by AWS's clock and not by ours.
	longestHint = time.Minute
	// longestBackoff is where the pauses of [Tries] stop growing.
	longestBackoff = 5 * time.Second
)

// Pace is the timing of a poll.
type Pace struct {
	// First is the first interval: the least time that the work takes.
	First time.Duration
	// Usual, if set, is about how long it takes. Polls are then no closer than a tenth of that.
	Usual time.Duration
	// Min and Max bound each later interval. They default to a round trip, and to just under 2 s.
	Min, Max time.Duration
	// Limit is when the poll fails. Zero means never.
	Limit time.Duration
	// NotBefore, if set, returns when the service has asked to be polled next, or nil.
	NotBefore func() *time.Time
}

// interval is the time from one poll's start to the next. It keeps a wait from overshooting by more
// than a tenth of its own time or of the usual one, and ever by more than 2 s, unless the service asks for that.
func (p Pace) interval(waited, took time.Duration) time.Duration {
	next := min(max(cmp.Or(p.Min, roundTrip), max(waited, p.Usual)/10), cmp.Or(p.Max, LongestInterval))
	if waited == 0 {
		next = p.First
	}
	next = min(next, LongestInterval)
	if p.NotBefore != nil && p.NotBefore() != nil {
		next = max(next, min(time.Until(*p.NotBefore())+took, longestHint))
	}
	return max(next, took)
}

// Poll calls done until it says so or fails, the first time at once.
// What completes "waiting for", and a long wait is announced under [Reporting] unless it is empty.
func (c Clock) Poll(ctx context.Context, pace Pace, what string, done func() (bool, error)) error {
	for waited := time.Duration(0); ; {
		began := time.Now()
		if ok, err := done(); ok || err != nil {
			return err
		}
		if pace.Limit > 0 && waited >= pace.Limit {
			return fmt.Errorf("gave up after %s of waiting for %s", pace.Limit, what)
		}
		took := time.Since(began)
		interval := pace.interval(waited, took)
		announce(ctx, waited, interval, what)
		if err := c.Sleep(ctx, interval-took); err != nil {
			return err
		}
		waited += interval
	}
}

// Backoff decides, after a number of tries and pauses that add up to slept, whether a failure earns another try, and when.
type Backoff func(err error, tries int, slept time.Duration) (pause time.Duration, again bool)

// Tries allows a number of tries for the errors that may pass. The pauses double from the first.
func Tries(most int, first time.Duration, mayPass func(error) bool) Backoff {
	return func(err error, tries int, _ time.Duration) (time.Duration, bool) {
		return min(first<<min(tries-1, 16), max(first, longestBackoff)), tries < most && mayPass(err)
	}
}

// Patience tries again for as long as limit allows each error, which is zero for one that will not pass.
func Patience(limit func(error) time.Duration) Backoff {
	return func(err error, _ int, slept time.Duration) (time.Duration, bool) {
		return min(max(250*time.Millisecond, slept/5), LongestInterval), slept < limit(err)
	}
}

// Retry repeats step until it succeeds or backoff gives up. It returns the last failure, or the cause of an interruption.
// The SDK has already retried throttling and faults: this is for refusals that mean "not yet".
func (c Clock) Retry(ctx context.Context, backoff Backoff, step func() error) error {
	var slept time.Duration
	for tries := 1; ; tries++ {
		err := step()
		if err == nil {
			return nil
		}
		pause, again := backoff(err, tries, slept)
		if !again {
			return err
		}
		announce(ctx, slept, pause, "AWS to stop refusing: "+Explain(err))
		if interrupted := c.Sleep(ctx, pause); interrupted != nil {
			return interrupted
		}
		slept += pause
	}
}

// announce tells the user what a wait is for, if the next pause is the one that makes it a long one.
func announce(ctx context.Context, waited, pause time.Duration, what string) {
	if what != "" && waited < longWait && waited+pause >= longWait {
		report(ctx, what)
	}
}

type waitingKey struct{}

// Reporting makes long polls, retries and throttled calls under ctx say so, in a phrase that completes "waiting for".
func Reporting(ctx context.Context, waiting func(what string)) context.Context {
	return context.WithValue(ctx, waitingKey{}, waiting)
}

func report(ctx context.Context, what string) {
	if waiting, _ := ctx.Value(waitingKey{}).(func(string)); waiting != nil {
		waiting(what)
	}
}
