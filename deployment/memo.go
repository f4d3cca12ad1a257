package deployment

import "sync"

// memo computes each key's value once, however many goroutines ask.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*memoEntry[V]
}

type memoEntry[V any] struct {
	done  chan struct{}
	value V
	err   error
}

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	m.mu.Lock()
	entry, started := m.entries[key]
	if !started {
		if m.entries == nil {
			m.entries = map[K]*memoEntry[V]{}
		}
		entry = &memoEntry[V]{done: make(chan struct{})}
		m.entries[key] = entry
	}
	m.mu.Unlock()
	if !started {
		entry.value, entry.err = compute()
		close(entry.done)
	}
	<-entry.done
	return entry.value, entry.err
}

func (m *memo[K, V]) has(key K) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entries[key] != nil
}

// values returns all that was computed without error.
func (m *memo[K, V]) values() map[K]V {
	m.mu.Lock()
	defer m.mu.Unlock()
	values := map[K]V{}
	for key, entry := range m.entries {
		select {
		case <-entry.done:
			if entry.err == nil {
				values[key] = entry.value
			}
		default:
		}
	}
	return values
}

func (m *memo[K, V]) forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}

// each runs f on all the items at once, and returns its errors by index. No
// failure cancels another call, since that could strand a change in flight.
func each[T any](items []T, f func(T) error) []error {
	errs := make([]error, len(items))
	var group sync.WaitGroup
	for i, item := range items {
		group.Go(func() { errs[i] = f(item) })
	}
	group.Wait()
	return errs
}

// together runs the functions at once, and returns the error of the first that has one.
func together(fs ...func() error) error {
	return firstOf(each(fs, func(f func() error) error { return f() }))
}

func firstOf(errs []error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
