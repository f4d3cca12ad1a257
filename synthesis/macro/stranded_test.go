package macro

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

// ownTempDir keeps the lock files of a test's runs to itself.
func ownTempDir(t *testing.T) string {
	dir := t.TempDir()
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, dir)
	}
	return dir
}

// site names a call across runs, whose stack names differ.
func site(c fault.Call) string {
	for _, kind := range []string{"macro-pending", "macro-uploads", "macro-cache", "snippets"} {
		if strings.Contains(c.Target, kind) {
			return c.Operation + " " + kind
		}
	}
	return c.Operation
}

// atEveryCall runs test once for each call of a deploy's round trip, which uses
// the state bucket, and of a diff's, which has none.
func atEveryCall(t *testing.T, test func(t *testing.T, r *rig, req Request, mode func(*Options), at string)) {
	ownTempDir(t)
	for name, mode := range map[string]func(*Options){"deploy": func(*Options) {}, "diff": diffing} {
		prepare := func(t *testing.T) (*rig, Request) {
			r := newRig(t, sandbox.Options{})
			r.uploadsAll = true
			r.put("s", "O: {Value: v}")
			if name == "deploy" {
				if err := state.NewS3(r.session, stateBucket(r.session), testkit.Account).Ensure(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			return r, request(t, loop+"Outputs: {"+include("s")+"}")
		}
		r, req := prepare(t)
		r.mustRun(req, mode)
		sites := map[string]bool{}
		for _, call := range r.Calls.Calls() {
			sites[site(call.Call)] = true
		}
		if !sites["CreateChangeSet"] || !sites["DeleteStack"] || !sites["DeleteObject macro-uploads"] {
			t.Fatalf("the round trip made only %v", sites)
		}
		for at := range sites {
			t.Run(name+"/"+at, func(t *testing.T) {
				t.Parallel()
				r, req := prepare(t)
				test(t, r, req, mode, at)
			})
		}
	}
}

func TestNothingRemainsAfterAFault(t *testing.T) {
	atEveryCall(t, func(t *testing.T, r *rig, req Request, mode func(*Options), at string) {
		for _, kind := range []string{"refusal", "500", "throttling", "lost reply", "hang", "signal", "signal in flight"} {
			req.Parameters["Names"] = kind // so that the cache misses
			ctx, interrupt := context.WithCancel(t.Context())
			faults := map[string]fault.Fault{
				"refusal": fault.Error(400, "InvalidRequest", "refused"), "500": fault.ServerError(), "throttling": fault.Throttle(),
				"lost reply": fault.LoseReply(), "hang": fault.Hang(),
				"signal": func(w http.ResponseWriter, req *http.Request, next http.Handler) { next.ServeHTTP(w, req); interrupt() },
				"signal in flight": func(w http.ResponseWriter, req *http.Request, next http.Handler) {
					interrupt()
					fault.Delay(10*time.Millisecond)(w, req, next)
				},
			}
			var fired atomic.Bool
			session := r.door(func(c fault.Call) fault.Fault {
				if site(c) == at && fired.CompareAndSwap(false, true) {
					return faults[kind]
				}
				return nil
			})
			r.timing = quick
			r.timing.grace = 10 * time.Second
			timeout := time.Minute
			if kind == "hang" {
				r.timing.call, r.timing.grace, timeout = 150*time.Millisecond, 150*time.Millisecond, 200*time.Millisecond
			}
			x := r.expander(session, mode, func(o *Options) { o.Timeout = timeout })
			result, err := x.Expand(ctx, req)
			x.Close()
			interrupt()
			_, typed := errors.AsType[*Error](err)
			if passing := kind == "500" || kind == "throttling" || kind == "lost reply"; passing && err != nil ||
				err != nil && !typed && !errors.Is(err, context.Canceled) || err == nil && result.Get("Outputs", "O") == nil {
				t.Errorf("%s: %v", kind, err)
			}
			if left := r.leftovers(false); left != nil {
				t.Fatalf("%s left %v\n%s", kind, left, r.logged())
			}
		}
	})
}

func TestTheNextRunFinishesAfterAKill(t *testing.T) {
	atEveryCall(t, func(t *testing.T, r *rig, req Request, mode func(*Options), at string) {
		for _, applied := range []bool{false, true} {
			req.Parameters["Names"] = fmt.Sprint(applied)
			// From the kill on, nothing that the run sends has any effect.
			var killed atomic.Bool
			session := r.door(func(c fault.Call) fault.Fault {
				if killed.Load() {
					return fault.Error(400, "Killed", "the process is gone")
				} else if site(c) != at {
					return nil
				}
				killed.Store(true)
				if applied {
					return fault.After(fault.Drop())
				}
				return fault.Drop()
			})
			x := r.expander(session, mode)
			_, _ = x.Expand(t.Context(), req)
			x.Close()
			r.mustRun(request(t, queue)) // it needs no macro, and checks that nothing remains
			if n := strings.Count(r.logged(), "which an earlier run left"); n > 1 {
				t.Errorf("one stack was recovered %d times", n)
			}
		}
	})
}

// stalledRun starts an expansion whose macro waits, and returns the function that lets it finish.
func stalledRun(t *testing.T, renew time.Duration) (r *rig, finish func() error) {
	started, release := make(chan struct{}, 3), make(chan struct{})
	r = newRig(t, sandbox.Options{Macro: func(_ context.Context, _ template.Env, call expand.Call) (*template.Node, error) {
		started <- struct{}{}
		<-release
		return call.Fragment, nil
	}})
	r.timing.renew = renew
	x, done := r.expander(r.session), make(chan error)
	go func() {
		_, err := x.Expand(t.Context(), request(t, "Transform: Slow"+queue))
		x.Close()
		done <- err
	}()
	<-started
	return r, func() error { close(release); return <-done }
}

// moveHost hides the lock files, as if the next run were on another machine.
func moveHost(t *testing.T, dir string) {
	files, _ := filepath.Glob(filepath.Join(dir, "*.alive"))
	if len(files) != 1 {
		t.Fatalf("lock files: %v", files)
	}
	if err := os.Remove(files[0]); err != nil {
		t.Skipf("this system cannot remove a locked file: %v", err)
	}
}

func TestALiveRunIsLeftAlone(t *testing.T) {
	dir := ownTempDir(t)
	r, finish := stalledRun(t, 30*time.Millisecond)
	r.expander(r.session).Close()
	moveHost(t, dir)
	r.expander(r.session).Close()
	if n := r.Calls.Count("cloudformation", "DeleteStack"); n > 0 {
		t.Error("a live run's stack was deleted")
	}
	if err := finish(); err != nil || r.changeSets() != 1 {
		t.Error(err, r.changeSets())
	}
}

// slowReads calls meanwhile between reading an object and returning it.
type slowReads struct {
	state.Store
	meanwhile func()
}

func (s slowReads) Get(ctx context.Context, key string) (state.Object, error) {
	defer s.meanwhile()
	return s.Store.Get(ctx, key)
}

func TestARunThatEndsWhileItsRecordIsReadIsNotWaitedFor(t *testing.T) {
	ownTempDir(t)
	r, finish := stalledRun(t, time.Hour)
	r.timing.renew = 6 * time.Millisecond
	reads := 0
	r.expander(r.session, func(o *Options) {
		o.Store = slowReads{o.Store, func() {
			if reads++; reads == 1 {
				if err := finish(); err != nil {
					t.Error(err)
				}
			}
		}}
	}).Close()
	if reads != 1 || strings.Contains(r.logged(), "which an earlier run left") {
		t.Errorf("%d reads of the record\n%s", reads, r.logged())
	}
}

func TestARunNeverJudgesItsOwnRecord(t *testing.T) {
	ownTempDir(t)
	r := newRig(t, sandbox.Options{})
	r.timing.lease = 0
	x := r.expander(r.session, diffing)
	x.background.Wait()
	own := x.newThrowaway(request(t, loop).Env, false)
	if err := own.announce(t.Context()); err != nil {
		t.Fatal(err)
	}
	moveHost(t, os.TempDir())
	if _, dead := x.awaitVerdict(x.localRecords(), own.key()); dead {
		t.Error("it took itself for dead")
	}
	own.release()
}

func TestASilentRunOnAnotherHostLosesItsStackAndStartsAgain(t *testing.T) {
	dir := ownTempDir(t)
	r, finish := stalledRun(t, time.Hour)
	moveHost(t, dir)
	r.timing.renew, r.timing.lease = 30*time.Millisecond, 50*time.Millisecond
	r.expander(r.session).Close()
	if !strings.Contains(r.logged(), "which an earlier run left") {
		t.Error(r.logged())
	}
	if err := finish(); err != nil || r.changeSets() != 2 || r.leftovers(true) != nil {
		t.Error(err, r.changeSets(), r.leftovers(true))
	}
}

func TestAFailedCleanupIsAWarningThatNamesTheStack(t *testing.T) {
	ownTempDir(t)
	r := newRig(t, sandbox.Options{})
	x := r.expander(r.door(func(c fault.Call) fault.Fault {
		if c.Operation == "DeleteStack" {
			return fault.Error(403, "AccessDenied", "no")
		}
		return nil
	}))
	_, err := x.Expand(t.Context(), request(t, loop))
	if x.Close(); err != nil || !strings.Contains(r.logged(), "warning: could not remove the throwaway stack "+StackPrefix) {
		t.Error(err, r.logged())
	}
	r.mustRun(request(t, queue), diffing)
}

func TestSweep(t *testing.T) {
	r := newRig(t, sandbox.Options{})
	const review = "REVIEW_IN_PROGRESS"
	for i := range 120 { // more than a page, sorted before ours
		r.Plant(sandbox.Stack{Name: fmt.Sprint("app-", i), Status: review, Age: time.Hour})
	}
	for name, stack := range map[string]sandbox.Stack{
		"old": {Status: review, Age: time.Hour}, "stuck": {Status: review, Age: time.Hour}, "far": {Status: review, Age: time.Hour, Region: "eu-west-1"},
		"young": {Status: review}, "executed": {Age: time.Hour}, "full": {Status: review, Age: time.Hour, Resources: map[string]string{"Q": "T"}},
	} {
		stack.Name = StackPrefix + name
		r.Plant(stack)
	}
	session := r.door(func(c fault.Call) fault.Fault {
		if c.Operation == "DeleteStack" && strings.Contains(c.Target, "stuck") {
			return fault.Error(403, "AccessDenied", "no")
		}
		return nil
	})
	opts := SweepOptions{Regions: []string{"us-east-1", "eu-west-1"}, OlderThan: DefaultSweepAge, DryRun: true}
	sweep := func(want string, remaining int) error {
		t.Helper()
		report, err := Sweep(t.Context(), session, opts)
		got := ""
		for _, s := range report.Stacks {
			got += fmt.Sprintf("%s:%s ", strings.TrimPrefix(s.Name, StackPrefix), s.Outcome)
		}
		if got != want || len(r.Inventory()) != remaining {
			t.Errorf("%s, with %d stacks left", got, len(r.Inventory()))
		}
		return err
	}
	const planned = "far:would-delete full:kept old:would-delete stuck:would-delete young:kept "
	if err := sweep(planned, 126); err != nil {
		t.Error(err)
	}
	declined := errors.New("declined")
	opts.DryRun, opts.Confirm = false, func([]SweptStack) error { return declined }
	if err := sweep(planned, 126); !errors.Is(err, declined) {
		t.Error(err)
	}
	opts.Confirm = nil
	if err := sweep("far:deleted full:kept old:deleted stuck:failed young:kept ", 124); err == nil || !strings.Contains(err.Error(), "stuck") {
		t.Error(err)
	}
}
