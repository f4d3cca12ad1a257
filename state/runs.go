package state

import (
	"context"
	"errors"
	"os"
	"strings"
)

// Ending says how the run that wrote a version of a record ended.
type Ending struct {
	// Outcome is the record's own, or else "killed", "running", or how the run ended that removed
	// the record. It is empty for a version that its run went on from, and for one that cannot be read.
	Outcome string
	// Removed says that the run went on to remove the record, since nothing was left in it.
	Removed bool
}

// Endings returns an Ending for each revision that [Stacks.History] returned.
//
// Two kinds of run write no outcome. One that leaves nothing removes the record. One that is killed
// leaves its journal, which the next holder of the lock seals, and a seal stays for good.
func (s Stacks) Endings(ctx context.Context, name string, revisions []Revision) ([]Ending, error) {
	pages, err := s.Store.List(ctx, strings.TrimSuffix(s.key(journalPrefix, name), ".json")+"/")
	if err != nil {
		return nil, err
	}
	endings := make([]Ending, len(revisions))
	followsKill := false
	for i := len(revisions) - 1; i >= 0; i-- {
		record := revisions[i].Record
		switch {
		case record == nil:
		case isEjecting(record):
			endings[i], err = s.ejectionEnding(ctx, record, revisions[:i])
		case record.Journal == "" || record.Outcome != "":
			endings[i].Outcome = record.Outcome
		case i == 0:
			endings[i], err = s.newestEnding(ctx, record, pages, followsKill)
		default:
			endings[i], err = s.earlierEnding(ctx, record, revisions[i-1].Record, pages, followsKill)
		}
		if err != nil {
			return nil, err
		}
		followsKill = endings[i] == killed
	}
	return endings, nil
}

var (
	killed  = Ending{Outcome: "killed"}
	running = Ending{Outcome: "running"}
)

// newestEnding judges the last version that was written, whose journal is open.
func (s Stacks) newestEnding(ctx context.Context, record *Record, pages []Listed, followsKill bool) (Ending, error) {
	// The lock is read first: a run that ends in between then counts as running, not as killed.
	lock, err := s.Store.Get(ctx, s.key(lockPrefix, record.Name))
	if err != nil && !errors.Is(err, ErrNotFound) {
		return Ending{}, err
	}
	held := err == nil && isAlive(lock)
	if sealed, err := s.isSealed(ctx, record, pages); sealed || err != nil {
		return killed, err
	}
	_, err = s.Store.Get(ctx, s.key(recordPrefix, record.Name))
	switch {
	case errors.Is(err, ErrNotFound):
		return removal(record, followsKill), nil
	case held:
		return running, err
	}
	return killed, err
}

// earlierEnding judges a version with an open journal by the one that came next, which is nil if it cannot be read.
func (s Stacks) earlierEnding(ctx context.Context, record, next *Record, pages []Listed, followsKill bool) (Ending, error) {
	if sealed, err := s.isSealed(ctx, record, pages); sealed || err != nil {
		return killed, err
	}
	sameRun := next != nil && next.Operation == record.Operation && next.UpdatedBy == record.UpdatedBy
	switch {
	case isEmptying(record) && sameRun && isEmptying(next):
		return Ending{}, nil
	case isEmptying(record):
		return removal(record, followsKill), nil
	case next != nil && next.Outcome == "restored": // A restore seals nothing.
		return killed, nil
	}
	return Ending{}, nil
}

func isEjecting(record *Record) bool {
	return record.Handover != nil && record.Handover.Kind == Ejecting
}

// ejectionEnding judges a version that an eject had begun with, given those after it, newest first.
func (s Stacks) ejectionEnding(ctx context.Context, record *Record, later []Revision) (Ending, error) {
	ejected := Ending{Outcome: "ejected", Removed: true}
	unfinished := Ending{Outcome: record.Outcome}
	if len(later) == 0 {
		_, err := s.Store.Get(ctx, s.key(recordPrefix, record.Name))
		if errors.Is(err, ErrNotFound) {
			return ejected, nil
		}
		return unfinished, err
	}
	// Only an eject or a restore can take the mark off a record that stays.
	next := later[len(later)-1].Record
	if next == nil || isEjecting(next) || next.Operation == record.Operation || next.Outcome == "restored" {
		return unfinished, nil
	}
	return ejected, nil
}

// isEmptying reports whether a record has no template left, so that it goes once its resources have.
func isEmptying(record *Record) bool { return len(record.Frames) == 0 && record.Change == nil }

// removal is the ending of a run that removed the record after this version.
func removal(record *Record, followsKill bool) Ending {
	ending := Ending{Outcome: "rolled-back", Removed: true}
	if record.Operation == "destroy" {
		ending.Outcome = "destroyed"
	} else if followsKill {
		ending.Outcome = "recovered"
	}
	return ending
}

// isSealed reports whether a later run has sealed a version's journal. pages lists the stack's, sorted by key.
func (s Stacks) isSealed(ctx context.Context, record *Record, pages []Listed) (bool, error) {
	prefix := strings.TrimSuffix(s.pageKey(record.Name, record.Journal, 0), "000000.json")
	last := ""
	for _, listed := range pages {
		if strings.HasPrefix(listed.Key, prefix) {
			last = listed.Key
		}
	}
	if last == "" {
		return false, nil
	}
	obj, err := s.Store.Get(ctx, last)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	p, err := decodePage(obj.Data)
	return err == nil && len(p.Entries) == 0, nil
}

// isAlive reports whether the holder of a stored lock may still be at work.
func isAlive(lock Object) bool {
	holder := readHolder(lock.Data)
	host, _ := os.Hostname()
	diedHere := holder.Host == host && knownDead(holder.Nonce)
	return lock.Age < leaseTerm && !diedHere
}
