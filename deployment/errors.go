package deployment

import (
	"errors"
	"fmt"
	"strings"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/state"
)

// RefusedError is a request that was turned down before anything changed.
type RefusedError struct{ Err error }

func (e *RefusedError) Error() string { return e.Err.Error() }
func (e *RefusedError) Unwrap() error { return e.Err }

func refuse(format string, args ...any) error { return &RefusedError{fmt.Errorf(format, args...)} }

// ResourceError is a step that failed.
type ResourceError struct {
	Stack   string
	Address state.Address
	Type    string
	Action  string
	// Source is the resource's construct path, or its file and line.
	Source string
	Err    error
}

func (e *ResourceError) Unwrap() error { return e.Err }

func (e *ResourceError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: cannot %s %s (%s): %s", e.Stack, e.Action, e.Address, e.Type, awsx.Explain(e.Err))
	if e.Source != "" {
		text.WriteString("\n  declared at " + e.Source)
	}
	if advice := e.advice(); advice != "" {
		text.WriteString("\n  " + advice)
	}
	return text.String()
}

func (e *ResourceError) advice() string {
	switch {
	case errors.Is(e.Err, provider.ErrExists):
		return fmt.Sprintf("choose another name, or adopt it with `unfold state import %s %s %s ID`", e.Stack, e.Address, e.Type)
	case errors.Is(e.Err, provider.ErrNotFound):
		return "it was deleted outside unfold; `unfold deploy --refresh` makes it again"
	case awsx.Denied(e.Err):
		return "the caller needs permission for this call, since unfold uses no execution role"
	case awsx.Passing(e.Err):
		return "this may pass: run the command again"
	case e.Action == "delete" || e.Action == "check":
		return fmt.Sprintf("clear the cause and run again, or forget the resource with `unfold state orphan %s %s`", e.Stack, e.Address)
	case e.Action == "restore":
		return ""
	}
	return "correct the template and deploy again"
}

// RolledBackError is a deploy that failed and was undone in full.
type RolledBackError struct {
	Stack string
	Err   error
}

func (e *RolledBackError) Unwrap() error { return e.Err }
func (e *RolledBackError) Error() string {
	return fmt.Sprintf("%s\n%s was rolled back to its last good state", awsx.Explain(e.Err), e.Stack)
}

// MidwayError wraps the error of a run that had already changed another stack,
// so that it is not taken for one that changed nothing.
type MidwayError struct{ Err error }

func (e *MidwayError) Unwrap() error { return e.Err }
func (e *MidwayError) Error() string { return e.Err.Error() }

// PartialError is a run that left work undone. State tells the truth about it.
type PartialError struct {
	Err error
	// Next says how things stand and what to run.
	Next string
}

func (e *PartialError) Unwrap() error { return e.Err }
func (e *PartialError) Error() string { return awsx.Explain(e.Err) + "\n" + e.Next }

func partlyApplied(stack string, err error) error {
	return &PartialError{err, fmt.Sprintf("%[1]s is partly applied: `unfold deploy` goes on from here, and `unfold rollback %[1]s` goes back", stack)}
}

func leftovers(stack string, err error) error {
	return &PartialError{err, fmt.Sprintf("%s still has resources to delete: they stay in state, and the next deploy or destroy tries again", stack)}
}

// unsettled reports whether a failure says nothing about the resource: AWS could not be asked, or we stopped waiting.
func unsettled(err error) bool { return awsx.Passing(err) || cutShort(err) }
