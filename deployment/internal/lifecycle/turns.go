package lifecycle

import (
	"slices"

	"github.com/unfold/unfold/internal/memo"
	"github.com/unfold/unfold/internal/parallel"
)

// turns lets one resource at a time write to a thing that takes one write at a time, such as a function's policy.
type turns struct {
	locks memo.Map[string, *parallel.Mutex]
}

// take waits until no other resource is writing to any of the things.
func (t *turns) take(things []string) (done func()) {
	var held []*parallel.Mutex
	// Everyone locks in one order, so there is no deadlock.
	for _, thing := range slices.Compact(slices.Sorted(slices.Values(things))) {
		lock, _ := t.locks.Get(thing, func() (*parallel.Mutex, error) { return &parallel.Mutex{}, nil })
		lock.Lock()
		held = append(held, lock)
	}
	return func() {
		for _, lock := range held {
			lock.Unlock()
		}
	}
}
