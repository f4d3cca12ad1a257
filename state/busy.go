package state

import (
	"context"
	"errors"
	"net/url"
	"strings"
)

// CheckIdle returns a *LockedError if a live run holds the lock of any stack.
func (s Stacks) CheckIdle(ctx context.Context) error {
	locks, err := s.Store.List(ctx, s.folder(lockPrefix))
	if err != nil {
		return err
	}
	for _, lock := range locks {
		obj, err := s.Store.Get(ctx, lock.Key)
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		if isAlive(obj) {
			name, _ := url.PathUnescape(strings.TrimSuffix(strings.TrimPrefix(lock.Key, s.folder(lockPrefix)), ".json"))
			return &LockedError{name, readHolder(obj.Data)}
		}
	}
	return nil
}
