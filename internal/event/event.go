// Package event defines what the engine reports. Progress, plain logs and
// JSON Lines are all views of these values; nothing below cmd prints.
package event

import (
	"fmt"
	"time"
)

// Kind says what happened. The values are part of the --events format.
type Kind string

const (
	Info    Kind = "info"
	Warning Kind = "warning"

	// A task is work that is no resource: synthesis, an expansion, an upload.
	// Subject names it, and is the same on both events.
	TaskStarted Kind = "task-started"
	TaskDone    Kind = "task-done"

	// PhaseStarted adds Total, which may be negative, to the number of steps to expect.
	PhaseStarted Kind = "phase-started"

	// For these, Subject is the resource's address.
	ResourceStarted Kind = "resource-started"
	ResourceDone    Kind = "resource-done"
	ResourceFailed  Kind = "resource-failed"
	// ResourceWaiting says, in Message, what a resource that has started is waiting for.
	ResourceWaiting Kind = "resource-waiting"
)

// Event is one thing that happened.
type Event struct {
	Time    time.Time
	Kind    Kind
	Stack   string
	Subject string
	Type    string // the resource's type
	Action  string
	Message string
	Elapsed time.Duration
	Total   int
}

// Sink receives events from many goroutines. A nil Sink drops them.
type Sink func(Event)

// Emit stamps e with the time and passes it on.
func (s Sink) Emit(e Event) {
	if s != nil {
		e.Time = time.Now()
		s(e)
	}
}

// Infof reports something that a user would want in a log.
func (s Sink) Infof(stack, format string, args ...any) {
	s.Emit(Event{Kind: Info, Stack: stack, Message: fmt.Sprintf(format, args...)})
}

// Warnf reports something that needs attention but stops nothing.
func (s Sink) Warnf(stack, format string, args ...any) {
	s.Emit(Event{Kind: Warning, Stack: stack, Message: fmt.Sprintf(format, args...)})
}

// Task reports the start of a task, and returns the function that reports its end.
func (s Sink) Task(stack, subject string) (done func(outcome string)) {
	start := time.Now()
	s.Emit(Event{Kind: TaskStarted, Stack: stack, Subject: subject})
	return func(outcome string) {
		s.Emit(Event{Kind: TaskDone, Stack: stack, Subject: subject, Message: outcome, Elapsed: time.Since(start)})
	}
}
