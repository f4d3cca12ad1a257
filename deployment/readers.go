package deployment

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/account"
	"github.com/unfold/unfold/deployment/internal/exports"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
)

// A stack that reads an output by Fn::GetStackOutput keeps the value until it is deployed again.
// This file keeps the resource which that value names from being deleted before then.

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

func describeTarget(t Target) string { return fmt.Sprintf("%s (%s, %s)", t.Name, t.Account, t.Region) }

// stranded returns, by output, the resources that a stack's plan deletes and that some reads name.
func stranded(reads []outputRead, producer Target, plan *analyzer.Plan) map[string]state.Address {
	values := map[string][]string{}
	for _, read := range reads {
		if read.from == producer {
			values[read.Name] = append(values[read.Name], read.Value)
		}
	}
	return exports.NamingDeleted(values, plan)
}

func (e *environment) marks(stack string) exports.Marks {
	return exports.Marks{Stacks: e.stacks, Name: stack}
}

// risksToReaders looks where [exports.View] does not: at the readers in other accounts and regions, and at what an earlier
// deploy has left to delete. The readers for which follows is true are deployed or destroyed in the same run.
func (d *Deployer) risksToReaders(ctx context.Context, env *environment, record *state.Record, plan *analyzer.Plan,
	marked func() ([]exports.Reader, error), follows func(Target) bool) ([]risk.Risk, error) {
	doomed := exports.OutputsOfDeleted(record, plan)
	hasLeftovers := len(record.Sorted(state.Obsolete)) > 0
	if len(doomed) == 0 && !hasLeftovers {
		return nil, nil
	}
	readers, err := marked()
	if err != nil {
		return nil, err
	}
	if hasLeftovers {
		view, err := env.exports.Latest(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range view.Followers(record.Name) {
			readers = append(readers, exports.Reader(env.target(name)))
		}
	}

	var risks []risk.Risk
	for _, reader := range slices.DeleteFunc(readers, func(r exports.Reader) bool { return follows(Target(r)) }) {
		who := describeTarget(Target(reader))
		reads, err := d.outputsReadBy(ctx, Target(reader))
		if awsx.Denied(err) || hasNoRole(err) {
			risks = append(risks, risk.New(risk.OutputInUse, "", "%s reads this stack's outputs, and its state cannot be read to learn which; "+
				"if it no longer does, delete %s", who, env.marks(record.Name).Location(reader)))
			continue
		} else if err != nil {
			return nil, err
		}
		named := stranded(reads, env.target(record.Name), plan)
		for _, output := range slices.Sorted(maps.Keys(named)) {
			isInView := Target(reader) == env.target(reader.Name) && doomed[output] == named[output]
			if !isInView {
				risks = append(risks, risk.New(risk.OutputInUse, named[output].String(), "%s reads it through the output %s", who, output))
			}
		}
	}
	return risks, nil
}

func (d *Deployer) outputsReadBy(ctx context.Context, reader Target) ([]outputRead, error) {
	env, err := d.environment(ctx, reader)
	if err != nil {
		return nil, err
	}
	snap, err := env.stacks.ReadSealed(ctx, reader.Name)
	if err != nil {
		return nil, err
	}
	return outputsRead(env.place, snap.AllFrames()...), nil
}

// checkReaders returns the risks to the readers outside the run.
func (s *stackDeployment) checkReaders(ctx context.Context) ([]risk.Risk, error) {
	marked := func() ([]exports.Reader, error) { return s.env.marks(s.report.Name).Readers(ctx) }
	return s.deployer.risksToReaders(ctx, s.env, s.record(), s.planned.plan, marked, s.run.has)
}

// readersInRun returns the run's other stacks that name what the deploy is about to delete. replaced holds the steps that turned out to be replacements.
func (s *stackDeployment) readersInRun(replaced []*analyzer.Step) []*peer {
	done := &analyzer.Plan{Steps: slices.Concat(s.planned.plan.Steps, replaced), Outputs: s.planned.plan.Outputs}
	return slices.DeleteFunc(slices.Clone(s.run.all), func(other *peer) bool {
		return other == s.peer || len(other.formerReads) == 0 || len(stranded(other.formerReads, s.report.Target, done)) == 0
	})
}

// awaitReaders returns once they have committed, with an error if one has not.
func (s *stackDeployment) awaitReaders(readers []*peer) error {
	for _, reader := range readers {
		if !reader.committed.wait().succeeded {
			return fmt.Errorf("%s was not deployed, and still reads an old output, so the resources that %s dropped are kept", reader.name, s.report.Name)
		}
	}
	return nil
}
