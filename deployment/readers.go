package deployment

import (
	"context"
	"fmt"
	"slices"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/exports"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/parallel"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
)

// A stack that reads an output by Fn::GetStackOutput keeps the value until it is deployed again.
// This file keeps the resource which that value names from being deleted before then.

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

// producerPlan is a plan that may delete what other stacks name.
type producerPlan struct {
	env  *environment
	name string
	plan *analyzer.Plan
	// follows says that a reader is deployed or destroyed in the same run.
	follows func(Target) bool
}

// risksToReaders looks where [exports.View] does not: at the readers in other accounts and regions, and at those of an output's former value.
func (d *Deployer) risksToReaders(ctx context.Context, p producerPlan, record *state.Record, marked func() ([]exports.Reader, error)) ([]risk.Risk, error) {
	doomed := exports.OutputsOfDeleted(record, p.plan)
	view := p.env.exports.Latest
	if !exports.DeletesOnceInOutputs(record, p.plan) {
		if len(doomed) == 0 {
			return nil, nil
		}
		view = nil
	}
	readers, err := p.readers(ctx, marked, view)
	if err != nil {
		return nil, err
	}
	return d.risksTo(ctx, p, readers, doomed)
}

// risksToLateReaders looks at every reader afresh, for one that has come since the plan was made.
func (d *Deployer) risksToLateReaders(ctx context.Context, p producerPlan) ([]risk.Risk, error) {
	marked := func() ([]exports.Reader, error) { return p.env.marks(p.name).Readers(ctx) }
	readers, err := p.readers(ctx, marked, p.env.exports.Fresh)
	if err != nil {
		return nil, err
	}
	return d.risksTo(ctx, p, readers, nil)
}

// readers returns the marked readers and, unless view is nil, those of the producer's own account and region.
func (p producerPlan) readers(ctx context.Context, marked func() ([]exports.Reader, error), view func(context.Context) (*exports.View, error)) ([]Target, error) {
	var remote, near []Target
	findRemote := func() error {
		readers, err := marked()
		for _, reader := range readers {
			remote = append(remote, Target(reader))
		}
		return err
	}
	findNear := func() error {
		if view == nil {
			return nil
		}
		stacks, err := view(ctx)
		if err != nil {
			return err
		}
		for _, name := range stacks.Followers(p.name) {
			near = append(near, p.env.target(name))
		}
		return nil
	}
	err := parallel.All(findRemote, findNear)
	return slices.DeleteFunc(slices.Concat(remote, near), p.follows), err
}

// risksTo reads each reader's record. inView holds, by output, the resources for whose near readers [exports.View] has given a risk.
func (d *Deployer) risksTo(ctx context.Context, p producerPlan, readers []Target, inView map[string]state.Address) ([]risk.Risk, error) {
	risks, errs := parallel.Map(recordsAtOnce, readers, func(reader Target) (risks []risk.Risk, err error) {
		who := reader.WithPlace()
		reads, err := d.outputsReadBy(ctx, reader)
		if awsx.Denied(err) || hasNoRole(err) {
			return []risk.Risk{risk.New(risk.OutputInUse, "", "%s reads this stack's outputs, and its state cannot be read to learn which; "+
				"if it no longer does, delete %s", who, p.env.marks(p.name).Location(exports.Reader(reader)))}, nil
		}
		isNear := reader == p.env.target(reader.Name)
		for output, address := range stranded(reads, p.env.target(p.name), p.plan) {
			if !isNear || inView[output] != address {
				risks = append(risks, risk.New(risk.OutputInUse, address.String(), "%s reads it through the output %s", who, output))
			}
		}
		return risks, err
	})
	return risk.Sorted(slices.Concat(risks...)), parallel.Distinct(errs...)
}

// recordsAtOnce bounds the reads of other stacks' records.
const recordsAtOnce = 64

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

func (s *stackDeployment) asProducer(plan *analyzer.Plan) producerPlan {
	return producerPlan{env: s.env, name: s.report.Name, plan: plan, follows: s.run.has}
}

// checkReaders returns the risks to the readers outside the run.
func (s *stackDeployment) checkReaders(ctx context.Context) ([]risk.Risk, error) {
	marked := func() ([]exports.Reader, error) { return s.env.marks(s.report.Name).Readers(ctx) }
	return s.deployer.risksToReaders(ctx, s.asProducer(s.planned.plan), s.record(), marked)
}

// readersToSpare are the stacks that may name what a deploy is about to delete.
type readersToSpare struct {
	// done is the plan as it turned out.
	done  *analyzer.Plan
	inRun []*peer
	// mayBeOthers says that an output names such a resource, so that any stack may have read it until the commit.
	mayBeOthers bool
}

func (r readersToSpare) exist() bool { return len(r.inRun) > 0 || r.mayBeOthers }

// readersToSpare takes the record as it is before the commit. replaced holds the steps that turned out to be replacements.
func (s *stackDeployment) readersToSpare(record *state.Record, replaced []*analyzer.Step) readersToSpare {
	done := &analyzer.Plan{Steps: slices.Concat(s.planned.plan.Steps, replaced), Outputs: s.planned.planner.Links.OutputsOf(state.Root)}
	inRun := slices.DeleteFunc(slices.Clone(s.run.all), func(other *peer) bool {
		return other == s.peer || len(other.formerReads) == 0 || len(stranded(other.formerReads, s.report.Target, done)) == 0
	})
	wasUnforeseen := exports.DeletesOnceInOutputs(record, &analyzer.Plan{Steps: replaced})
	return readersToSpare{done: done, inRun: inRun, mayBeOthers: wasUnforeseen || len(exports.OutputsOfDeleted(record, done)) > 0}
}

// awaitReaders returns once the run's readers have committed, with an error if one has not, or if another stack names what is to go.
//
// It looks only after the commit, and a reader looks at the outputs only after it has recorded its reads. So one of the two sees the other.
func (s *stackDeployment) awaitReaders(ctx context.Context, readers readersToSpare) error {
	for _, reader := range readers.inRun {
		if !reader.committed.wait().succeeded {
			return fmt.Errorf("%s was not deployed, and still reads an old output, so the resources that %s dropped are kept", reader.name, s.report.Name)
		}
	}
	if !readers.mayBeOthers {
		return nil
	}
	risks, err := s.deployer.risksToLateReaders(s.locked.Calls(ctx), s.asProducer(readers.done))
	if err == nil {
		err = s.deployer.opts.Accept.Check(inStack(s.report.Name, risks)...)
	}
	if err != nil {
		return fmt.Errorf("the resources that %s dropped are kept: %w", s.report.Name, err)
	}
	s.locked.Accept(risks)
	return nil
}
