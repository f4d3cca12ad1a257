package deployment_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/state"
)

const failing = "Bad: {Type: AWS::SNS::Topic, DependsOn: Last}"

var (
	goodStack = resources(queue("Replaced", "QueueName: old"), parameter("Updated", "!Ref Replaced"), queue("Dropped", "QueueName: dropped"))
	nextStack = resources(queue("Replaced", "QueueName: new"), parameter("Updated", "!Ref Replaced"),
		parameter("First", "!Ref Updated"), parameter("Last", "!Ref First"), failing, parameter("Never", "!Ref Bad"))
)

func TestAFailedDeployIsUndone(t *testing.T) {
	w := newWorld(t)
	w.deploy(goodStack)
	account, value := w.account(), w.ssm("Updated")
	w.refuse("CreateTopic")
	report, err := w.try(nextStack)

	wantError[*deployment.RolledBackError](t, err, "cannot create Bad (AWS::SNS::Topic): SNS CreateTopic: InvalidParameter: refused by the test\n  declared at ")
	w.equal("the cascade is not shown", strings.Contains(err.Error(), "Never"), false)
	w.equal("outcome", report.Outcome, deployment.RolledBack)
	undone := strings.Join(w.did()[4:], ", ")
	if !strings.HasPrefix(undone, "restore Updated") || strings.Index(undone, "delete Last") > strings.Index(undone, "delete First") {
		t.Fatalf("it was undone in the order %s", undone)
	}
	w.equal("the account", w.account(), account)
	w.equal("the updated value", w.ssm("Updated"), value)
	w.equal("the last good template", w.deploy(goodStack).Outcome, deployment.Unchanged)
}

func TestAPartialStackGoesOnOrBack(t *testing.T) {
	stall := func(t *testing.T) (*world, []string) {
		w := newWorld(t)
		w.deploy(goodStack)
		account := w.account()
		w.refuse("CreateTopic")
		_, err := w.try(nextStack, noRollback)
		wantError[*deployment.PartialError](t, err, "`unfold rollback App` goes back")
		w.equal("status", w.record().Status(), state.StatusPartial)
		w.inject(nil)
		return w, account
	}
	t.Run("on", func(t *testing.T) {
		w, _ := stall(t)
		w.deploy(nextStack)
		w.equal("only the rest", w.did()[:2], []string{"create Bad", "create Never"})
		w.equal("status", w.record().Status(), state.StatusComplete)
	})
	t.Run("back", func(t *testing.T) {
		w, account := stall(t)
		w.must(w.rollback())
		w.equal("the account", w.account(), account)
	})
	t.Run("back by the old template", func(t *testing.T) {
		w, account := stall(t)
		w.deploy(goodStack)
		w.equal("the account", w.account(), account)
	})
}

func TestAFailedRollbackCanBeRunAgain(t *testing.T) {
	w := newWorld(t)
	w.deploy(goodStack)
	account := w.account()
	var failed atomic.Bool
	w.inject(func(call fault.Call) fault.Fault {
		if call.Operation == "CreateTopic" || failed.Load() && call.Operation == "PutParameter" {
			failed.Store(true)
			return fault.Error(400, "InvalidParameter", "refused by the test")
		}
		return nil
	})
	_, err := w.try(nextStack)
	wantError[*deployment.PartialError](t, err, "cannot restore Updated")
	w.inject(nil)
	w.must(w.rollback())
	w.equal("the account", w.account(), account)
}

func TestPoliciesInARollback(t *testing.T) {
	w := newWorld(t)
	w.refuse("CreateTopic")
	_, err := w.try(resources(parameter("Kept", "x", "DeletionPolicy: Retain"), parameter("Last", "!Ref Kept", "DeletionPolicy: RetainExceptOnCreate"), failing))
	wantError[*deployment.RolledBackError](t, err, "Bad")
	w.equal("the account", w.account(), []string{"AWS::SSM::Parameter Kept"})
}

func TestAFirstDeployThatFailsLeavesNoRecord(t *testing.T) {
	w := newWorld(t)
	w.refuse("CreateTopic")
	_, err := w.try(resources(parameter("Last", "x"), failing))
	wantError[*deployment.RolledBackError](t, err, "Bad")
	names, err := w.stacks().Names(t.Context())
	w.must(err)
	w.equal("stacks", names, []string{})
}

func TestAnInterruptLetsCallsInFlightFinish(t *testing.T) {
	w := newWorld(t)
	ctx, interrupt := context.WithCancel(t.Context())
	w.inject(func(call fault.Call) fault.Fault {
		if call.Operation == "PutParameter" {
			interrupt()
		}
		return nil
	})
	_, err := w.tryIn(ctx, w.plain(resources(parameter("First", "x"), parameter("Second", "!Ref First"))))
	wantError[*deployment.PartialError](t, err, "goes on from here")
	w.equal("the account", w.account(), []string{"AWS::SSM::Parameter First"})
	w.equal("it is saved", w.live("First").Incomplete, false)
	if _, _, err := w.stacks().Holder(t.Context(), stackName); !errors.Is(err, state.ErrNotFound) {
		t.Fatalf("the lock is still there: %v", err)
	}
}

func TestTwentyDeploysAtOnce(t *testing.T) {
	for _, wait := range []time.Duration{0, time.Minute} {
		t.Run(wait.String(), func(t *testing.T) {
			w := newWorld(t)
			w.deploy(resources(parameter("P", "x")))
			stacks := w.plain(resources(parameter("P", "x"), queue("Q", "")))
			var refused atomic.Int32
			allRefused := make(chan struct{})
			w.inject(func(call fault.Call) fault.Fault {
				if call.Operation == "CreateQueue" && wait == 0 {
					<-allRefused
				}
				return nil
			})
			var group sync.WaitGroup
			for range 20 {
				group.Go(func() {
					_, err := w.tryIn(t.Context(), stacks, func(o *deployment.Options) { o.LockTimeout = wait })
					if locked, ok := errors.AsType[*state.LockedError](err); ok && wait == 0 && locked.Holder.Operation == "deploy" {
						if refused.Add(1) == 19 {
							w.diff(stacks) // which needs no lock
							close(allRefused)
						}
					} else if err != nil {
						t.Error(err)
					}
				})
			}
			group.Wait()
			w.equal("queues made", w.Calls.Count("sqs", "CreateQueue"), 1)
		})
	}
}

func TestARecordThatS3DeniesIsNotTakenForNone(t *testing.T) {
	w := newWorld(t)
	text := resources(queue("Q", ""))
	w.deploy(text)
	account := w.account()
	deny := func(times int64) {
		var reads atomic.Int64
		w.inject(func(call fault.Call) fault.Fault {
			if call.Operation == "GetObject" && strings.Contains(call.Target, "/stacks/") && reads.Add(1) <= times {
				return fault.Error(404, "NoSuchKey", "not yet")
			}
			return nil
		})
	}
	deny(2)
	w.equal("the diff", w.diff(w.plain(text))[0].Outcome, deployment.Unchanged)
	deny(2)
	w.equal("the deploy", w.deploy(text).Outcome, deployment.Unchanged)
	deny(100)
	wantError[error](t, w.destroy(), "does not serve it")
	w.equal("the account", w.account(), account)
	deny(2)
	w.must(w.destroy())
	w.equal("the account", w.account(), "[]")
}

func TestAWriteThatS3CannotFindItsKeyForIsNoConflict(t *testing.T) {
	w := newWorld(t)
	w.deploy(resources(parameter("P", "one")))
	var denials atomic.Int64
	w.inject(func(call fault.Call) fault.Fault {
		if call.Operation == "PutParameter" {
			denials.Store(4)
		}
		if strings.HasSuffix(call.Target, "/stacks/123456789012/us-east-1/App.json") && call.Operation != "ListObjectsV2" && denials.Add(-1) >= 0 {
			return fault.Error(404, "NoSuchKey", "not yet")
		}
		return nil
	})
	w.equal("outcome", w.deploy(resources(parameter("P", "two"))).Outcome, deployment.Deployed)
}
