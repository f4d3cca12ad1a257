package deployment

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/exports"
	"github.com/unfold/unfold/deployment/internal/failure"
	"github.com/unfold/unfold/deployment/internal/lifecycle"
	"github.com/unfold/unfold/deployment/internal/progress"
	"github.com/unfold/unfold/deployment/internal/protection"
	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/internal/memo"
	"github.com/unfold/unfold/internal/parallel"
	"github.com/unfold/unfold/internal/redact"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/synthesis/macro"
	"github.com/unfold/unfold/template"
)

// stackDeployment takes one top-level stack through a diff or a deploy. Its fields are filled in stage by stage.
type stackDeployment struct {
	deployer *Deployer
	stack    Stack
	report   *Report
	clock    *progress.Stopwatch
	secrets  *loader.Secrets
	consent  consent
	warned   memo.Map[string, struct{}]
	peer     *peer
	run      *peerSet
	// producers holds the stacks whose outputs it has asked for so far.
	producers memo.Map[Target, outputRead]

	// connect sets these.
	env    *environment
	source *synthesis.Prepared
	marker *marker

	// namesake gives CloudFormation's stack of the same name, or nil. It asks once.
	namesake func() (*cfntypes.Stack, error)
	// read sets these. The lock is nil for a diff, and until the account has a state bucket.
	seen *state.Snapshot
	lock *lifecycle.Lock

	// order sets these.
	mentioned mentioned
	earlier   earlierStacks

	// firstPlan sets these.
	locked  *lifecycle.LockedStack
	planned *plannedStack
	// risks holds those that were found outside the plan.
	risks []risk.Risk

	// changed says that the run has changed the stack, whether or not it then succeeded.
	changed bool
}

func (d *Deployer) newStackDeployment(stack Stack) *stackDeployment {
	return &stackDeployment{deployer: d, stack: stack, clock: progress.NewStopwatch(), secrets: loader.NewSecrets(d.opts.Secrets), peer: newPeer(stack.Name),
		report: &Report{Target: Target{stack.Name, stack.Account, stack.Region}, Outcome: Skipped}}
}

// connect finds the stack's account, and reads its template.
func (s *stackDeployment) connect(ctx context.Context) (err error) {
	defer s.clock.Stage("identity and template")()
	if s.env, err = s.deployer.environment(ctx, s.report.Target); err != nil {
		return err
	}
	s.namesake = sync.OnceValues(func() (*cfntypes.Stack, error) { return s.env.namesake(ctx, s.report.Name) })
	s.marker = s.deployer.newMarker(s.env, s.report.Name)
	s.peer.place = s.env.place
	s.report.Account = s.env.place.Account
	s.report.Region = s.env.place.Region
	if err := checkTags(s.stack.Tags); err != nil {
		return err
	}
	if policy := s.stack.Protection.Policy; policy != nil {
		if err := protection.Validate(policy); err != nil {
			return &RefusedError{Err: err}
		}
	}
	env := template.NewEnv(s.report.Account, s.report.Region, s.report.Name)
	s.stack.Packaging.Parameters = s.parametersInForce
	s.stack.Packaging.SSM = s.env.account.Parameter
	if s.source, err = s.stack.Prepare(ctx, env); err != nil {
		return err
	}
	s.env.publisher.Add(s.source)
	// The guess is wrong if a parameter keeps its previous value, which only state can say.
	given := loader.GivenInputs(s.stack.Stack, s.stack.Parameters, s.stack.Tags)
	env.NotificationARNs = given.Topics
	s.env.expander().Prefetch(macro.Request{Root: s.source.Root, Env: env, Parameters: given.Parameters})
	for _, warning := range s.source.Warnings {
		s.warn(warning.Pos.String() + ": " + warning.Message)
	}
	return nil
}

// checkTags applies CloudFormation's limits, which would otherwise fail the first resource that takes the tags.
func checkTags(tags map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if strings.HasPrefix(strings.ToLower(key), "aws:") || key == provider.OwnerTag {
			return failure.Refuse("the tag %s is reserved", key)
		}
		if utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(tags[key]) > 256 {
			return failure.Refuse("the tag %s is too long: a key may have 128 characters, and a value 256", key)
		}
	}
	return nil
}

// read gets the stack's state without its lock.
func (s *stackDeployment) read(ctx context.Context) error {
	defer s.clock.Stage("state")()
	return s.readWith(ctx, s.env.stacks.Read)
}

// lockAndRead takes the lock and reads the state, side by side. It makes no state bucket, since the input may yet prove bad.
func (s *stackDeployment) lockAndRead(ctx context.Context) error {
	defer s.clock.Stage("lock and state")()
	s.prefetchNamesake()
	lock := func() (err error) {
		s.lock, err = lifecycle.Acquire(ctx, s.env.locks, s.report.Name, s.operation(), lifecycle.ExistingBucket)
		if errors.Is(err, state.ErrNoBucket) {
			return nil
		}
		return err
	}
	return parallel.All(func() error { return s.readWith(ctx, s.env.stacks.Peek) }, lock)
}

func (s *stackDeployment) readWith(ctx context.Context, read func(context.Context, string) (*state.Snapshot, error)) (err error) {
	if usesFunction(s.source.Root, "Fn::ImportValue") {
		go func() { _, _ = s.env.exports.Latest(ctx) }() // Whoever needs the exports meets the error.
	}
	if s.seen, err = read(ctx, s.report.Name); err != nil {
		return err
	}
	loader.MaskRecorded(s.seen.Record, s.deployer.opts.Secrets)
	s.recogniseGiven()
	s.peer.formerExports = exports.Of(s.seen.Frames)
	s.peer.formerReads = outputsRead(s.env.place, s.seen.AllFrames()...)
	return s.followOrigin()
}

// followOrigin keeps the assets of a stack that came from CloudFormation where they were.
func (s *stackDeployment) followOrigin() (err error) {
	if s.seen.Origin == nil || (s.deployer.opts.MoveAssets && s.seen.Origin.CDKStores) {
		return nil
	}
	if s.source, err = s.source.WithOrigin(s.seen.Origin, latestFrame(s.seen.Record)); err == nil {
		s.env.publisher.Add(s.source)
	}
	return err
}

// open reads the state under the lock. A run of one stack takes its first read for good, where that is safe.
func (s *stackDeployment) open(ctx context.Context) (err error) {
	if len(s.run.all) == 1 {
		s.locked, err = s.lock.Assume(ctx, s.seen)
	} else {
		s.locked, _, err = s.lock.Open(ctx, s.seen)
	}
	return err
}

// firstPlan loads the template while the state is read again under the lock, and then plans.
func (s *stackDeployment) firstPlan(ctx context.Context) error {
	planner := s.newPlanner(s.seen.Record)
	done := s.clock.Stage("expansion and checks")
	early := s.inputs(s.seen.Record)
	var unloadable error
	preparations := []func() error{func() error {
		var root *loader.Stack
		root, unloadable = planner.Loader.Load(ctx, s.source, early)
		// A new stack waits for the check of its name in any case.
		if unloadable == nil && !s.seen.Exists() && len(s.earlier.peers) == 0 {
			planner.Prefetch(ctx, root, s.seen.Record)
		}
		return nil
	}}
	if s.lock != nil {
		preparations = append(preparations, func() error { return s.open(ctx) })
	}
	if s.lock != nil && !s.seen.Exists() { // A killed run may have left the bucket half made.
		preparations = append(preparations, func() error { return s.env.store.Ensure(ctx) })
	}
	err := parallel.All(append(preparations, s.checkName)...)
	done()
	if err != nil {
		return err
	}

	// A bad template must change nothing, and recovery may. If the state has moved, and with it the parameters, the plan has the last word.
	_, faulty := errors.AsType[template.Diagnostics](unloadable)
	if faulty && len(s.earlier.peers) == 0 && reflect.DeepEqual(early, s.inputs(s.record())) {
		return unloadable
	}
	if s.locked != nil {
		if err := s.locked.Recover(ctx); err != nil {
			return err
		}
	} else if s.seen.Journal != "" {
		s.warn("a run is at work on this stack, or was killed: the plan may list steps that are already done")
	}
	if slices.ContainsFunc(s.earlier.peers, func(first *peer) bool { return !first.planned.wait().succeeded }) {
		return nil // That stack's error is the one to report.
	}
	if !maps.Equal(s.record().StackIDs, s.seen.StackIDs) || s.record().Seed != s.seen.Seed {
		planner = s.newPlanner(s.record())
	}
	if err := s.plan(ctx, planner); err != nil {
		return err
	}
	s.report.Outcome = outcomeOf(s.report.Plan)
	s.report.Outputs = outputValues(s.record())
	return nil
}

// record is the stack's state as the run now knows it.
func (s *stackDeployment) record() *state.Record {
	if s.locked != nil {
		return s.locked.Record()
	}
	return s.seen.Record
}

func (s *stackDeployment) identityIn(record *state.Record) loader.Identity {
	return loader.Identity{Account: s.report.Account, Region: s.report.Region, Name: s.report.Name, StackIDs: record.StackIDs, Seed: record.Seed}
}

// inputs gathers the top-level stack's inputs. Parameters that were not given keep their previous values.
func (s *stackDeployment) inputs(record *state.Record) loader.Inputs {
	in := loader.GivenInputs(s.stack.Stack, s.stack.Parameters, s.stack.Tags)
	if release := s.stack.release; release != nil { // Its expanded templates may no longer show which values are secret.
		for _, secret := range release.Frames[state.Root].Secrets {
			s.secrets.Add(secret)
		}
	}
	previous := latestFrame(record)
	if previous != nil && !s.deployer.opts.NoPreviousParameters {
		in.KeepPrevious(s.source.Root, previous, s.secrets)
	}
	return in
}

// latestFrame returns the top-level stack as it was last deployed, whether or not that deploy finished. It may be nil.
func latestFrame(record *state.Record) *state.Frame {
	if record.Change != nil {
		return cmp.Or(record.Change.Frames[state.Root], record.Frames[state.Root])
	}
	return record.Frames[state.Root]
}

// warn says a thing once, however often the stack is loaded and planned.
func (s *stackDeployment) warn(message string) {
	_, _ = s.warned.Get(message, func() (struct{}, error) {
		s.deployer.opts.Events.Warnf(s.report.Name, "%s", message)
		return struct{}{}, nil
	})
}

// dependsOn names the stacks that the app deploys first.
func (s *stackDeployment) dependsOn() (names []string) {
	for _, first := range s.stack.DependsOn {
		names = append(names, first.Name)
	}
	return names
}

func outcomeOf(plan *analyzer.Plan) Outcome {
	if plan.Empty() {
		return Unchanged
	}
	return Planned
}

func outputValues(record *state.Record) map[string]string {
	values := map[string]string{}
	for name, out := range record.Outputs() {
		values[name] = redact.Placeholders(out.Value)
	}
	return values
}
