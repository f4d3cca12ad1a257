package lifecycle

import (
	"context"
	"slices"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/exports"
	"github.com/unfold/unfold/state"
)

// Commit is what a deploy has come to.
type Commit struct {
	// Declares reports whether the deployed tree has a resource at an address.
	Declares func(state.Address) bool
	// Untouched reports whether a nested stack needed no change, and so keeps its frame.
	Untouched func(state.Path) bool
	// Lingering holds the dropped exports that other stacks still import.
	Lingering map[string]string
	// OnceInOutputs is the record's field of that name from now on.
	OnceInOutputs []string
	// StillRead says that another stack has yet to stop naming what is to be deleted, so no delete may be announced.
	StillRead  bool
	Protection state.Protection
	DependsOn  []string
	// Digest is that of the approved plan, if there was one.
	Digest string
}

// Commit makes the change the last good state. All that it did not reach becomes obsolete. It
// reports whether there is more to do: [LockedStack.CleanUp] or [LockedStack.KeepLeftovers] must then follow.
func (s *LockedStack) Commit(c Commit) (needsCleanUp bool, err error) {
	record := s.Record()
	removals := analyzer.Removals(record, where(record, func(res *state.Resource) bool {
		dropped := res.Phase == state.Live && !c.Declares(res.Address)
		return dropped || res.Phase == state.Displaced || res.Phase == state.Obsolete
	}))
	s.operator.providers.Companions().Spare(record, removals)
	commit := func(record *state.Record) {
		condemn(record, removals)
		frames := record.Change.Frames
		for path, frame := range record.Frames {
			if c.Untouched(path) {
				frames[path] = frame
			}
		}
		record.Frames = frames
		record.OnceInOutputs = c.OnceInOutputs
		record.Change = nil
		record.Withdrawing = nil
		record.Lingering = c.Lingering
		record.Protection = c.Protection
		record.DependsOn = c.DependsOn
		record.Digest = c.Digest
		if len(c.Lingering) == 0 && !c.StillRead {
			s.operator.announceDeletes(record, record.Sorted(state.Obsolete))
		}
	}
	if len(c.Lingering) > 0 || slices.ContainsFunc(removals, s.operator.needsCleanUp) {
		return true, s.ledger.checkpoint(commit)
	}
	// Retaining makes no call, so it needs no write of its own.
	err = s.ledger.close(outcomeDeployed, func(record *state.Record) {
		commit(record)
		for _, step := range removals {
			record.Apply(retain(record.Resources[step.Prior.Token]))
		}
	})
	if err != nil {
		return false, err
	}
	for _, step := range removals {
		s.operator.reportRetained(step.Prior)
	}
	return false, nil
}

// needsCleanUp reports whether a removal is more than keeping a resource on record as retained.
func (o *operator) needsCleanUp(removal *analyzer.Step) bool {
	res := removal.Prior
	staysOnRecord := removal.Action == analyzer.Retain && removal.Disposal != analyzer.Leave && res.Type != analyzer.NestedStack
	mayBeShared := analyzer.IsCustom(res.Type) || len(o.holdings.holders(holding{typeName: res.Type, id: res.ID}, res.Token)) > 0
	return !staysOnRecord || res.Deleting || mayBeShared
}

// CleanUp ends any lingering exports, disposes of what the commit made obsolete, and ends the run.
// foreseen is how many deletes the total of steps holds already.
func (s *LockedStack) CleanUp(ctx context.Context, foreseen int) error {
	if len(s.Record().Lingering) > 0 {
		err := s.ledger.checkpoint(func(record *state.Record) {
			record.Lingering = nil
			s.operator.announceDeletes(record, record.Sorted(state.Obsolete))
		})
		if err != nil {
			return s.KeepLeftovers(err)
		}
	}
	obsolete := &cleanup{operator: s.operator, tokens: tokensOf(s.Record().Sorted(state.Obsolete)), foreseen: foreseen}
	return s.closeAfter(outcomeDeployed, obsolete.run(ctx))
}

// KeepLeftovers ends the run with the obsolete resources still on record.
func (s *LockedStack) KeepLeftovers(cause error) error { return s.closeAfter(outcomePartial, cause) }

// Withdraw records that exports are about to change or go. It returns once that is durable: an importer
// that records its import after this sees it, and one that did so before is seen by a later look.
func (s *LockedStack) Withdraw(names []string) error {
	entry := state.Entry{Withdrawing: names}
	if s.Record().Journal == "" {
		return s.ledger.checkpoint(func(record *state.Record) { record.Apply(entry) })
	}
	s.ledger.record(entry)
	return s.Sync()
}

// Reprieve ends a run that has done nothing but Withdraw.
func (s *LockedStack) Reprieve() error { return s.ledger.close(outcomeRefused, nil) }

// importsOfUnfinished returns the imports to hold when the frames of an unfinished deploy are replaced.
func importsOfUnfinished(record *state.Record) []string {
	if len(record.Change.Frames) == 0 {
		return record.HeldImports
	}
	return exports.Imports(record)
}
