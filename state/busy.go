package state

import (
	"context"
	"errors"
	"net/url"
	"os"
	"strings"
)

// CheckIdle returns a *LockedError if a live run holds the lock of any stack.
func (s Stacks) CheckIdle(ctx context.Context) error {
	locks, err := s.Store.List(ctx, s.folder(lockPrefix))
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	for _, lock := range locks {
		obj, err := s.Store.Get(ctx, lock.Key)
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		holder := readHolder(obj.Data)
		diedHere := holder.Host == host && knownDead(holder.Nonce)
		if obj.Age < leaseTerm && !diedHere {
			name, _ := url.PathUnescape(strings.TrimSuffix(strings.TrimPrefix(lock.Key, s.folder(lockPrefix)), ".json"))
			return &LockedError{name, holder}
		}
	}
	return nil
}
