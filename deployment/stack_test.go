package deployment_test

import (
	"slices"
	"strings"
	"testing"
)

func TestABadTemplateDoesNotRecoverAKilledRun(t *testing.T) {
	w := newWorld(t)
	w.killOn("CreateQueue")
	_, _ = w.try(resources(queue("Q", ""))) // It is killed.
	w.inject(nil)
	w.breakLock()
	w.Calls.Reset()
	_, err := w.try(resources(queue("Q", "QueueName: !Ref Absent")))
	wantError[error](t, err, "Absent")
	w.equal("whether the queue was looked for", slices.ContainsFunc(w.resourceCalls(), func(call string) bool { return strings.Contains(call, "Queue") }), false)
}
