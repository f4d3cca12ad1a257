package awsx

import (
	"context"
	"sync"
)

// limiter bounds one service's calls in flight. It sets no bound until the
// service throttles; then it halves the bound, and widens it again by one for
// each round of calls that succeed.
type limiter struct {
	mu       sync.Mutex
	limit    float64 // 0 until the first throttle
	inFlight int
	round    int // counts cuts, so that one burst of refusals cuts once
	waiting  []chan struct{}
}

func (l *limiter) acquire(ctx context.Context) (release func(throttled bool), err error) {
	l.mu.Lock()
	turn := make(chan struct{})
	l.waiting = append(l.waiting, turn)
	l.admit()
	l.mu.Unlock()

	select {
	case <-turn:
	case <-ctx.Done():
		go func() { <-turn; l.release(-1, false) }()
		return nil, ctx.Err()
	}
	l.mu.Lock()
	round := l.round
	l.mu.Unlock()
	return func(throttled bool) { l.release(round, throttled) }, nil
}

func (l *limiter) release(round int, throttled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case round != l.round:
	case throttled:
		l.limit = max(1, float64(l.inFlight)/2)
		l.round++
	case l.limit > 0:
		l.limit += 1 / l.limit
	}
	l.inFlight--
	l.admit()
}

func (l *limiter) admit() {
	for len(l.waiting) > 0 && (l.limit == 0 || l.inFlight < int(l.limit)) {
		l.inFlight++
		close(l.waiting[0])
		l.waiting = l.waiting[1:]
	}
}
