package deployment

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/unfold/unfold/deployment/internal/account"
	"github.com/unfold/unfold/internal/parallel"
	"github.com/unfold/unfold/state"
)

// outputRead is a value that a stack was given, with the stack that gave it.
type outputRead struct {
	from Target
	state.Lookup
}

// outputsRead returns what some frames of a stack in the place here have read.
func outputsRead(here account.Place, frames ...*state.Frame) (reads []outputRead) {
	for _, frame := range frames {
		for _, lookup := range frame.Lookups {
			if lookup.Kind == state.AskOutput {
				reads = append(reads, readOf(here, lookup))
			}
		}
	}
	return reads
}

func readOf(here account.Place, lookup state.Lookup) outputRead {
	there := here.Of(lookup.Question)
	return outputRead{from: Target{Name: lookup.Stack, Account: there.Account, Region: there.Region}, Lookup: lookup}
}

// newReads returns the values that the deploy in progress has newly taken from stacks outside the run.
func (s *stackDeployment) newReads(record *state.Record) []outputRead {
	former := outputsRead(s.env.place, slices.Collect(maps.Values(record.Frames))...)
	present := outputsRead(s.env.place, slices.Collect(maps.Values(record.Change.Frames))...)
	return slices.DeleteFunc(present, func(read outputRead) bool { return s.run.has(read.from) || slices.Contains(former, read) })
}

// guardReads makes sure that other stacks can see what this one reads, and then that its new values are still theirs.
func (s *stackDeployment) guardReads(ctx context.Context, newReads []outputRead) error {
	if err := s.markLateReads(ctx); err != nil || len(newReads) == 0 {
		return err
	}
	if err := s.locked.Sync(); err != nil {
		return err
	}
	deployed := s.deployer.newAnswerer(s.env, s.report.Name).deployed
	return parallel.Distinct(parallel.Limited(recordsAtOnce, newReads, func(read outputRead) error {
		value, err := deployed.Read(s.locked.Calls(ctx), read.Question)
		if err == nil && value != read.Value {
			return fmt.Errorf("the output %s of %s changed while %s was being deployed: deploy it again", read.Name, read.Stack, s.report.Name)
		}
		return err
	})...)
}
