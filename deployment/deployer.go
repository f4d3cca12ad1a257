// Package deployment applies plans: it walks a stack's graph, calls each
// resource's provider, journals every step, and rolls back or resumes.
package deployment

import (
	"context"
	"sync"
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/event"
	"github.com/unfold/unfold/internal/redact"
	"github.com/unfold/unfold/synthesis/macro"
)

// Options configure a Deployer.
type Options struct {
	// Session holds the caller's own credentials and default region.
	Session *awsx.Session
	// Roles are the ARNs of roles to assume, at most one for each account.
	Roles []string
	// StateBucket, if set, replaces the default bucket of every account and region.
	StateBucket string

	Events event.Sink
	// Secrets is told of every secret that the run meets, before anything can show it.
	Secrets *redact.Secrets
	// Confirm is asked before steps that need consent. Its error stops the run.
	Confirm func(context.Context, []*Report) error

	// Macros is the pattern for each account's expander, which gets its own session and store.
	Macros macro.Options
	// Concurrency bounds the resources in flight. Zero leaves only a bound for each service.
	Concurrency int
	LockTimeout time.Duration

	NoRollback, NoWait, Refresh, NoPreviousParameters, IgnoreUpdatePolicy bool
}

// Deployer does the work of one command. Close it when that is done.
type Deployer struct {
	opts      Options
	pool      *pool
	sites     memo[place, *site]
	expanders memo[place, *macro.Expander]
	asking    sync.Mutex
}

// New returns a Deployer. It makes no call.
func New(opts Options) *Deployer {
	if opts.Secrets == nil {
		opts.Secrets = &redact.Secrets{}
	}
	return &Deployer{opts: opts, pool: newPool(opts.Concurrency)}
}

// Close waits for the clean-up of macro expansions.
func (d *Deployer) Close() {
	for _, x := range d.expanders.values() {
		x.Close()
	}
}

// Target names a stack. An empty account or region is the caller's own.
type Target struct{ Name, Account, Region string }

// Outcome is how the work on a stack ended.
type Outcome string

const (
	Planned    Outcome = "planned"
	Unchanged  Outcome = "unchanged"
	Deployed   Outcome = "deployed"
	Destroyed  Outcome = "destroyed"
	RolledBack Outcome = "rolled-back"
	Partial    Outcome = "partial"
	// Failed and Skipped stacks were not changed.
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
)

// Report is the account of one stack in a run.
type Report struct {
	Target
	Outcome Outcome
	Plan    *analyzer.Plan
	// KeptParameters names those that were not given, and keep a previous value other than their default.
	KeptParameters []string
	Outputs        map[string]string
	Elapsed        time.Duration
	// Timings is the critical path: the stages, and within them the chain of resources that took longest.
	Timings []Timing
	Err     error
}

// Timing is one link of a critical path.
type Timing struct {
	Name, Type     string
	Start, Elapsed time.Duration
}
