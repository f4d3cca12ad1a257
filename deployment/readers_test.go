package deployment_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/sandbox/fault"
)

// outputOf is a stack whose one output names its one resource, R.
func outputOf(resource, value string) artifact {
	return artifact{name: "Producer", template: resources(resource) + "Outputs: {Name: {Value: " + value + "}}"}
}

func queueInOutput(name string) artifact {
	return outputOf(queue("R", "QueueName: "+name), "!GetAtt R.QueueName")
}

// readersOfProducer holds a reader in the producer's own region, and one that needs a mark.
var readersOfProducer = map[string]artifact{
	"nearby": {name: "Reader", template: resources(parameter("Uses", "{'Fn::GetStackOutput': {StackName: Producer, OutputName: Name}}"))},
	"in another region": {name: "Reader", environment: "aws://unknown-account/eu-west-1",
		template: resources(parameter("Uses", "{'Fn::GetStackOutput': {StackName: Producer, OutputName: Name, Region: us-east-1}}"))},
}

func (w *world) has(typeName, name string) bool {
	return slices.ContainsFunc(w.Inventory(), func(item sandbox.Item) bool { return item.Type == typeName && item.Name == name })
}

// whilePrompting runs something between a deploy's plan and its first change.
func whilePrompting(do func()) option {
	return func(o *deployment.Options) {
		o.Planned = func(context.Context, []*deployment.Report) error {
			do()
			return nil
		}
	}
}

func TestAReplacementThatThePlanCouldNotForeseeSparesWhatIsRead(t *testing.T) {
	for where, reader := range readersOfProducer {
		t.Run(where, func(t *testing.T) {
			w := newRegistryWorld(t, sandbox.Options{})
			withEngine := func(engine string) artifact { return outputOf(declare("R", widgetType, "Engine: "+engine), "!Ref R") }
			first := w.deployAll(w.assembly(withEngine("a")))[0].Outputs["Name"]
			w.deployAll(w.assembly(reader))
			w.fail("UPDATE", widgetType, -1, sandbox.Failure{Code: "NotUpdatable", Message: "not in place"})
			_, err := w.tryIn(t.Context(), w.assembly(withEngine("b")))
			wantError[*deployment.PartialError](t, err, "reads it through the output Name")
			w.equal("the widget that the reader names is there", w.has(widgetType, first), true)

			w.deployAll(w.assembly(reader))
			w.deployAll(w.assembly(withEngine("b")))
			w.equal("once the reader has moved on", w.has(widgetType, first), false)
		})
	}
}

// A reader is deployed during each call of the run that replaces the queue. Whatever it was given must still exist.
func TestAReaderThatArrivesAtEveryCall(t *testing.T) {
	for where, reader := range readersOfProducer {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			given := map[string]bool{}
			for at := int64(1); ; at++ {
				w := newWorld(t)
				w.deployAll(w.assembly(queueInOutput("one")))
				stacks := w.assembly(queueInOutput("two"), reader)
				var calls atomic.Int64
				arrived := make(chan []*deployment.Report, 1)
				w.inject(func(fault.Call) fault.Fault {
					if calls.Add(1) == at {
						reports, _ := w.tryIn(t.Context(), stacks[1:])
						arrived <- reports
					}
					return nil
				})
				_, _ = w.tryIn(t.Context(), stacks[:1])
				if calls.Load() < at {
					break
				}
				if report := (<-arrived)[0]; report.Outcome == deployment.Deployed {
					name := fmt.Sprint(report.Plan.Steps[0].Properties["Value"])
					given[name] = true
					w.equal(fmt.Sprint("at call ", at, ", the queue ", name, " exists"), w.has("AWS::SQS::Queue", name), true)
				}
			}
			if !given["one"] || !given["two"] {
				t.Fatalf("the reader always came first or always last: %v", given)
			}
		})
	}
}

func TestAnOutputThatChangesAfterTheReadersPlanFailsItsDeploy(t *testing.T) {
	for where, reader := range readersOfProducer {
		t.Run(where, func(t *testing.T) {
			w := newWorld(t)
			w.deployAll(w.assembly(queueInOutput("one")))
			stacks := w.assembly(queueInOutput("two"), reader)
			_, err := w.tryIn(t.Context(), stacks[1:], whilePrompting(func() { w.deployAll(stacks[:1]) }))
			wantError[*deployment.RolledBackError](t, err, "the output Name of Producer changed while Reader was being deployed")
		})
	}
}

func TestAReaderThatArrivesDuringADestroysPromptKeepsItsQueue(t *testing.T) {
	for where, reader := range readersOfProducer {
		t.Run(where, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := modelWorld(t, atOnce)
				w.deployAll(w.assembly(queueInOutput("q")))
				err := w.dropExport("destroy", nil, func() {
					time.Sleep(5 * time.Second)
					w.deployAll(w.assembly(reader))
				})
				wantError[*risk.Error](t, err, "reads it through the output Name")
				w.equal("the queue", w.hasQueue(), true)
			})
		})
	}
}

func TestAReaderOfAnOutputThatIsGoneStillProtects(t *testing.T) {
	for where, reader := range readersOfProducer {
		t.Run(where, func(t *testing.T) {
			w := newWorld(t)
			w.deployAll(w.assembly(queueInOutput("q"), reader))
			w.deployAll(w.assembly(artifact{name: "Producer", template: resources(queue("R", "QueueName: q"))}))
			_, err := w.tryIn(t.Context(), w.assembly(bareProducer))
			wantError[*risk.Error](t, err, "reads it through the output Name")
			wantError[*risk.Error](t, w.destroy("Producer"), "reads it through the output Name")
		})
	}
}

func TestAReaderThatCannotBeSeenHoldsBackOnlyWhatAnOutputNamed(t *testing.T) {
	w := newWorld(t)
	version := func(output string, others ...string) []deployment.Stack {
		text := resources(append(others, queue("R", "QueueName: q"))...) + "Outputs: {Name: {Value: " + output + "}}"
		return w.assembly(artifact{name: "Producer", template: text})
	}
	w.deployAll(version("!GetAtt R.QueueName", queue("Spare", "")))
	w.deployAll(w.assembly(readersOfProducer["in another region"]))
	w.deployAll(version("other", queue("Spare", "")))
	w.inject(func(call fault.Call) fault.Fault {
		if strings.HasSuffix(call.Target, "/Reader.json") {
			return fault.Error(403, "AccessDenied", "not authorized")
		}
		return nil
	})
	w.deployAll(version("other"))
	_, err := w.tryIn(t.Context(), w.assembly(bareProducer))
	wantError[*risk.Error](t, err, "its state cannot be read")
}
