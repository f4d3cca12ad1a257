package deployment

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/unfold/unfold/deployment/internal/exports"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/memo"
	"github.com/unfold/unfold/internal/parallel"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
)

// marker keeps the [exports.Marks] by which one stack tells those of other accounts and regions that it reads their outputs.
// Only a write shows whether a mark may be left, so a plan cannot tell. A run leaves them all before it changes any stack.
type marker struct {
	deployer *Deployer
	env      *environment
	name     string
	attempts memo.Map[Target, markAttempt]
}

// markAttempt is how the attempt to leave one mark ended. It is empty if none had to be written.
type markAttempt struct {
	written []outputRead
	denied  []risk.Risk
}

func (d *Deployer) newMarker(env *environment, name string) *marker {
	return &marker{deployer: d, env: env, name: name}
}

func (m *marker) reader() exports.Reader { return exports.Reader(m.env.target(m.name)) }

// elsewhere returns one read for each stack of another account or region that some reads came from.
func (m *marker) elsewhere(reads []outputRead) []outputRead {
	byProducer := map[Target]outputRead{}
	for _, read := range reads {
		if read.from != m.env.target(read.from.Name) {
			byProducer[read.from] = read
		}
	}
	return slices.Collect(maps.Values(byProducer))
}

// marksOf opens the marks of the stack that a read came from, with the credentials that made the read.
func (m *marker) marksOf(ctx context.Context, read outputRead) (exports.Marks, error) {
	stacks, _, err := m.deployer.stateOf(ctx, m.env, read.Question)
	return exports.Marks{Stacks: stacks, Name: read.from.Name}, err
}

// leave writes the marks that are missing, and returns a risk for each that it may not write.
// A stack for which isInRun is true is about to be unfold's, if it is not yet.
func (m *marker) leave(ctx context.Context, reads []outputRead, isInRun func(Target) bool) ([]risk.Risk, error) {
	remote := m.elsewhere(reads)
	attempts, errs := parallel.Map(-1, remote, func(read outputRead) (markAttempt, error) {
		return m.attempts.Get(read.from, func() (markAttempt, error) { return m.attempt(ctx, read, isInRun(read.from)) })
	})
	var risks []risk.Risk
	for _, attempt := range attempts {
		risks = append(risks, attempt.denied...)
	}
	return inStack(m.name, risks), parallel.Distinct(errs...)
}

func (m *marker) attempt(ctx context.Context, read outputRead, isInRun bool) (markAttempt, error) {
	marks, err := m.marksOf(ctx, read)
	if err != nil {
		return markAttempt{}, err
	}
	var isMarked, isUnfolds bool
	findMark := func() error {
		readers, _ := marks.Readers(ctx) // A mark that cannot be seen is written again.
		isMarked = slices.Contains(readers, m.reader())
		return nil
	}
	findOwner := func() (err error) {
		isUnfolds, err = m.deployer.newAnswerer(m.env, m.name).deployed.IsAnsweredByUnfold(ctx, read.Question)
		return err
	}
	if err := parallel.All(findMark, findOwner); err != nil {
		return markAttempt{}, err
	}
	// CloudFormation guards no output, and would not look at a mark.
	isCloudFormations := !isUnfolds && !isInRun
	if isMarked || isCloudFormations {
		return markAttempt{}, nil
	}
	err = marks.Add(ctx, m.reader())
	if awsx.Denied(err) {
		denied := risk.New(risk.UnguardedOutput, "", "it reads %s, and may not write %s", read.from.WithPlace(), marks.Location(m.reader()))
		return markAttempt{denied: []risk.Risk{denied}}, nil
	} else if err != nil {
		return markAttempt{}, fmt.Errorf("telling %s that %s reads its outputs: %w", read.from.WithPlace(), m.name, err)
	}
	return markAttempt{written: []outputRead{read}}, nil
}

// remove takes away the marks for the former reads that a stack has given up. One that stays is checked against the stack's record.
func (m *marker) remove(ctx context.Context, former, present []outputRead) {
	givenUp := slices.DeleteFunc(m.elsewhere(former), func(old outputRead) bool {
		return slices.ContainsFunc(present, func(read outputRead) bool { return read.from == old.from })
	})
	parallel.Each(givenUp, func(read outputRead) error {
		marks, err := m.marksOf(ctx, read)
		if err != nil {
			return err
		}
		return marks.Remove(ctx, m.reader())
	})
}

// takeBack removes the marks that leave wrote for a change that did not happen.
func (m *marker) takeBack(ctx context.Context, present []outputRead) {
	var written []outputRead
	for _, attempt := range m.attempts.Values() {
		written = append(written, attempt.written...)
	}
	m.remove(ctx, written, present)
}

// markAsReader leaves the marks for all that the stack has asked so far, and returns the risks of those that it may not leave.
func (s *stackDeployment) markAsReader(ctx context.Context) ([]risk.Risk, error) {
	return s.marker.leave(ctx, slices.Collect(maps.Values(s.producers.Values())), s.run.has)
}

// noteProducer keeps one question for each stack whose output is asked for.
func (s *stackDeployment) noteProducer(q state.Question) {
	if q.Kind == state.AskOutput {
		read := readOf(s.env.place, state.Lookup{Question: q})
		_, _ = s.producers.Get(read.from, func() (outputRead, error) { return read, nil })
	}
}

// markLateReads is for what a stack reads that was planned, or that learned whom to ask, after the run began.
func (s *stackDeployment) markLateReads(ctx context.Context) error {
	risks, err := s.markAsReader(s.locked.Calls(ctx))
	if err != nil {
		return err
	}
	if err := s.deployer.checkRisks(risks...); err != nil {
		return err
	}
	s.locked.Accept(risks)
	return nil
}

// markReaders leaves the marks of all the run's stacks.
func (r *deployRun) markReaders(ctx context.Context) error {
	risks, errs := parallel.Map(-1, r.stacks, func(s *stackDeployment) ([]risk.Risk, error) {
		denied, err := s.markAsReader(ctx)
		return denied, s.failOn(err)
	})
	if err := parallel.Distinct(errs...); err != nil {
		return err
	}
	return r.deployer.checkRisks(slices.Concat(risks...)...)
}

// takeBackMarks removes the marks of a deploy that left the stack as it was.
func (s *stackDeployment) takeBackMarks(ctx context.Context) {
	isAsItWas := s.report.Outcome == RolledBack || (!s.changed && s.report.Outcome != Unchanged)
	if isAsItWas && s.marker != nil {
		s.marker.takeBack(ctx, s.peer.formerReads)
	}
}
