package deployment_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/state"
)

// things is a handler that is not idempotent: every Create and Update makes a new thing.
type things struct {
	mu     sync.Mutex
	made   int
	exist  map[string]bool
	asked  map[string]bool
	repeat []string
}

func (h *handlerWorld) makeThings() *things {
	th := &things{exist: map[string]bool{}, asked: map[string]bool{}}
	h.respondWith(func(req customRequest) any {
		th.mu.Lock()
		defer th.mu.Unlock()
		if th.asked[req.RequestID] {
			th.repeat = append(th.repeat, req.RequestType)
		}
		th.asked[req.RequestID] = true
		response := req.response()
		if response["PhysicalResourceId"] = req.PhysicalID; req.RequestType == "Delete" {
			delete(th.exist, req.PhysicalID)
		} else if response["Status"] == "SUCCESS" {
			th.made++
			id := fmt.Sprintf("thing-%04d", th.made)
			response["PhysicalResourceId"], th.exist[id] = id, true
		}
		return response
	})
	return th
}

func (th *things) check(h *handlerWorld, want ...string) {
	h.Helper()
	th.mu.Lock()
	defer th.mu.Unlock()
	h.equal("the things that exist", slices.Sorted(maps.Keys(th.exist)), want)
	h.equal("the requests that came twice", th.repeat, "[]")
	h.equal("what lingers in the bucket", h.exchanged(""), "[]")
}

// bare has its handler in another stack, so that every call of a run is the custom resource's or the journal's.
func bare(h *handlerWorld) func(properties string) string {
	h.deployAll(h.assembly(artifact{name: "Base", template: strings.Replace(handlerResources, "Runtime:", "FunctionName: handler, Runtime:", 1)}))
	return func(properties string) string {
		return `Resources: {Thing: {Type: "Custom::Thing", Properties: {ServiceToken: "arn:aws:lambda:us-east-1:123456789012:function:handler", ` + properties + "}}}"
	}
}

func (w *world) breakLock() {
	w.Helper()
	if _, release, err := w.stacks().Holder(w.Context(), stackName); !errors.Is(err, state.ErrNotFound) {
		w.must(err)
		w.must(release(w.Context()))
	}
}

func TestKillACustomResourceAtEveryCall(t *testing.T) {
	for _, stage := range []string{"create", "replace", "rollback", "delete"} {
		for _, then := range []string{"deploy", "destroy"} {
			t.Run(stage+" then "+then, func(t *testing.T) {
				t.Parallel()
				h := newHandlerWorld(t)
				th, text := h.makeThings(), bare(h)
				for at, reached := int32(0), true; reached; at++ {
					if stage != "create" {
						h.deploy(text("Value: 1"))
					}
					var calls atomic.Int32
					h.inject(func(call fault.Call) fault.Fault {
						// The handler's own PUT is not the run's call.
						if call.Operation == "PutObject" && strings.Contains(call.Target, "/exchange/") || calls.Add(1) != at/2+1 {
							return nil
						}
						return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
							if h.dead.Store(true); at%2 == 1 {
								fault.LoseReply()(w, r, next)
							}
							fault.Drop()(w, r, next)
						}
					})
					switch stage {
					case "delete":
						_ = h.destroy()
					case "rollback":
						_, _ = h.try(text("Value: 2, FailOn: Update"))
					default:
						_, _ = h.try(text("Value: 2"))
					}
					reached = calls.Load() > at/2
					h.inject(nil)
					h.breakLock()

					if then == "deploy" {
						h.deploy(text("Value: 3"))
						th.check(h, h.live("Thing").ID)
					}
					if err := h.destroy(); err != nil && !errors.Is(err, state.ErrNotFound) {
						t.Fatalf("killed at %d: %v", at, err)
					}
					th.check(h)
				}
			})
		}
	}
}

func TestLostInvocation(t *testing.T) {
	for name, lose := range map[string]fault.Fault{"the reply": fault.LoseReply(), "the request": fault.Drop()} {
		t.Run(name, func(t *testing.T) {
			h := newHandlerWorld(t)
			th, text := h.makeThings(), bare(h)
			var lost atomic.Bool
			h.inject(func(call fault.Call) fault.Fault {
				if call.Operation == "Invoke" && !lost.Swap(true) {
					return lose
				}
				return nil
			})
			h.deploy(text("Value: 1"))
			h.got("Create 1")
			th.check(h, "thing-0001")
		})
	}
}

func TestNextRunPicksTheResponseUp(t *testing.T) {
	h := newHandlerWorld(t)
	text := bare(h)
	// interrupt stops a run while the handler is at work, and lets the handler finish afterwards.
	interrupt := func(do func(context.Context, *deployment.Deployer) error) {
		t.Helper()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		working := make(chan customRequest, 1)
		h.respondWith(func(req customRequest) any {
			working <- req
			cancel()
			return nil
		})
		if err := h.run(nil, func(d *deployment.Deployer) error { return do(ctx, d) }); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		req := <-working
		h.must(putTo(req.ResponseURL, req.response()))
		h.respondWith(func(req customRequest) any { return req.response() })
	}
	deploy := func(properties string) func(context.Context, *deployment.Deployer) error {
		return func(ctx context.Context, d *deployment.Deployer) error {
			_, err := d.Deploy(ctx, h.plain(text(properties)), "")
			return err
		}
	}

	interrupt(deploy("Name: a, Value: 1"))
	h.deploy(text("Name: a, Value: 1"))
	h.got("Create 1")

	interrupt(deploy("Name: b, Value: 2"))
	h.must(h.rollback())
	h.got("Update thing-of-a 2", "Delete thing-of-b 2")

	interrupt(deploy("Name: c, Value: 3"))
	h.deploy(text("Name: c, Value: 3"))
	h.got("Update thing-of-a 3", "Delete thing-of-a 1")

	interrupt(func(ctx context.Context, d *deployment.Deployer) error {
		_, err := d.Destroy(ctx, []deployment.Target{{Name: stackName}}, false)
		return err
	})
	h.must(h.destroy())
	h.got("Delete thing-of-c 3")
	h.equal("what lingers in the bucket", h.exchanged(""), "[]")
}
