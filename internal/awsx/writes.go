package awsx

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
)

// Writes counts the calls under a context that may have changed something.
type Writes struct {
	count atomic.Int64
	outer *Writes
}

type writesKey struct{}

// CountWrites starts a count. One that is under way in ctx goes on too.
func CountWrites(ctx context.Context) (context.Context, *Writes) {
	w := &Writes{}
	w.outer, _ = ctx.Value(writesKey{}).(*Writes)
	return context.WithValue(ctx, writesKey{}, w), w
}

// None reports whether every call so far only read, or was plainly refused.
func (w *Writes) None() bool { return w.count.Load() == 0 }

// countWrite records the outcome of one attempt.
func countWrite(ctx context.Context, err error) {
	w, _ := ctx.Value(writesKey{}).(*Writes)
	if w == nil || turnedAway(err) || onlyReads(awsmiddleware.GetOperationName(ctx)) {
		return
	}
	for ; w != nil; w = w.outer {
		w.count.Add(1)
	}
}

// turnedAway reports whether AWS answered that it did not act on a request.
func turnedAway(err error) bool { return Status(err) >= 400 && Status(err) < 500 && !Ambiguous(err) }

// Refusal reports whether AWS turned a call down for what it asked, or for who asked.
func Refusal(err error) bool { return turnedAway(err) && !Passing(err) }

func onlyReads(operation string) bool {
	return slices.ContainsFunc([]string{"Get", "List", "Describe", "Head", "AssumeRole"}, func(verb string) bool {
		return strings.HasPrefix(operation, verb)
	})
}
