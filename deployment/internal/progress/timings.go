package progress

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// Timing is one link of a critical path.
type Timing struct {
	Name, Type     string
	Start, Elapsed time.Duration
}

// Stopwatch records the links of a stack's critical path.
type Stopwatch struct {
	began time.Time
	mu    sync.Mutex
	links []Timing
}

// NewStopwatch starts one.
func NewStopwatch() *Stopwatch { return &Stopwatch{began: time.Now()} }

// Elapsed is the time since the start.
func (s *Stopwatch) Elapsed() time.Duration { return time.Since(s.began) }

// Add records links that were timed elsewhere.
func (s *Stopwatch) Add(links ...Timing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.links = append(s.links, links...)
}

// Stage starts a link, and returns the function that ends it.
func (s *Stopwatch) Stage(name string) (done func()) {
	start := s.Elapsed()
	return func() { s.Add(Timing{Name: name, Start: start, Elapsed: s.Elapsed() - start}) }
}

// Links returns the links in the order of their start.
func (s *Stopwatch) Links() []Timing {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(s.links), func(a, b Timing) int { return cmp.Compare(a.Start, b.Start) })
}
