// Package memo computes a value once for each key, however many goroutines ask.
package memo

import "sync"

// Map remembers results by key, failures too. Its zero value is ready.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct {
	done  chan struct{}
	value V
	err   error
}

// Get returns the key's result. The first caller computes it, and the others wait.
func (m *Map[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	m.mu.Lock()
	e, started := m.entries[key]
	if !started {
		if m.entries == nil {
			m.entries = map[K]*entry[V]{}
		}
		e = &entry[V]{done: make(chan struct{})}
		m.entries[key] = e
	}
	m.mu.Unlock()
	if !started {
		e.value, e.err = compute()
		close(e.done)
	}
	<-e.done
	return e.value, e.err
}

// Has reports whether the key's result is known or being computed.
func (m *Map[K, V]) Has(key K) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entries[key] != nil
}

// Values returns all that has been computed without error.
func (m *Map[K, V]) Values() map[K]V {
	m.mu.Lock()
	defer m.mu.Unlock()
	values := map[K]V{}
	for key, e := range m.entries {
		select {
		case <-e.done:
			if e.err == nil {
				values[key] = e.value
			}
		default:
		}
	}
	return values
}

// Forget makes the next Get of the key compute it again.
func (m *Map[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}
