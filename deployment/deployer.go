// Package deployment plans, deploys and destroys stacks. It orders the stacks of a run, asks
// for consent and guards exports. The work on each stack's resources is in its internal packages.
package deployment

import (
	"context"
	"sync"
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/account"
	"github.com/unfold/unfold/deployment/internal/progress"
	"github.com/unfold/unfold/deployment/internal/provider/tiers"
	"github.com/unfold/unfold/deployment/internal/walk"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/cdkbootstrap"
	"github.com/unfold/unfold/internal/event"
	"github.com/unfold/unfold/internal/memo"
	"github.com/unfold/unfold/internal/redact"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/synthesis/macro"
)

// Options configure a Deployer.
type Options struct {
	// Session holds the caller's own credentials and default region.
	Session *awsx.Session
	// Roles are the ARNs of roles to assume, at most one for each account.
	Roles []string
	// ExternalID is given when one of those is assumed.
	ExternalID string
	// NamedRoles names the roles to try, in order, in another account for which none was given. The default is unfold-deploy.
	NamedRoles []string
	// StateBucket, if set, replaces the default bucket of every account and region.
	StateBucket string
	// KMSKey, if set, is the key under which the secrets in state are sealed: an ID, an alias or an ARN.
	KMSKey string

	Events event.Sink
	// Secrets is told of every secret that the run meets, before anything can show it.
	Secrets *redact.Secrets
	// Confirm is asked before steps that need consent. Its error stops the run.
	Confirm func(context.Context, []*Report) error
	// Planned, if set, sees every stack's plan before a deploy asks for consent or changes anything. Its error stops the run.
	Planned func(context.Context, []*Report) error

	// Macros is the pattern for each account's expander, which gets its own session and store.
	Macros macro.Options
	// Concurrency bounds the resources in flight. Zero leaves only a bound for each service.
	Concurrency int
	LockTimeout time.Duration

	NoRollback, NoWait, Refresh, NoPreviousParameters, IgnoreUpdatePolicy bool

	// Tiers sends types to a later tier than they would get.
	Tiers []tiers.Override
	// LackingServices names the services whose own APIs the endpoint does not serve.
	LackingServices []string
	// Unreadable reports whether the endpoint leaves a property out of what it reads back. It may be nil.
	Unreadable func(typeName, property string) bool
	// ForceUpdate lists the resources to send again even if nothing changed.
	ForceUpdate []state.Address
	// RevertDrift makes a deploy also undo the changes that were made outside unfold.
	RevertDrift bool
	// MoveAssets moves an adopted app's assets from the CDK's stores to unfold's, even if it has no new one.
	MoveAssets bool
	// Purge makes [Deployer.Destroy] delete what a stack retains, and what it retained earlier, with all their data.
	Purge bool
	// Skip lists the resources that [Deployer.Rollback] is to leave as they are.
	Skip []state.Address
	// Accept lists the risks to go on regardless of, each as NAME or NAME:ADDRESS. Any other risk stops a run before it changes anything.
	Accept risk.Accepted
}

// Deployer does the work of one command. Close it when that is done.
type Deployer struct {
	opts         Options
	pool         *walk.Pool
	environments memo.Map[account.Place, *environment]
	// foundRoles holds the sessions of [Options.NamedRoles], by account.
	foundRoles memo.Map[string, *awsx.Session]
	// missingCDKRoles says, of each that has been looked for, whether it is known not to exist.
	missingCDKRoles memo.Map[cdkbootstrap.ExecutionRole, bool]
	// asking lets one question at a time reach the user.
	asking sync.Mutex
}

// New returns a Deployer. It makes no call.
func New(opts Options) *Deployer {
	if opts.Secrets == nil {
		opts.Secrets = &redact.Secrets{}
	}
	return &Deployer{opts: opts, pool: walk.NewPool(opts.Concurrency)}
}

// Close waits for the clean-up of macro expansions.
func (d *Deployer) Close() {
	for _, env := range d.environments.Values() {
		for _, expander := range env.expanders.Values() {
			expander.Close()
		}
	}
}

// Stack is one stack to deploy, with what the user gave for it.
type Stack struct {
	*synthesis.Stack
	// Parameters and Tags outrank the assembly's.
	Parameters, Tags map[string]string
	// Protection sets the stack's policy and its termination protection. What it leaves nil stays as it is.
	Protection Protection
	// Risks are those that the caller has found, as in a project's settings. They count as the plan's own.
	Risks []risk.Risk
	// Commit, if set, gives the git commit for the stack's history, or "". It is called only if the stack changes.
	Commit func() string

	// release is the version of the record that [Deployer.Release] made the stack from.
	release *state.Record
}

// Target names a stack. An empty account or region is the caller's own.
type Target struct{ Name, Account, Region string }

// WithPlace names a stack whose account and region are known.
func (t Target) WithPlace() string { return t.Name + " (" + t.Account + ", " + t.Region + ")" }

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
	// NotReady holds the addresses of the resources that a deploy with [Options.NoWait] did not see become ready.
	NotReady []string
	Outputs  map[string]string
	Elapsed  time.Duration
	// Timings is the critical path: the stages, and within them the chain of resources that took longest.
	Timings []progress.Timing
	Err     error

	basis basis
}
