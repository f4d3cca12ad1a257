//go:build conformance

package conformance

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/unfold/unfold/internal/sandbox/fault"
)

var everyWrite = flag.Bool("every-write", false, "kill at every write, not only at a few")

// hardest are the calls whose result has no name that could be journaled beforehand, and the one that leaves a throwaway stack.
var hardest = []string{"apigateway:CreateRestApi", "apigateway:CreateDeployment", "apigateway:CreateApi", "lambda:PublishLayerVersion",
	"lambda:PublishVersion", "lambda:CreateEventSourceMapping", "cloudformation:CreateChangeSet"}

// moment is the nth write of one kind. Calls race, so their place in the whole run would not name the same one twice.
type moment struct {
	kind string
	nth  int
}

func kindOf(c fault.Call) string {
	if isState(c) {
		return "state:" + c.Operation
	}
	return c.Service + ":" + c.Operation
}

// moments returns the last command's writes. Without -every-write, it picks the hardest and fills up with an even spread of the rest.
func (a *account) moments() []moment {
	var picked, rest []moment
	seen := counts{}
	for _, call := range a.Calls.Calls() {
		if kind := kindOf(call.Call); isWrite(call.Call) {
			seen[kind]++
			isFirstOfAHardKind := seen[kind] == 1 && slices.Contains(hardest, kind)
			if *everyWrite || isFirstOfAHardKind {
				picked = append(picked, moment{kind, seen[kind]})
			} else if seen[kind] <= 2 { // later ones may not come again, since state is written in batches
				rest = append(rest, moment{kind, seen[kind]})
			}
		}
	}
	room := min(len(hardest)-len(picked), len(rest))
	for i := range room {
		picked = append(picked, rest[(2*i+1)*len(rest)/(2*room)])
	}
	return picked
}

// kill runs the command, and sends SIGKILL when the write has taken effect and before its reply: the moment
// at which the account holds most that the process does not know. It reports whether the moment came.
func (p *project) kill(at moment, args ...string) bool {
	p.t.Helper()
	cmd, _, stderr := p.command(args...)
	var (
		mu      sync.Mutex
		seen    int
		process = make(chan *os.Process, 1)
	)
	p.account.trap.Store(new(func(c fault.Call) fault.Fault {
		mu.Lock()
		defer mu.Unlock()
		if kindOf(c) != at.kind {
			return nil
		}
		seen++
		if seen != at.nth {
			return nil
		}
		return fault.After(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			_ = (<-process).Kill() // Wait shows whether it worked
			fault.Drop()(w, r, next)
		})
	}))
	defer p.account.trap.Store(nil)
	check(cmd.Start())
	process <- cmd.Process
	err := cmd.Wait()
	p.account.settle()
	if cmd.ProcessState.ExitCode() > 0 {
		p.t.Fatalf("unfold %v failed before it was killed: %v\n%s", args, err, stderr)
	}
	p.t.Logf("unfold %s, at %s number %d: %v", args[0], at.kind, at.nth, cmd.ProcessState)
	return err != nil
}

func TestKilledRunsAreRecovered(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	first := a.notes(t, "Whole")
	first.run("bootstrap") // the stores are made once, so those calls would not come again
	first.deploy()
	creates := a.moments()
	first.revise()
	first.deploy()
	updates := a.moments()
	first.run("destroy", "--yes")
	deletes := a.moments()
	for _, op := range hardest {
		if !slices.Contains(creates, moment{op, 1}) {
			t.Fatalf("no kill would meet %s: %v", op, creates)
		}
	}

	planned := 0
	killed := 0
	for i := range max(len(creates), len(updates), len(deletes)) {
		// A new name each time, so that no cache spares the round trip.
		name := fmt.Sprint("Round", i)
		passed := t.Run(name, func(t *testing.T) {
			n := a.notes(t, name)
			kill := func(moments []moment, args ...string) {
				if i < len(moments) {
					planned++
					if n.kill(moments[i], args...) {
						killed++
					}
				}
			}
			kill(creates, "deploy", "--yes")
			n.verify(n.deploy())
			if i < len(updates) {
				n.revise()
				kill(updates, "deploy", "--yes")
				n.verify(n.deploy())
			}
			n.wantNoChange()
			kill(deletes, "destroy", "--yes")
			n.run("destroy", "--yes")
			equal(t, "the account after destroy", a.serverless(t), inventory{})

			// Destroy, too, must find what a killed deploy made.
			n = a.notes(t, name+"Abandoned")
			kill(creates, "deploy", "--yes")
			n.run("destroy", "--yes")
			equal(t, "the account after a killed deploy and a destroy", a.serverless(t), inventory{})
		})
		if !passed {
			t.FailNow() // what it left would fail the rest
		}
	}
	// A few moments do not come again: assets are uploaded once, and state is written in batches.
	if t.Logf("killed %d of %d runs", killed, planned); killed < planned*3/4 {
		t.Error("too few runs were killed")
	}
}
