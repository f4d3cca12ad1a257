// Package state keeps what unfold knows about deployed stacks: one record per
// stack, a journal of the run in progress, and a lock.
package state

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"time"
)

var (
	// ErrNotFound means that there is no such object or stack.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that a conditional write lost to another writer.
	ErrConflict = errors.New("another run wrote it first")
	// ErrNoBucket is the ErrNotFound of a store that has not been made yet.
	ErrNoBucket error = noBucket{}
)

type noBucket struct{}

func (noBucket) Error() string { return "the state bucket does not exist" }
func (noBucket) Unwrap() error { return ErrNotFound }

// ETag identifies one version of an object, as a write's condition.
type ETag string

const (
	// Absent is the condition that the object does not exist.
	Absent ETag = ""
	// Whatever is no condition, for objects whose content is the same whoever writes it.
	Whatever ETag = "*"
)

// Object is a stored value.
type Object struct {
	Data []byte
	ETag ETag
	// Age is the time since it was written, by the store's clock, not ours.
	Age time.Duration
}

// Listed describes an object, or one of its versions.
type Listed struct {
	Key      string
	Version  string
	Modified time.Time
	// ETag is set by List, if the store knows it without reading the object.
	ETag ETag
}

// Store holds objects by key. Reads never create anything.
type Store interface {
	// Get returns ErrNotFound for a missing object.
	Get(ctx context.Context, key string) (Object, error)
	// Put writes data if the object's ETag is still `was`, and else returns
	// ErrConflict. It makes the store on first use. A retry may collide with its
	// own first attempt, so finding the same bytes there is success: data that two
	// writers might both send must hold a nonce.
	Put(ctx context.Context, key string, data []byte, was ETag) (ETag, error)
	// Delete removes the object if its ETag is still `was`. A missing one is no error.
	Delete(ctx context.Context, key string, was ETag) error
	// List returns every object whose key has the prefix, sorted by key.
	List(ctx context.Context, prefix string) ([]Listed, error)
	// Versions returns the kept versions of an object, newest first.
	Versions(ctx context.Context, key string) ([]Listed, error)
	// GetVersion returns the data of a version that Versions listed.
	GetVersion(ctx context.Context, key, version string) ([]byte, error)
	// Location is how a user would name the object.
	Location(key string) string
}

// NewToken returns 32 random hexadecimal digits.
func NewToken() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // never fails
	return hex.EncodeToString(b[:])
}
