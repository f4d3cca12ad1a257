package apply

import (
	"slices"

	"github.com/unfold/unfold/deployment/internal/progress"
)

// criticalPath follows, back from the task that ended last, the dependency that kept each waiting longest.
func criticalPath(tasks []*task) (path []progress.Timing) {
	// lastToWork maps each task to the one that ended last among it and all that it depends on.
	lastToWork := map[*task]*task{}
	later := func(a, b *task) *task {
		if a == nil || (b != nil && b.end > a.end) {
			return b
		}
		return a
	}
	waitedFor := func(t *task) (last *task) {
		for _, dep := range t.deps {
			last = later(last, lastToWork[dep])
		}
		return last
	}
	var last *task
	for _, t := range tasks {
		lastToWork[t] = t
		if t.end == 0 {
			lastToWork[t] = waitedFor(t)
		}
		last = later(last, lastToWork[t])
	}
	for t := last; t != nil; t = waitedFor(t) {
		links := t.inner
		if len(links) == 0 {
			links = []progress.Timing{{Name: t.step.Address.String(), Type: t.step.Type, Start: t.start, Elapsed: t.end - t.start}}
		}
		path = slices.Concat(links, path)
	}
	return path
}
