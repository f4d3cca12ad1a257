package deployment_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/state"
)

const roundTrip = 50 * time.Millisecond

// modelWorld returns an account that has its state bucket, and whose every call takes one round trip. Its
// resources take the given times to become ready, or none if that is nil. It opens no socket, so that it can run in a
// synctest bubble, whose clock is exact and costs nothing. That clock stops while a goroutine waits for a
// sync.Mutex or a sync.Once, so a test that hangs has found one that is held across a call to AWS.
func modelWorld(t *testing.T, takes func(operation, typeName string) time.Duration) *world {
	box, err := sandbox.New(sandbox.Options{Takes: takes})
	if err != nil {
		t.Fatal(err)
	}
	calls := &fault.Recorder{}
	gateway := &apiGateway{things: map[string]object{}}
	w := &world{TB: t, dir: t.TempDir(), haste: 1, Server: &testkit.Server{Sandbox: box, Calls: calls, Config: aws.Config{
		Region:       testkit.Region,
		BaseEndpoint: new("http://127.0.0.1"),
		Credentials:  credentials.NewStaticCredentialsProvider(sandbox.AccessKey(testkit.Account), "sandbox", ""),
		HTTPClient:   inProcess{calls.Wrap(fault.Chain(box, fault.Latency(roundTrip), gateway.wrap))},
	}}}
	w.must(w.stacks().Store.(*state.S3Store).Ensure(context.Background()))
	return w
}

// timed returns how long a command takes, and leaves only its calls on record.
func (w *world) timed(command func()) time.Duration {
	w.Calls.Reset()
	began := time.Now()
	command()
	return time.Since(began)
}

// criticalCalls lists the last command's calls, a line for each moment at which some began.
func (w *world) criticalCalls() string {
	var text strings.Builder
	calls := w.Calls.Calls()
	for i, call := range calls {
		if i == 0 || call.Start.After(calls[i-1].Start) {
			fmt.Fprintf(&text, "\n%7.1f", trips(call.Start.Sub(calls[0].Start)))
		}
		text.WriteString(" " + call.Operation)
		if strings.HasPrefix(call.Target, "unfold-state-") {
			text.WriteString("(" + strings.Split(call.Target+"/", "/")[1] + ")")
		}
	}
	return text.String()
}

func trips(d time.Duration) float64 { return float64(d) / float64(roundTrip) }

func (w *world) testdata(name string) string {
	text, err := os.ReadFile("testdata/" + name)
	w.must(err)
	return string(text)
}

type inProcess struct{ http.Handler }

func (p inProcess) Do(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Host = r.URL.Host
	if r.Body == nil {
		r.Body = http.NoBody
	}
	reply := httptest.NewRecorder()
	p.ServeHTTP(reply, r)
	return reply.Result(), r.Context().Err()
}

// apiGateway keeps each thing under its path, and checks nothing. The sandbox does not serve the service's own API.
type apiGateway struct {
	mu     sync.Mutex
	things map[string]object
	serial int
}

func (g *apiGateway) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/restapis") {
			next.ServeHTTP(w, r)
			return
		}
		given := object{}
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &given)
		g.mu.Lock()
		defer g.mu.Unlock()
		thing := g.serve(r.Method, r.URL.Path, given)
		if thing == nil {
			w.Header().Set("X-Amzn-Errortype", "NotFoundException")
			w.WriteHeader(http.StatusNotFound)
			thing = object{}
		}
		_ = json.NewEncoder(w).Encode(thing)
	})
}

func (g *apiGateway) serve(method, path string, given object) object {
	switch {
	case method == http.MethodPost:
		g.serial++
		name, named := given["stageName"].(string)
		if !named {
			name = fmt.Sprint("id", g.serial)
		}
		if api, _, isResource := strings.Cut(path, "/resources/"); isResource {
			path = api + "/resources"
		}
		given["id"] = name
		given["rootResourceId"] = "root"
		g.things[path+"/"+name] = given
		return given
	case method == http.MethodPut:
		g.things[path] = given
	case method == http.MethodDelete:
		defer delete(g.things, path)
	case strings.HasSuffix(path, "s"):
		var items []object
		for _, key := range slices.Sorted(maps.Keys(g.things)) {
			if name, under := strings.CutPrefix(key, path+"/"); under && !strings.Contains(name, "/") {
				items = append(items, g.things[key])
			}
		}
		return object{"item": items}
	}
	return g.things[path]
}
