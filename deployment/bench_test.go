package deployment_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/event"
	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

// distant returns an account that has its state bucket, and whose every call takes the given time.
func distant(b *testing.B, latency time.Duration) *world {
	w := newWorldWith(b, sandbox.Options{Macro: func(context.Context, template.Env, expand.Call) (*template.Node, error) {
		return template.Load("testdata/sam.expanded.json")
	}}, fault.Latency(latency))
	w.haste = 1
	w.must(w.stacks().Store.(*state.S3Store).Ensure(b.Context()))
	w.Calls.Reset()
	return w
}

// chain is the length of the longest run of calls of which each began after the last had ended.
func chain(calls []fault.Record) (n int) {
	slices.SortFunc(calls, func(a, b fault.Record) int { return a.End.Compare(b.End) })
	var free time.Time
	for _, call := range calls {
		if !call.Start.Before(free) {
			n, free = n+1, call.End
		}
	}
	return n
}

// mixed returns n parts of assorted kinds that need no other.
func mixed(n int) (parts []*part) {
	kinds := []string{"queue", "topic", "parameter", "role", "bucket", "logs", "table"}
	for i := range n {
		parts = append(parts, &part{id: fmt.Sprint("R", i), kind: kinds[i%len(kinds)], serial: i})
	}
	return parts
}

func templateOf(parts []*part, dependsOn func(i int) []string) string {
	declared := object{}
	for i, p := range parts {
		decl := p.declare()
		if dependsOn != nil {
			decl["DependsOn"] = dependsOn(i)
		}
		declared[p.id] = decl
	}
	return string(template.FromValue(object{"Resources": declared}).JSON())
}

// randomGraph has each resource depend on up to two earlier ones, and every fifth take a value from one.
func randomGraph(n int) string {
	rng, parts := rand.New(rand.NewPCG(1, 1)), mixed(n)
	for i := 5; i < n; i += 5 {
		parts[i].kind, parts[i].uses = "echo", parts[rng.IntN(i)]
	}
	return templateOf(parts, func(i int) []string {
		deps := []string{}
		for range min(i, rng.IntN(3)) {
			deps = append(deps, parts[rng.IntN(i)].id)
		}
		return slices.Compact(deps)
	})
}

func samApplication(b *testing.B) string {
	text, err := os.ReadFile("testdata/sam.yaml")
	if err != nil {
		b.Fatal(err)
	}
	return string(text)
}

// This one runs on the real clock, so it counts unfold's own work too.
func BenchmarkFirstDeployOfFiveHundred(b *testing.B) {
	var wall, least time.Duration
	for range b.N {
		w := distant(b, roundTrip)
		var report *deployment.Report
		wall += w.timed(func() { report = w.deploy(randomGraph(500)) })
		least += floor(report.Plan, atOnce)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(trips(wall))/float64(b.N), "wall-trips")
	b.ReportMetric(float64(trips(least))/float64(b.N), "floor-trips")
}

// Run it alone: the figure is all that the process has taken from the system, the sandbox's share included.
func BenchmarkTwoHundredStacks(b *testing.B) {
	for range b.N {
		w := distant(b, roundTrip)
		w.deployAll(w.assembly(exporters("S", 200)...))
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	b.ReportMetric(float64(stats.Sys)/1e6, "peak-MB")
}

func BenchmarkUnchangedRedeploy(b *testing.B) {
	lookups := "Transform: AWS::LanguageExtensions\nParameters: {In: {Type: 'AWS::SSM::Parameter::Value<String>', Default: a}}\n" +
		resources(parameter("P", "!Ref In"), parameter("Q", "'{{resolve:ssm:b}}'"), parameter("R", "'{{resolve:ssm:c}}'"))
	for _, stack := range [][2]string{{"500-random", randomGraph(500)}, {"SAM", samApplication(b)}, {"macro-and-SSM", lookups}} {
		for _, runner := range []string{"same-folder", "fresh-runner"} {
			b.Run(stack[0]+"/"+runner, func(b *testing.B) {
				w := distant(b, roundTrip)
				for _, name := range []string{"a", "b", "c"} {
					w.setSSM(name, "x")
				}
				w.deploy(stack[1])
				trips, changeSets := 0, 0
				for range b.N {
					if runner == "fresh-runner" {
						w.dir = b.TempDir()
					}
					w.Calls.Reset()
					w.deploy(stack[1])
					trips, changeSets = max(trips, chain(w.Calls.Calls())), changeSets+w.Calls.Count("", "CreateChangeSet")
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(trips), "round-trips")
				b.ReportMetric(float64(changeSets), "change-sets")
			})
		}
	}
}

// SQS admits 20 calls a second, in bursts of 5, while a chain of SSM parameters is made beside 100 queues.
func BenchmarkAThrottledService(b *testing.B) {
	lines := []string{parameter("P0", "x")}
	for i := range 100 {
		lines = append(lines, queue(fmt.Sprint("Q", i), ""), parameter(fmt.Sprint("P", i+1), "x", fmt.Sprint("DependsOn: P", i/5*5)))
	}
	run := func(throttle bool) (others, all time.Duration, refused int64) {
		w := distant(b, roundTrip)
		var mu sync.Mutex
		var refusals atomic.Int64
		tokens, last := 5.0, time.Now()
		w.inject(func(call fault.Call) fault.Fault {
			mu.Lock()
			defer mu.Unlock()
			if !throttle || call.Service != "sqs" {
				return nil
			}
			if tokens, last = min(5, tokens+20*time.Since(last).Seconds()), time.Now(); tokens < 1 {
				refusals.Add(1)
				return fault.Throttle()
			}
			tokens--
			return nil
		})
		start := time.Now()
		w.deploy(resources(lines...))
		for _, e := range w.events {
			if e.Kind == event.ResourceDone && e.Type == "AWS::SSM::Parameter" {
				others = e.Time.Sub(start)
			}
		}
		return others, time.Since(start), refusals.Load()
	}
	free, _, _ := run(false)
	beside, all, refused := run(true)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(beside)/float64(free), "others-slowdown")
	b.ReportMetric(all.Seconds()/(100.0/20), "wall/rate-limit")
	b.ReportMetric(float64(refused)/100, "refusals/queue")
}
