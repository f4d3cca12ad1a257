// Package store keeps the sandbox's records: sorted tables changed in transactions, and blobs.
//
// A store on a folder appends each transaction to a log as one line, under a file lock, before the
// transaction returns. Each process replays the lines that it has yet to see, so several can share
// the folder, and a kill loses at most the unanswered request.
package store

import (
	"iter"
	"maps"
	"slices"
	"sync"
)

// Store is a set of named tables of JSON records.
type Store struct {
	mu     sync.Mutex
	tables map[string]*table
	log    *log // nil in memory
	blobs  sync.Map
	dir    string
}

type table struct {
	rows map[string][]byte
	keys []string // sorted
}

// Open returns the store kept in dir, or a new one in memory if dir is empty.
func Open(dir string) (*Store, error) {
	s := &Store{tables: map[string]*table{}, dir: dir}
	if dir == "" {
		return s, nil
	}
	var err error
	if s.log, err = openLog(dir); err != nil {
		return nil, err
	}
	return s, s.Update(func(*Tx) error { return s.log.compact(s) })
}

// Update runs fn alone. If fn fails or panics, none of its changes remain.
func (s *Store) Update(fn func(*Tx) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.log != nil {
		release, err := s.log.acquire(s)
		if err != nil {
			return err
		}
		defer release()
	}
	tx := &Tx{s: s}
	defer func() {
		for _, c := range slices.Backward(tx.undo) {
			s.apply(c)
		}
	}()
	if err := fn(tx); err != nil {
		return err
	}
	if s.log != nil && len(tx.redo) > 0 {
		if err := s.log.append(tx.redo); err != nil {
			return err
		}
	}
	tx.undo = nil
	s.Discard(tx.dropped...)
	return nil
}

func (s *Store) apply(c change) {
	t := s.tables[c.Table]
	if t == nil {
		t = &table{rows: map[string][]byte{}}
		s.tables[c.Table] = t
	}
	i, exists := slices.BinarySearch(t.keys, c.Key)
	switch {
	case c.Value != nil:
		if !exists {
			t.keys = slices.Insert(t.keys, i, c.Key)
		}
		t.rows[c.Key] = c.Value
	case exists:
		t.keys = slices.Delete(t.keys, i, i+1)
		delete(t.rows, c.Key)
	}
}

// Tx is a transaction. It must not be used after Update returns.
type Tx struct {
	s          *Store
	redo, undo []change
	dropped    []string
}

// Get returns a record, or nil.
func (tx *Tx) Get(table, key string) []byte {
	if t := tx.s.tables[table]; t != nil {
		return t.rows[key]
	}
	return nil
}

// Put sets a record to a JSON value. A nil value deletes it.
func (tx *Tx) Put(table, key string, value []byte) {
	c := change{table, key, value}
	tx.undo = append(tx.undo, change{table, key, tx.Get(table, key)})
	tx.redo = append(tx.redo, c)
	tx.s.apply(c)
}

// Try runs fn, and takes its changes back if it fails. The transaction goes on.
func (tx *Tx) Try(fn func() error) error {
	changes, dropped := len(tx.undo), len(tx.dropped)
	err := fn()
	if err != nil {
		for _, c := range slices.Backward(tx.undo[changes:]) {
			tx.s.apply(c)
		}
		tx.undo, tx.redo, tx.dropped = tx.undo[:changes], tx.redo[:changes], tx.dropped[:dropped]
	}
	return err
}

// Keys yields a table's keys in order, from the first that is not before from. The loop may change the table.
func (tx *Tx) Keys(table, from string) iter.Seq[string] {
	return func(yield func(string) bool) {
		t := tx.s.tables[table]
		if t == nil {
			return
		}
		for i, _ := slices.BinarySearch(t.keys, from); i < len(t.keys); {
			key := t.keys[i]
			if !yield(key) {
				return
			}
			var found bool
			if i, found = slices.BinarySearch(t.keys, key); found {
				i++
			}
		}
	}
}

// Tables returns the names of all tables, in order.
func (tx *Tx) Tables() []string { return slices.Sorted(maps.Keys(tx.s.tables)) }

// Drop discards blobs once the transaction has committed.
func (tx *Tx) Drop(blobs ...string) { tx.dropped = append(tx.dropped, blobs...) }
