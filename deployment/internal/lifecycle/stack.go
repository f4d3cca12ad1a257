package lifecycle

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/calls"
	"github.com/unfold/unfold/deployment/internal/exports"
	"github.com/unfold/unfold/deployment/internal/failure"
	"github.com/unfold/unfold/deployment/internal/progress"
	"github.com/unfold/unfold/deployment/internal/walk"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
)

// Environment is what the stacks of one account and region share.
type Environment struct {
	Stacks    state.Stacks
	Providers *calls.Providers
	Exports   *exports.Index
	Pool      *walk.Pool
	// Principal is the caller's ARN.
	Principal   string
	LockTimeout time.Duration
	// Accept lists the risks that the user has accepted.
	Accept risk.Accepted
}

// NoSuchStack is the refusal of a name that has no record.
func (e Environment) NoSuchStack(name string) error {
	return failure.Refuse("stack %s: %w in account %s, region %s; `unfold state list` shows what is there", name, state.ErrNotFound, e.Stacks.Account, e.Stacks.Region)
}

// recordsBesides reads the record of every stack but one. If one cannot be read, it also returns that risk, unless it refuses it.
func (e Environment) recordsBesides(ctx context.Context, name string) (records []*state.Record, accepted []risk.Risk, err error) {
	records, err = e.Stacks.Besides(ctx, name)
	if !errors.As(err, new(*state.CorruptError)) && !errors.Is(err, state.ErrNewerFormat) {
		return records, nil, err
	}
	doubt := risk.New(risk.UnreadableState, "", "%s", err)
	if err := e.checkRisk(doubt); err != nil {
		return nil, nil, err
	}
	return records, []risk.Risk{doubt}, nil
}

// checkRisk refuses a risk that the user has not accepted.
func (e Environment) checkRisk(r risk.Risk) error {
	if err := e.Accept.Check(r); err != nil {
		return &failure.RefusedError{Err: err}
	}
	return nil
}

// Lock is a stack's lock, before its state has been read.
type Lock struct {
	env       Environment
	name      string
	operation string
	lease     *state.Lock
	// waited says that another run held the lock first.
	waited   bool
	opened   *LockedStack
	finished bool
}

// Bucket says whether taking a lock may make the state bucket.
type Bucket bool

const (
	MakeBucket Bucket = true
	// ExistingBucket makes [Acquire] fail with [state.ErrNoBucket] where there is none.
	ExistingBucket Bucket = false
)

// Acquire takes a stack's lock for an operation, such as "deploy". The caller must release it.
func Acquire(ctx context.Context, env Environment, name, operation string, bucket Bucket) (*Lock, error) {
	l := &Lock{env: env, name: name, operation: operation}
	waiting := func(holder state.Holder) {
		l.waited = true
		env.Providers.Events.Infof(name, "waiting for the lock held by %s", holder)
	}
	var err error
	l.lease, err = env.Stacks.Lock(ctx, name, state.LockOptions{
		Operation: operation, Principal: env.Principal, Wait: env.LockTimeout, Waiting: waiting, NoCreate: bucket == ExistingBucket})
	if err != nil {
		return nil, err
	}
	return l, nil
}

// With runs do with a stack's lock held and its state open.
func With(ctx context.Context, env Environment, name, operation string, bucket Bucket, do func(*LockedStack) error) error {
	lock, err := Acquire(ctx, env, name, operation, bucket)
	if errors.Is(err, state.ErrNoBucket) {
		return env.NoSuchStack(name)
	} else if err != nil {
		return err
	}
	defer lock.Release(ctx)
	stack, _, err := lock.Open(ctx, nil)
	if err != nil {
		return err
	}
	return do(stack)
}

// Open reads the state under the lock. seen, if not nil, is an earlier read, and same reports whether it still holds.
func (l *Lock) Open(ctx context.Context, seen *state.Snapshot) (stack *LockedStack, same bool, err error) {
	writer, same, err := l.lease.Open(ctx, seen)
	if err != nil {
		return nil, false, err
	}
	return l.open(writer, false), same, nil
}

// Assume is Open for a snapshot that was read while the lock was being taken. Where that is safe it
// saves the second read, and the first write fails with [ErrStale] if another run came in between.
func (l *Lock) Assume(ctx context.Context, seen *state.Snapshot) (*LockedStack, error) {
	if !l.waited && !needsRecovery(seen.Record) {
		if writer := l.lease.Assume(ctx, seen); writer != nil {
			return l.open(writer, true), nil
		}
	}
	stack, _, err := l.Open(ctx, seen)
	return stack, err
}

func (l *Lock) open(writer *state.Writer, assumed bool) *LockedStack {
	providers := l.env.Providers
	book := &ledger{lock: l.lease, writer: writer, assumed: assumed, sayTarget: sync.OnceFunc(l.sayTarget)}
	record := book.snapshot()
	loader.MaskRecorded(record, providers.Secrets)
	refOf := func(address state.Address) string {
		if res := book.live(address); res != nil {
			return res.Ref
		}
		return ""
	}
	notices := progress.NewNotices(providers.Env.AWS, record, providers.Secrets, providers.Events, refOf)
	reporter := progress.NewReporter(l.name, providers.Events, notices)
	l.opened = &LockedStack{Reporter: reporter, Notices: notices, env: l.env, name: l.name, ledger: book, operator: newOperator(l.env, loader.IdentityOf(record), book, reporter)}
	l.env.Exports.Hold(l.name, func() (summary exports.Summary) {
		writer.View(func(record *state.Record) { summary = exports.Summarize(record) })
		return summary
	})
	return l.opened
}

// sayTarget says where the run is about to change something.
func (l *Lock) sayTarget() {
	l.env.Providers.Events.Infof(l.name, "%s in account %s, region %s", l.operation, l.env.Stacks.Account, l.env.Stacks.Region)
}

// Finish ends the use of the state. It is the part of Release that makes no call.
func (l *Lock) Finish() {
	if l.opened == nil || l.finished {
		return
	}
	l.finished = true
	var stored *state.Record
	if l.opened.ledger.saved {
		stored = l.opened.Record()
	}
	l.env.Exports.Release(l.name, stored, l.opened.ledger.writer.ETag())
}

// Release gives the lock up. It never fails the run: a lock that stays behind runs out by itself.
func (l *Lock) Release(ctx context.Context) {
	l.Finish()
	var tidying sync.WaitGroup
	if l.opened != nil {
		tidying.Go(l.opened.ledger.writer.Close)
		tidying.Go(l.opened.Notices.Wait)
	}
	if err := l.lease.Release(ctx); err != nil {
		l.env.Providers.Events.Warnf(l.name, "the lock could not be released and will run out by itself: %s", awsx.Explain(err))
	}
	tidying.Wait()
}

// LockedStack is a stack whose lock is held and whose state is open.
//
// The context that its methods take ends when no more work should start, as on an interrupt. Calls
// in flight still finish then, so that their results reach the record.
type LockedStack struct {
	Reporter *progress.Reporter
	Notices  *progress.Notices

	env       Environment
	name      string
	ledger    *ledger
	operator  *operator
	recovered bool
	// skipped holds the addresses that a rollback is to leave as they are.
	skipped []state.Address
}

// Record returns a copy of the record.
func (s *LockedStack) Record() *state.Record { return s.ledger.snapshot() }

// Original returns the resource with a token if it is still one of the [analyzer.Originals], and otherwise nil.
func (s *LockedStack) Original(token string) (res *state.Resource) {
	s.ledger.writer.View(func(record *state.Record) {
		if analyzer.IsOriginal(record, token) {
			res = record.Resources[token]
		}
	})
	return res
}

// Part returns a copy of as much of the record as the plan of a nested stack needs.
func (s *LockedStack) Part(path state.Path) (part *state.Record) {
	s.ledger.writer.View(func(record *state.Record) { part = record.Part(path) })
	return part
}

// Live returns the resource that an address refers to, or nil.
func (s *LockedStack) Live(address state.Address) *state.Resource { return s.ledger.live(address) }

// Recovered reports whether this run has recovered an earlier one, and so has changed the record whatever comes next.
func (s *LockedStack) Recovered() bool { return s.recovered }

// SayTarget names the account and region, unless the run has already. A write of the record does
// that by itself, so this is for work that begins before one.
func (s *LockedStack) SayTarget() { s.ledger.sayTarget() }

// Accept notes, for the stack's history, some risks that the run goes on regardless of.
func (s *LockedStack) Accept(risks []risk.Risk) {
	s.ledger.mu.Lock()
	defer s.ledger.mu.Unlock()
	for _, r := range risks {
		s.ledger.accepted = append(s.ledger.accepted, r.Key())
	}
}

// NoteCommit notes, for the stack's history, the git commit that the run deploys.
func (s *LockedStack) NoteCommit(commit string) {
	s.ledger.mu.Lock()
	defer s.ledger.mu.Unlock()
	s.ledger.commit = commit
}

// Sync returns once all that has been recorded is durable.
func (s *LockedStack) Sync() error { return s.ledger.sync() }

// Stopped returns why no further step may start, if there is a reason.
func (s *LockedStack) Stopped(ctx context.Context) error { return s.ledger.stopped(ctx) }

// Calls returns the context for a call to AWS that must not be made without the lock.
func (s *LockedStack) Calls(ctx context.Context) context.Context { return s.ledger.calls(ctx) }

// CheckAtRest refuses a stack whose last good state and present one differ.
func (s *LockedStack) CheckAtRest() error {
	if status := s.Record().Status(); status == state.StatusInProgress || status == state.StatusPartial {
		return failure.Refuse("%[1]s is partly applied: run `unfold deploy` or `unfold rollback %[1]s` first", s.name)
	}
	return s.checkNoHandover()
}

// checkNoHandover refuses a stack that is between two owners. Only the command that began that may go on.
func (s *LockedStack) checkNoHandover() error {
	var handover *state.Handover
	s.ledger.writer.View(func(record *state.Record) { handover = record.Handover })
	if handover != nil {
		return failure.Refuse("an earlier `unfold %[1]s` of %[2]s did not finish: run it again first", handover.Kind, s.name)
	}
	return nil
}
