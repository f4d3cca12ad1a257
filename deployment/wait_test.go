package deployment_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/event"
	"github.com/unfold/unfold/state"
)

const handleOnly = `
Outputs:
  URL: {Value: !Ref Handle}
Resources:
  Handle: {Type: "AWS::CloudFormation::WaitConditionHandle"}
`

func waiting(properties string) string {
	return handleOnly + `  Wait: {Type: "AWS::CloudFormation::WaitCondition", Properties: {Handle: !Ref Handle, ` + properties + "}}\n"
}

func signalOf(status, id, data string) map[string]any {
	return map[string]any{"Status": status, "UniqueId": id, "Data": data, "Reason": "because of " + data}
}

// whileWaiting runs do once the resource Wait has begun.
func whileWaiting(t *testing.T, do func()) option {
	return func(o *deployment.Options) {
		var running sync.WaitGroup
		t.Cleanup(running.Wait)
		next := o.Events
		o.Events = func(e event.Event) {
			if next(e); e.Kind == event.ResourceStarted && e.Subject == "Wait" && e.Action == "create" {
				running.Go(do)
			}
		}
	}
}

func TestWaitConditionCountsSignalsSentAtOnce(t *testing.T) {
	w := newWorld(t)
	url := w.deploy(handleOnly).Outputs["URL"]
	for _, early := range []any{signalOf("SUCCESS", "a", "first"), signalOf("SUCCESS", "a", "again"), signalOf("FAILURE", "a", "late"), "rubbish", signalOf("SUCCESS", "", "")} {
		w.must(putTo(url, early))
	}
	w.deploy(waiting("Count: 5, Timeout: '43200'"), whileWaiting(t, func() {
		var senders sync.WaitGroup
		for i := range 4 {
			senders.Go(func() {
				if err := putTo(url, signalOf("SUCCESS", fmt.Sprint(i), "<&>")); err != nil {
					t.Error(err)
				}
			})
		}
		senders.Wait()
	}))
	w.equal("the data", w.live("Wait").Attributes["Data"], `{"0":"<&>","1":"<&>","2":"<&>","3":"<&>","a":"first"}`)
	w.equal("the warning", w.said("ignored a signal of 7 bytes"), true)
	w.neverShown("X-Amz-", nil)

	_, err := w.try(waiting("Count: 6, Timeout: 43200"))
	wantError[*deployment.RefusedError](t, err, "cannot be updated, and its Count has changed")
	w.must(w.destroy())
	w.equal("what lingers in the bucket", w.exchanged(""), "[]")
}

func TestWaitConditionLeavesTheOnlySlotToItsSignaller(t *testing.T) {
	w := newWorld(t)
	url := w.deploy(handleOnly).Outputs["URL"]
	w.deploy(waiting("Timeout: 43200")+"  "+queue("Signaller", "", "DependsOn: Handle"), func(o *deployment.Options) {
		o.Concurrency, o.Events = 1, func(e event.Event) {
			if e.Kind == event.ResourceDone && e.Subject == "Signaller" {
				if err := putTo(url, signalOf("SUCCESS", "a", "up")); err != nil {
					t.Error(err)
				}
			}
		}
	})
	w.equal("the data", w.live("Wait").Attributes["Data"], `{"a":"up"}`)
}

func TestWaitConditionFails(t *testing.T) {
	w := newWorld(t)
	url := w.deploy(handleOnly).Outputs["URL"]
	w.must(putTo(url, signalOf("SUCCESS", "a", "x")))
	_, err := w.try(waiting("Count: 2, Timeout: 30"))
	wantError[*deployment.RolledBackError](t, err, "timed out after 30s, with 1 of 2 signals")

	w.must(putTo(url, signalOf("FAILURE", "b", "the disk")))
	_, err = w.try(waiting("Count: 2, Timeout: 43200"))
	wantError[*deployment.RolledBackError](t, err, "FAILURE signal with UniqueId b: because of the disk")

	_, err = w.try(strings.Replace(waiting("Timeout: 30"), "Handle: !Ref Handle", "Handle: '"+strings.Replace(url, "unfold-state", "other", 1)+"'", 1))
	wantError[*deployment.RolledBackError](t, err, "must be the Ref of a WaitConditionHandle")
	w.neverShown("X-Amz-", err)

	for says, text := range map[string]string{
		"Timeout must be a whole number from 0 to 43200": waiting("Timeout: 43201"),
		"Count must be a whole number":                   waiting("Timeout: 1, Count: -1"),
		"needs a Timeout":                                waiting("Count: 1"),
		"needs a Handle or a CreationPolicy":             handleOnly + `  Wait: {Type: "AWS::CloudFormation::WaitCondition"}`,
	} {
		_, err = w.try(text)
		wantError[*deployment.RefusedError](t, err, says)
	}
	w.deploy(waiting("Count: 0, Timeout: 1"))
}

func TestInterruptedWaitKeepsItsSignals(t *testing.T) {
	w := newWorld(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	text := waiting("Timeout: 43200")
	if _, err := w.tryIn(ctx, w.plain(text), whileWaiting(t, cancel)); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	w.must(putTo(w.live("Handle").Ref, signalOf("SUCCESS", "a", "x")))
	w.deploy(text)
	w.equal("the data", w.live("Wait").Attributes["Data"], `{"a":"x"}`)
}

func TestHandleExpires(t *testing.T) {
	w := newWorld(t)
	_, err := w.try(waiting("Timeout: 61"), w.expiring(time.Minute))
	wantError[*deployment.RolledBackError](t, err, "timed out")
	w.equal("the warning", w.said("before the Timeout of 1m1s"), true)

	w.deploy(handleOnly, w.expiring(time.Second))
	_, err = w.try(waiting("Timeout: 43200"))
	wantError[*deployment.RolledBackError](t, err, "its handle's URL expired")
}

func TestWaitConditionWithACreationPolicy(t *testing.T) {
	w := newWorld(t)
	w.deploy(`Resources: {Wait: {Type: "AWS::CloudFormation::WaitCondition", CreationPolicy: {ResourceSignal: {Timeout: PT12H}}}}`, whileWaiting(t, func() {
		d := deployment.New(deployment.Options{Session: w.session()})
		defer d.Close()
		// The engine clears old signals as it starts, so send until it has finished.
		for d.Signal(context.Background(), deployment.Target{Name: stackName}, state.ParseAddress("Wait"), deployment.Signal{UniqueID: "a", Success: true, Data: "x"}) == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}))
	w.equal("the data", w.live("Wait").Attributes["Data"], `{"a":"x"}`)
}

func TestStateBucketWithoutVersioning(t *testing.T) {
	h := newHandlerWorld(t)
	_, err := awsx.S3(h.session()).CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: aws.String("mine")})
	h.must(err)
	mine := func(o *deployment.Options) { o.StateBucket = "mine" }

	h.equal("a custom resource's ID", h.deploy(thing("Name: a, Value: 1"), mine).Outputs["ID"], "thing-of-a")
	url := h.deploy(handleOnly, mine).Outputs["URL"]
	h.equal("what lingers in the bucket", h.exchanged("mine"), "[]")

	_, err = h.try(waiting("Count: 2, Timeout: 43200"), mine)
	wantError[*deployment.RolledBackError](t, err, "needs versioning on the state bucket mine")
	h.must(putTo(url, signalOf("SUCCESS", "a", "x")))
	h.deploy(waiting("Timeout: 43200"), mine)
}
