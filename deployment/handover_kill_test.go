package deployment_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/event"
	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/sandbox/fault"
)

// killAfter lets the first call that matches take effect, and no later one. It reports whether the run got that far.
func (w *world) killAfter(matches func(fault.Call) bool, run func() error) (reached bool) {
	var killed atomic.Bool
	w.inject(func(call fault.Call) fault.Fault {
		if killed.Load() || !matches(call) {
			return nil
		}
		killed.Store(true)
		w.dead.Store(true)
		return fault.LoseReply()
	})
	err := run()
	w.inject(nil)
	if !killed.Load() {
		w.must(err)
		return false
	}
	for _, name := range []string{stackName, "Producer", "Consumer"} {
		if _, release, err := w.stacks().Holder(w.Context(), name); err == nil {
			w.must(release(w.Context()))
		}
	}
	return true
}

func anyCall(fault.Call) bool { return true }

// killAtEach plays a test once for each call of its run that counts. A kill just before a call
// leaves the account as a kill just after the one before does, so only the latter is played.
func killAtEach(t *testing.T, counts func(fault.Call) bool, play func(w *world, isFatal func(fault.Call) bool) (reached bool)) {
	t.Parallel()
	at := int64(0)
	for reached := true; reached && !t.Failed(); {
		at++
		var seen atomic.Int64
		isFatal := func(call fault.Call) bool { return counts(call) && seen.Add(1) == at }
		t.Run(fmt.Sprint(at), func(t *testing.T) { reached = play(newWorld(t), isFatal) })
	}
	if at < 8 {
		t.Errorf("the run ended after only %d calls", at)
	}
}

// wantOneDeployer checks that unfold does not deploy a stack which CloudFormation has too.
func (w *world) wantOneDeployer(text string) {
	w.Helper()
	tree, err := awsx.Client(w.session(), cloudformation.NewFromConfig).ListStackResources(w.Context(), &cloudformation.ListStackResourcesInput{StackName: new(stackName)})
	if err == nil && len(tree.StackResourceSummaries) > 0 {
		if _, err := w.try(text); !errors.As(err, new(*deployment.RefusedError)) {
			w.Fatalf("a deploy beside CloudFormation gave %v", err)
		}
	}
}

// wantAdoptable adopts the stack, and checks that it is then unfold's alone, with the given resources.
func (w *world) wantAdoptable(text string, resources []string) {
	w.Helper()
	w.must(w.adopt(withoutProject(stackName)))
	w.equal("the account", w.account(), resources)
	w.deploy(text) // An adoption that was called off may have left everything retained.
	w.must(w.destroy())
	w.equal("what is left", w.account(), "[]")
}

func TestKillAdoptAtEveryCall(t *testing.T) {
	killAtEach(t, anyCall, func(w *world, isFatal func(fault.Call) bool) bool {
		w.write("child.yaml", resources(queue("Inner", "")))
		text := resources(queue("Q", ""), nested("Child", "TemplateURL: child.yaml"))
		w.inCloudFormation(w.plain(text), nil)
		before := w.besidesStacks()
		reached := w.killAfter(isFatal, func() error { return w.adopt(withoutProject(stackName)) })
		w.equal("the resources after the kill", w.besidesStacks(), before)
		w.wantOneDeployer(text)
		w.wantAdoptable(text, before)
		return reached
	})
}

// A kill at a read leaves what a kill at the write before it does, so this test and the next spare the reads.
func TestKillAdoptAtEveryWriteAndCallItOff(t *testing.T) {
	killAtEach(t, mayWrite, func(w *world, isFatal func(fault.Call) bool) bool {
		text := resources(queue("Q", ""))
		w.inCloudFormation(w.plain(text), nil)
		before := w.besidesStacks()
		reached := w.killAfter(isFatal, func() error { return w.adopt(withoutProject(stackName)) })
		if w.cloudFormationHas(stackName) {
			w.must(w.eject(stackName))
			w.equal("state, once it is called off", len(w.record().Resources), 0)
		}
		w.wantAdoptable(text, before)
		return reached
	})
}

func TestKillAdoptOfAnExporterAndItsImporterAtEveryWrite(t *testing.T) {
	killAtEach(t, mayWrite, func(w *world, isFatal func(fault.Call) bool) bool {
		w.inCloudFormation(w.assembly(producer("q"), consumer), nil)
		before := w.besidesStacks()
		both := append(withoutProject("Producer"), withoutProject("Consumer")...)
		reached := w.killAfter(isFatal, func() error { return w.adopt(both) })
		w.must(w.adopt(both))
		w.equal("the account", w.account(), before)
		w.must(w.destroy("Producer", "Consumer"))
		w.equal("what is left", w.account(), "[]")
		return reached
	})
}

func TestKillEjectAtEveryCall(t *testing.T) {
	killAtEach(t, anyCall, func(w *world, isFatal func(fault.Call) bool) bool {
		w.deploy(usersOfAPolicy)
		before := w.account()
		refs := w.refs()
		reached := w.killAfter(isFatal, func() error { return w.eject(stackName) })
		w.wantOneDeployer(usersOfAPolicy)
		w.must(w.eject(stackName))
		w.equal("the resources after the kill", w.besidesStacks(), before)
		w.equal("state", len(w.record().Resources), 0)
		w.must(w.adopt(withoutProject(stackName)))
		w.equal("the physical IDs", w.refs(), refs)
		w.equal("the policy that was restored", w.live("Jobs").DeletionPolicy, "Delete")
		w.equal("what uses the rewritten policy", w.ssm("copy"), w.live("Open").Ref)
		return reached
	})
}

// A run that carries on from a kill may change CloudFormation's stack before it writes any state.
func TestARunNamesItsTargetBeforeItsFirstStep(t *testing.T) {
	text := resources(queue("Q", ""))
	for command, c := range map[string]struct {
		before func(*world)
		run    func(*world) error
		fatal  string
	}{
		"adopt":  {func(w *world) { w.inCloudFormation(w.plain(text), nil) }, func(w *world) error { return w.adopt(withoutProject(stackName)) }, "ExecuteChangeSet"},
		"eject":  {func(w *world) { w.deploy(text) }, func(w *world) error { return w.eject(stackName) }, "CreateChangeSet"},
		"deploy": {func(*world) {}, func(w *world) error { _, err := w.try(text); return err }, "CreateQueue"},
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			c.before(w)
			wantTargetFirst := func(run string) {
				at := slices.IndexFunc(w.events, func(e event.Event) bool {
					return strings.HasPrefix(e.Message, command+" in account ") || e.Kind == event.TaskStarted || e.Kind == event.ResourceStarted
				})
				if at < 0 || w.events[at].Kind != event.Info {
					t.Errorf("%s took a step before it named its target: %v", run, w.events)
				}
			}
			w.equal("it was killed", w.killAfter(func(call fault.Call) bool { return call.Operation == c.fatal }, func() error { return c.run(w) }), true)
			wantTargetFirst("the first run")
			w.must(c.run(w))
			wantTargetFirst("the second run")
		})
	}
}

// In the tests above, CloudFormation has ended each operation by the time of the next run.
func TestAHandoverIsRunAgainWhileCloudFormationIsStillAtWork(t *testing.T) {
	for _, kill := range []struct{ command, operation string }{
		{"adopt", "ExecuteChangeSet"}, {"adopt", "DeleteStack"}, {"eject", "CreateChangeSet"}, {"eject", "ExecuteChangeSet"},
	} {
		t.Run(kill.command+" after "+kill.operation, func(t *testing.T) {
			t.Parallel()
			w := newWorldWith(t, sandbox.Options{Settle: 100 * time.Millisecond})
			w.haste = 20
			text := resources(queue("Q", ""))
			run := func() error { return w.eject(stackName) }
			if kill.command == "adopt" {
				w.inCloudFormation(w.plain(text), nil)
				run = func() error { return w.adopt(withoutProject(stackName)) }
			} else {
				w.deploy(text)
			}
			before := w.besidesStacks()
			w.equal("it was killed", w.killAfter(func(call fault.Call) bool { return call.Operation == kill.operation }, run), true)
			w.must(run())
			w.equal("CloudFormation has the stack", w.cloudFormationHas(stackName), kill.command == "eject")
			w.wantAdoptable(text, before)
		})
	}
}
