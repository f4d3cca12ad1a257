package macro

import (
	"context"
	"os"

	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template/expand"
)

// Prefetch starts to read from the state bucket the entry that Expand would want for a request, so
// that the read overlaps the caller's own. It does so only on a machine that has no cache yet. The
// request may be a guess: a wrong one costs a call, and changes no result.
func (x *Expander) Prefetch(req Request) {
	if x.opts.Store == nil || x.opts.OutputDir == "" || x.opts.LocalOnly {
		return
	}
	if _, err := os.Stat(string(x.cacheDir())); err == nil {
		return
	}
	macros, err := expand.Macros(req.Root)
	if err != nil || len(macros) == 0 {
		return
	}
	j, err := x.newJob(req, macros)
	if err != nil || j.local {
		return
	}
	slot := j.cacheSlot(x.backgroundCtx)
	if slot.refusal != "" {
		return
	}
	key := bucketKey(slot.inputs.Key())
	read := &earlyRead{done: make(chan struct{})}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.earlyReads[key] = read
	x.background.Go(func() {
		defer close(read.done)
		ctx, cancel := context.WithTimeout(x.backgroundCtx, x.timing.call)
		defer cancel()
		read.object, read.err = x.opts.Store.Get(ctx, key)
	})
}

// earlyRead is a read that Prefetch began. Its result is set once done is closed.
type earlyRead struct {
	done   chan struct{}
	object state.Object
	err    error
}

// readBucket gets an object of the state bucket. An early read of it serves once, since the run may then write it.
func (x *Expander) readBucket(ctx context.Context, key string) (state.Object, error) {
	x.mu.Lock()
	read := x.earlyReads[key]
	delete(x.earlyReads, key)
	x.mu.Unlock()
	if read == nil {
		return x.opts.Store.Get(ctx, key)
	}
	select {
	case <-read.done:
		return read.object, read.err
	case <-ctx.Done():
		return state.Object{}, context.Cause(ctx)
	}
}
