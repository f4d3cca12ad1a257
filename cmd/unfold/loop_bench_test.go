//go:build unix

package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/internal/translator"
)

// slowCheckout returns a checkout whose calls take as long as latency says.
func slowCheckout(b *testing.B) (c *checkout, latency *atomic.Int64) {
	latency = &atomic.Int64{}
	return newCheckout(b, sandbox.Options{}, fault.Inject(func(fault.Call) fault.Fault { return fault.Delay(time.Duration(latency.Load())) })), latency
}

// saveSAMApp writes an app of Python functions, each with a folder of its own.
func (c *checkout) saveSAMApp(functions int) {
	if _, err := (translator.Translator{}).Version(c.Context()); err != nil {
		c.Skip(err)
	}
	text := "Transform: AWS::Serverless-2016-10-31\nGlobals: {Function: {Runtime: python3.13, Handler: app.main}}\nResources:\n"
	for i := range functions {
		text += fmt.Sprintf("  F%d: {Type: AWS::Serverless::Function, Properties: {CodeUri: f%[1]d}}\n", i)
		c.save(fmt.Sprintf("app/f%d/app.py", i), fmt.Sprint("# function ", i))
	}
	c.save("app/template.yaml", text)
}

func (c *checkout) reportRoundTrips(b *testing.B, unit string) {
	var names []string
	for _, call := range fault.LongestChain(c.server.Calls.Calls()) {
		names = append(names, call.Operation)
	}
	b.Log(unit, names)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(names)), unit)
}

// BenchmarkCodeEdit counts the sequential round trips of a deploy that changes one function of a SAM app.
func BenchmarkCodeEdit(b *testing.B) {
	c, latency := slowCheckout(b)
	c.saveSAMApp(5)
	c.run(exitOK, append([]string{"deploy"}, inApp...)...)
	latency.Store(int64(200 * time.Millisecond))
	for unit, output := range map[string]string{"round-trips": "cdk.out", "round-trips-fresh-runner": "fresh.out"} {
		c.save("app/f0/app.py", "# "+unit)
		c.server.Calls.Reset()
		c.run(exitOK, append([]string{"deploy", "--output", output}, inApp...)...)
		if c.server.Calls.Count("", "CreateChangeSet") != 0 || c.server.Calls.Count("", "UpdateFunctionCode") != 1 {
			b.Fatal("the edit made a change set, or did not update one function")
		}
		c.reportRoundTrips(b, unit)
	}
}

// BenchmarkWatch times a save until UpdateFunctionCode arrives, with 50 functions and 50 ms on
// every call, and compares the memory of the last rounds of 100 with that of earlier ones.
func BenchmarkWatch(b *testing.B) {
	c, latency := slowCheckout(b)
	c.saveSAMApp(50)
	watch := c.start(append([]string{"watch"}, inApp...)...)
	watch.round()
	latency.Store(int64(50 * time.Millisecond))
	var delays, memory []float64
	for i := range 100 {
		c.server.Calls.Reset()
		saved := time.Now()
		c.save("app/f7/app.py", fmt.Sprint("# edit ", i))
		printed := watch.round()
		calls := c.server.Calls.Calls()
		update := slices.IndexFunc(calls, func(call fault.Record) bool { return call.Operation == "UpdateFunctionCode" })
		if update < 0 {
			b.Fatal(printed)
		}
		delays = append(delays, calls[update].Start.Sub(saved).Seconds()*1000)
		resident, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(watch.cmd.Process.Pid)).Output()
		c.check(nil, err)
		kilobytes, _ := strconv.ParseFloat(strings.TrimSpace(string(resident)), 64)
		memory = append(memory, kilobytes/1024)
	}
	watch.interrupt()
	middle := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle(delays), "ms-median")
	b.ReportMetric(slices.Max(delays), "ms-worst")
	b.ReportMetric(middle(memory[80:]), "MB")
	b.ReportMetric(middle(memory[80:])/middle(memory[10:30]), "x-memory")
}

// BenchmarkDrift counts the sequential round trips that 500 resources take.
func BenchmarkDrift(b *testing.B) {
	c, latency := slowCheckout(b)
	c.save("app/template.yaml", wide(500))
	c.run(exitOK, append([]string{"deploy"}, inApp...)...)
	latency.Store(int64(300 * time.Millisecond))
	c.server.Calls.Reset()
	printed, _ := c.run(exitOK, "drift", "App", "--fail")
	c.wantIn(printed, "500 in sync")
	c.reportRoundTrips(b, "round-trips")
}
