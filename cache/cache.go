// Package cache keeps JSON values under the hash of what they were made from,
// in tiers. An entry that cannot be trusted is a miss, never an error.
package cache

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"
)

// Key is the SHA-256 of an entry's [Inputs], in hexadecimal.
type Key string

// Inputs holds a digest of each thing that a value depends on, by name. A digest
// can be guessed, so never add a secret.
type Inputs map[string]string

// Add records one input.
func (in Inputs) Add(name string, content []byte) { in[name] = digest(content) }

// Key returns the key of these inputs.
func (in Inputs) Key() Key {
	data, _ := json.Marshal(in) // sorted, and a map of strings cannot fail
	return Key(digest(data))
}

// Changed returns, sorted, the names of the inputs that differ from earlier ones.
func (in Inputs) Changed(earlier Inputs) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(in)), maps.Keys(earlier))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return in[name] == earlier[name] })
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Tier is one place that holds entries. Several processes may share it.
type Tier interface {
	// Read returns an error that wraps [fs.ErrNotExist] if there is no such entry.
	Read(ctx context.Context, key Key) ([]byte, error)
	// Write replaces the entry whole, or not at all.
	Write(ctx context.Context, key Key, data []byte) error
}

// Entry is a cached value.
type Entry struct {
	Key     Key
	Created time.Time
	Value   json.RawMessage
}

const (
	formatVersion = 1
	// clockSkew is how far ahead of ours another machine's clock may be.
	clockSkew = 5 * time.Minute
)

type stored struct {
	Version int             `json:"version"`
	Key     Key             `json:"key"`
	Created time.Time       `json:"created"`
	Sum     string          `json:"sha256"`
	Value   json.RawMessage `json:"value"`
}

// Miss says why a tier has no usable entry.
type Miss string

// Absent is the [Miss] of a key that the tier does not hold.
const Absent Miss = "there is no entry"

// Get returns the entry if it is whole and younger than ttl. Otherwise miss is not empty.
func Get(ctx context.Context, tier Tier, key Key, ttl time.Duration) (entry Entry, miss Miss) {
	data, err := tier.Read(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return Entry{}, Absent
	} else if err != nil {
		return Entry{}, Miss("the entry cannot be read: " + err.Error())
	}
	var s stored
	err = json.Unmarshal(data, &s)
	switch age := time.Since(s.Created); {
	case err == nil && s.Version > formatVersion:
		return Entry{}, "the entry is from a newer release"
	case err != nil || s.Key != key || s.Sum != digest(s.Value):
		return Entry{}, "the entry is damaged"
	case age < -clockSkew:
		return Entry{}, "the entry is dated in the future"
	case age > ttl:
		return Entry{}, Miss(fmt.Sprintf("the entry is stale, at %s old", age.Round(time.Second)))
	}
	return Entry{key, s.Created, s.Value}, ""
}

// Put stores an entry. One that is copied between tiers keeps its age.
func Put(ctx context.Context, tier Tier, e Entry) error {
	value, err := json.Marshal(e.Value) // in the form that it will have in the file
	if err != nil {
		return err
	}
	data, err := json.Marshal(stored{formatVersion, e.Key, e.Created.UTC(), digest(value), value})
	if err != nil {
		return err
	}
	return tier.Write(ctx, e.Key, data)
}
