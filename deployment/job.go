package deployment

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/template"
)

// Stack is one stack to deploy, with what the user gave for it.
type Stack struct {
	*synthesis.Stack
	// Parameters and Tags outrank the assembly's.
	Parameters, Tags map[string]string
}

// job takes one top-level stack through a diff or a deploy.
type job struct {
	*Report
	stack    Stack
	site     *site
	prepared *synthesis.Prepared
	clock    *stopwatch
	// uploads outlives the job, since other stacks may use the same assets.
	uploads context.Context

	// after holds the jobs that must commit first, at any remove; peers holds all of the run's.
	after, peers []*job
	// Each channel closes when the job is past that stage, whether or not it succeeded.
	planned, committed chan struct{}

	// succeeded and changed are final once committed has closed.
	succeeded, changed bool
	// replanned is the plan made after earlier stacks were deployed. Later jobs may still be reading Plan.
	replanned *analyzer.Plan
	// pinned says that a digest approved the plan, so nothing more can be allowed midway.
	pinned bool

	seen *state.Snapshot
	run  *run // nil until the lock is held
	root *unit

	units   memo[string, *unit]
	secrets noEcho
	warned  sync.Map
	// previewing is set while earlier stacks of the run are planned but not deployed.
	previewing atomic.Bool

	mu sync.Mutex
	// offered holds the outputs of each stack in the tree, as planned and then as deployed.
	offered  map[state.Path][]template.Output
	approved map[consent]bool
}

func newJob(stack Stack) *job {
	j := &job{
		Report: &Report{Target: Target{stack.Name, stack.Account, stack.Region}, Outcome: Skipped},
		stack:  stack, clock: &stopwatch{began: time.Now()},
		planned: make(chan struct{}), committed: make(chan struct{}), approved: map[consent]bool{},
	}
	j.previewing.Store(true)
	return j
}

// connect finds the job's account, and reads its template.
func (j *job) connect(ctx context.Context, d *Deployer) (err error) {
	defer j.clock.stage("identity and template")()
	if j.site, err = d.site(ctx, j.Target); err != nil {
		return err
	}
	j.Account, j.Region = j.site.account, j.site.region
	if err := checkTags(j.stack.Tags); err != nil {
		return err
	}
	if j.prepared, err = j.stack.Prepare(ctx, j.site.stackEnv(j.Name, state.Root)); err != nil {
		return err
	}
	j.site.publisher.Add(j.prepared)
	j.site.expander() // it clears up after killed runs in the background
	for _, warning := range j.prepared.Warnings {
		j.warn(warning.Pos.String() + ": " + warning.Message)
	}
	return nil
}

// checkTags applies CloudFormation's limits, which would otherwise fail the first resource that takes the tags.
func checkTags(tags map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if strings.HasPrefix(strings.ToLower(key), "aws:") || key == provider.OwnerTag {
			return refuse("the tag %s is reserved", key)
		}
		if utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(tags[key]) > 256 {
			return refuse("the tag %s is too long: a key may have 128 characters, and a value 256", key)
		}
	}
	return nil
}

// read gets the stack's state, and with lock set its lock too. It makes no
// state bucket, since the input may yet prove bad.
func (j *job) read(ctx context.Context, lock bool) error {
	defer j.clock.stage("lock and state")()
	if mentions(j.prepared.Root, "Fn::ImportValue") {
		go func() { _, _ = j.site.allRecords(ctx) }() // whoever needs them meets the error
	}
	return together(func() (err error) {
		read := j.site.stacks.Read
		if lock {
			read = j.site.stacks.Peek
		}
		if j.seen, err = read(ctx, j.Name); err == nil {
			j.site.learnSecrets(j.seen.Record)
		}
		return err
	}, func() (err error) {
		if lock {
			j.run, err = j.site.hold(ctx, j.Name, state.LockOptions{Operation: "deploy", NoCreate: true})
		}
		if errors.Is(err, state.ErrNoBucket) {
			return nil
		}
		return err
	})
}

// record is the stack's state as the job now knows it.
func (j *job) record() *state.Record {
	if j.run != nil && j.run.writer != nil {
		return j.run.writer.Record()
	}
	return j.seen.Record
}

func (j *job) loadRoot(ctx context.Context, record *state.Record) (err error) {
	in := j.rootInputs(record)
	j.root, err = j.units.get(in.key(), func() (*unit, error) { return j.load(ctx, j.prepared, in) })
	return err
}

// rootInputs gathers the top-level stack's inputs. Parameters that were not given keep their previous values.
func (j *job) rootInputs(record *state.Record) inputs {
	in := inputs{Parameters: map[string]string{}, Tags: map[string]string{}, Topics: j.stack.NotificationARNs}
	maps.Copy(in.Tags, j.stack.Stack.Tags)
	maps.Copy(in.Tags, j.stack.Tags)
	maps.Copy(in.Parameters, j.stack.Stack.Parameters)
	maps.Copy(in.Parameters, j.stack.Parameters)

	previous := record.Frames[state.Root]
	if record.Change != nil && record.Change.Frames[state.Root] != nil {
		previous = record.Change.Frames[state.Root]
	}
	j.KeptParameters = nil
	if previous != nil && !j.site.opts.NoPreviousParameters {
		declared, _ := template.DecodeUnexpanded(j.prepared.Root)
		for _, p := range declared.Parameters {
			old, had := previous.Parameters[p.Name]
			if _, given := in.Parameters[p.Name]; had && !given && (p.Default == nil || *p.Default != old) {
				in.Parameters[p.Name] = old
				j.KeptParameters = append(j.KeptParameters, p.Name)
				if slices.Contains(previous.Secrets, old) {
					j.addSecret(old)
				}
			}
		}
	}
	return in
}

// checkName refuses a new stack whose name CloudFormation has: deploying it would make every resource a second time.
func (j *job) checkName(ctx context.Context) error {
	if j.seen.Frames[state.Root] != nil || j.site.opts.Macros.LocalOnly {
		return nil
	}
	stack, err := describeStack(ctx, j.site.env.AWS, j.Name)
	switch {
	case awsx.Denied(err):
		j.warn("cannot tell whether CloudFormation has a stack of this name: " + awsx.Explain(err))
	case err != nil:
		return err
	case stack != nil && stack.StackStatus != cfntypes.StackStatusDeleteComplete && stack.StackStatus != cfntypes.StackStatusReviewInProgress:
		return refuse("%s is a live CloudFormation stack (%s). unfold keeps its own state, so it would create all the resources again: "+
			"use another name, or delete that stack with its resources retained and adopt them with `unfold state import`", j.Name, stack.StackStatus)
	}
	return nil
}

// warn says a thing once, however often the stack is loaded and planned.
func (j *job) warn(message string) {
	if _, said := j.warned.LoadOrStore(message, true); !said {
		j.site.opts.Events.Warnf(j.Name, "%s", message)
	}
}
