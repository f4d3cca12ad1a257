package exports

import (
	"context"
	"errors"
	"strings"

	"github.com/unfold/unfold/state"
)

// A stack cannot see the records of other accounts and regions. So one that reads its outputs
// from there leaves a mark beside its state. A mark says only where to look: the reader's record is the truth.

// Reader is a stack that reads another's outputs.
type Reader struct{ Name, Account, Region string }

// Marks are those that readers have left for one stack.
type Marks struct {
	Stacks state.Stacks
	Name   string
}

func (m Marks) folder() string {
	return "readers/" + m.Stacks.Account + "/" + m.Stacks.Region + "/" + m.Name + "/"
}

func (m Marks) key(r Reader) string { return m.folder() + r.Account + "/" + r.Region + "/" + r.Name }

// Location is how a user would name a reader's mark.
func (m Marks) Location(r Reader) string { return m.Stacks.Store.Location(m.key(r)) }

// Add leaves a reader's mark.
func (m Marks) Add(ctx context.Context, r Reader) error {
	_, err := m.Stacks.Store.Put(ctx, m.key(r), []byte("{}"), state.Whatever)
	return err
}

// Remove takes a missing mark for no error.
func (m Marks) Remove(ctx context.Context, r Reader) error {
	return m.Stacks.Store.Delete(ctx, m.key(r), state.Whatever)
}

// Readers lists the stacks that have left a mark.
func (m Marks) Readers(ctx context.Context) (readers []Reader, err error) {
	listed, err := m.Stacks.Store.List(ctx, m.folder())
	if errors.Is(err, state.ErrNoBucket) {
		return nil, nil
	}
	for _, mark := range listed {
		if parts := strings.Split(strings.TrimPrefix(mark.Key, m.folder()), "/"); len(parts) == 3 {
			readers = append(readers, Reader{Account: parts[0], Region: parts[1], Name: parts[2]})
		}
	}
	return readers, err
}
