package awsx

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
)

// Writes tells whether the calls under a context may have changed something.
type Writes struct {
	applied, doubtful atomic.Bool
	outer             *Writes
}

type writesKey struct{}

// CountWrites starts a count. One that is under way in ctx goes on too.
func CountWrites(ctx context.Context) (context.Context, *Writes) {
	w := &Writes{}
	w.outer, _ = ctx.Value(writesKey{}).(*Writes)
	return context.WithValue(ctx, writesKey{}, w), w
}

// None reports whether every call so far only read, or was plainly refused.
func (w *Writes) None() bool { return !w.applied.Load() && w.Certain() }

// Certain reports whether AWS said of every write that it was applied, or that it was refused.
func (w *Writes) Certain() bool { return !w.doubtful.Load() }

// countWrite records the outcome of one attempt.
func countWrite(ctx context.Context, err error) {
	w, _ := ctx.Value(writesKey{}).(*Writes)
	if w == nil || turnedAway(err) || onlyReads(awsmiddleware.GetOperationName(ctx)) {
		return
	}
	for ; w != nil; w = w.outer {
		if err == nil {
			w.applied.Store(true)
		} else {
			w.doubtful.Store(true)
		}
	}
}

// turnedAway reports whether AWS answered that it did not act on a request.
func turnedAway(err error) bool {
	return throttled(err) || (Status(err) >= 400 && Status(err) < 500 && !Ambiguous(err))
}

// Refusal reports whether AWS turned a call down for what it asked, or for who asked.
func Refusal(err error) bool { return turnedAway(err) && !Passing(err) }

func onlyReads(operation string) bool {
	return slices.ContainsFunc([]string{"Get", "List", "Describe", "Head", "AssumeRole"}, func(verb string) bool {
		return strings.HasPrefix(operation, verb)
	})
}
