package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"sync"
	"time"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/parallel"
)

const (
	// leaseTerm is how long others wait after the last renewal before they take the lock.
	leaseTerm = 100 * time.Second
	// leaseSafe is how long the holder trusts it. The gap lets calls in flight land.
	leaseSafe  = 70 * time.Second
	renewEvery = 15 * time.Second
)

// ErrLockLost means that the lease ran out or was taken, so the holder must stop.
var ErrLockLost = errors.New("the lock on the stack was lost: this run stopped, and the next one resumes it")

// Holder says who holds a lock.
type Holder struct {
	Version   int       `json:"version"`
	Nonce     string    `json:"nonce"`
	User      string    `json:"user"`
	Host      string    `json:"host"`
	PID       int       `json:"pid"`
	Operation string    `json:"operation"`
	Since     time.Time `json:"since"`
	Renewals  int       `json:"renewals"`
}

func (h Holder) String() string {
	if h.Nonce == "" {
		return "an unknown holder"
	}
	return fmt.Sprintf("%s@%s (process %d, %s since %s)", h.User, h.Host, h.PID, h.Operation, h.Since.Format(time.RFC3339))
}

// LockedError means that another run holds the lock.
type LockedError struct {
	Stack  string
	Holder Holder
}

func (e *LockedError) Error() string {
	return fmt.Sprintf("%[1]s is locked by %[2]s; wait for it with --lock-timeout, or, if that run is dead, "+
		"let its lease run out or run `unfold state unlock %[1]s`", e.Stack, e.Holder)
}

// LockOptions says how to take a lock.
type LockOptions struct {
	// Operation is shown to those who find the lock held, and kept in the record.
	Operation string
	// Wait is how long to wait for another holder.
	Wait time.Duration
	// Waiting is told once whom we wait for.
	Waiting func(Holder)
	// NoCreate returns ErrNoBucket rather than make the state bucket.
	NoCreate bool
	// Principal is the caller's ARN, which the record keeps.
	Principal string
}

// Lock is a lease on one stack, renewed in the background until Release.
type Lock struct {
	stacks    Stacks
	name      string
	principal string
	alive     *liveness
	now       func() time.Time
	lost      context.Context
	lose      context.CancelCauseFunc

	writing parallel.Mutex // held across a write of the lock object
	holder  Holder
	etag    ETag
	// sent is when the write under way was first tried. Any try may be the one that landed, and began the lease.
	sent time.Time

	mu      sync.Mutex
	renewed time.Time
}

// Lock takes a stack's lock. An attempt under way runs to its end even when
// ctx ends, so that no lock is left that nobody knows of.
func (s Stacks) Lock(ctx context.Context, name string, opts LockOptions) (*Lock, error) {
	l := &Lock{stacks: s, name: name, principal: opts.Principal, now: time.Now, holder: me(opts.Operation)}
	l.lost, l.lose = context.WithCancelCause(context.Background())
	l.alive = announceAlive(l.holder.Nonce)
	deadline := time.Now().Add(opts.Wait)
	pace := awsx.Pace{First: 100 * time.Millisecond, Min: 500 * time.Millisecond, Max: 2 * time.Second}
	surelyNotOurs := true
	err := awsx.Clock{}.Poll(ctx, pace, "", func() (bool, error) {
		err := l.attempt(context.WithoutCancel(ctx), opts.NoCreate)
		held, isHeld := errors.AsType[*LockedError](err)
		// After any other failure the write may have landed: stay recognisable as dead.
		surelyNotOurs = isHeld || errors.Is(err, ErrNoBucket)
		if !isHeld || !time.Now().Before(deadline) {
			return true, err
		}
		if opts.Waiting != nil {
			opts.Waiting(held.Holder)
			opts.Waiting = nil
		}
		return false, nil
	})
	if err != nil {
		l.alive.end(surelyNotOurs)
		return nil, err
	}
	go l.keep()
	return l, nil
}

func me(operation string) Holder {
	h := Holder{Version: formatVersion, Nonce: NewToken(), User: "unknown", PID: os.Getpid(), Operation: operation, Since: time.Now().UTC().Truncate(time.Second)}
	h.Host, _ = os.Hostname()
	if u, err := user.Current(); err == nil {
		h.User = u.Username
	}
	return h
}

func (l *Lock) key() string { return l.stacks.key(lockPrefix, l.name) }

func (l *Lock) attempt(ctx context.Context, noCreate bool) error {
	put := l.stacks.Store.Put
	if bucket, ok := l.stacks.Store.(*S3Store); ok && noCreate {
		put = bucket.putExisting
	}
	var rival Holder
	for try, was := 0, Absent; try < 8; try++ {
		if err := l.store(ctx, put, was); !errors.Is(err, ErrConflict) {
			if err == nil && was != Absent {
				forgetDead(rival.Nonce)
			}
			return err
		}
		obj, err := l.stacks.Store.Get(ctx, l.key())
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		rival = readHolder(obj.Data)
		was = obj.ETag
		if err == nil && obj.Age < leaseTerm && (rival.Host != l.holder.Host || !knownDead(rival.Nonce)) {
			break
		}
	}
	return &LockedError{l.name, rival}
}

// readHolder is lenient: a lock that cannot be read is still held until its lease ends.
func readHolder(data []byte) Holder {
	var h Holder
	_ = decode(data, &h, &h.Version)
	return h
}

func (l *Lock) store(ctx context.Context, put func(context.Context, string, []byte, ETag) (ETag, error), was ETag) error {
	data, err := encode(l.holder)
	if err != nil {
		return err
	}
	if l.sent.IsZero() {
		l.sent = l.now()
	}
	began := l.sent
	etag, err := put(ctx, l.key(), data, was)
	if err == nil || errors.Is(err, ErrConflict) {
		l.sent = time.Time{}
	}
	if err == nil {
		l.etag = etag
		l.holder.Renewals++ // not before: after a lost reply the same bytes must be sent again
		l.mu.Lock()
		l.renewed = began
		l.mu.Unlock()
	}
	return err
}

func (l *Lock) keep() {
	for {
		select {
		case <-l.lost.Done():
			return
		case <-time.After(renewEvery):
			l.renew()
		}
	}
}

func (l *Lock) renew() {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.Check() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), renewEvery)
	defer cancel()
	if err := l.store(ctx, l.stacks.Store.Put, l.etag); errors.Is(err, ErrConflict) {
		l.lose(ErrLockLost)
	}
}

// Check returns ErrLockLost once the lease can no longer be trusted.
func (l *Lock) Check() error {
	l.mu.Lock()
	now := l.now()
	renewed := l.renewed
	l.mu.Unlock()
	// The monotonic clock stops while a laptop sleeps, and the wall clock can be set back: ask both.
	if now.Sub(renewed) > leaseSafe || now.Round(0).Sub(renewed.Round(0)) > leaseSafe {
		l.lose(ErrLockLost)
	}
	return context.Cause(l.lost)
}

// Context ends when the lock is lost or released.
func (l *Lock) Context() context.Context { return l.lost }

// Release gives the lock up. It never removes a successor's.
func (l *Lock) Release(ctx context.Context) error {
	l.lose(ErrLockLost)
	l.writing.Lock()
	defer l.writing.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	err := l.stacks.Store.Delete(ctx, l.key(), l.etag)
	if errors.Is(err, ErrConflict) {
		// Either a successor holds it, or a renewal landed whose reply we missed.
		var obj Object
		if obj, err = l.stacks.Store.Get(ctx, l.key()); errors.Is(err, ErrNotFound) {
			err = nil
		} else if err == nil && readHolder(obj.Data).Nonce == l.holder.Nonce {
			err = l.stacks.Store.Delete(ctx, l.key(), obj.ETag)
		}
	}
	l.alive.end(err == nil)
	return err
}

// Holder returns who holds a stack's lock, and a function that removes that
// holder's lock and no later one. It returns ErrNotFound when there is none.
func (s Stacks) Holder(ctx context.Context, name string) (Holder, func(context.Context) error, error) {
	key := s.key(lockPrefix, name)
	obj, err := s.Store.Get(ctx, key)
	holder := readHolder(obj.Data)
	return holder, func(ctx context.Context) error {
		now, err := s.Store.Get(ctx, key) // a live holder may have renewed since
		if errors.Is(err, ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		if next := readHolder(now.Data); next.Nonce != holder.Nonce {
			return &LockedError{name, next}
		}
		return s.Store.Delete(ctx, key, now.ETag)
	}, err
}
