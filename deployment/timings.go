package deployment

import (
	"slices"
	"sync"
	"time"
)

// stopwatch records the links of a stack's critical path.
type stopwatch struct {
	began time.Time
	mu    sync.Mutex
	links []Timing
}

func (s *stopwatch) add(links ...Timing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.links = append(s.links, links...)
}

func (s *stopwatch) stage(name string) (done func()) {
	start := time.Since(s.began)
	return func() { s.add(Timing{Name: name, Start: start, Elapsed: time.Since(s.began) - start}) }
}

// criticalPath follows, back from the task that ended last, the dependency that kept each waiting longest.
func criticalPath(tasks []*task) (path []Timing) {
	latest := map[*task]*task{} // the last task to work among each task and what it depends on
	later := func(a, b *task) *task {
		if a == nil || b != nil && b.end > a.end {
			return b
		}
		return a
	}
	gate := func(t *task) (last *task) {
		for _, dep := range t.deps {
			last = later(last, latest[dep])
		}
		return last
	}
	var last *task
	for _, t := range tasks {
		if latest[t] = t; t.end == 0 {
			latest[t] = gate(t)
		}
		last = later(last, latest[t])
	}
	for t := last; t != nil; t = gate(t) {
		if len(t.inner) > 0 {
			path = slices.Concat(t.inner, path)
		} else {
			path = slices.Insert(path, 0, Timing{t.Address.String(), t.Type, t.start, t.end - t.start})
		}
	}
	return path
}
