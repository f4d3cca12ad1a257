package parallel

import "sync"

// Mutex is for a lock that is held across a call to AWS. Its zero value is unlocked.
// Waiting for it, unlike for a [sync.Mutex], lets the clock of a synctest bubble run.
type Mutex struct {
	once sync.Once
	held chan struct{}
}

// Lock waits until the mutex is free, and takes it.
func (m *Mutex) Lock() {
	m.once.Do(func() { m.held = make(chan struct{}, 1) })
	m.held <- struct{}{}
}

// Unlock frees the mutex, which the caller holds.
func (m *Mutex) Unlock() { <-m.held }
