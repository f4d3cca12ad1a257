package deployment

import (
	"errors"
	"fmt"

	"github.com/unfold/unfold/deployment/internal/failure"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/synthesis/macro"
)

// RefusedError is a request that was turned down before anything changed.
type RefusedError failure.RefusedError

func (e *RefusedError) Unwrap() error { return e.Err }
func (e *RefusedError) Error() string { return (*failure.RefusedError)(e).Error() }

// ResourceError is a step that failed.
type ResourceError failure.ResourceError

func (e *ResourceError) Unwrap() error { return e.Err }
func (e *ResourceError) Error() string { return (*failure.ResourceError)(e).Error() }

// PartialError is a run that left work undone. State tells the truth about it.
type PartialError failure.PartialError

func (e *PartialError) Unwrap() error { return e.Err }
func (e *PartialError) Error() string { return (*failure.PartialError)(e).Error() }

// exported gives an error of the internal packages this package's type for it, for callers who
// assert the type. One that lies deeper in a chain is found by [errors.As].
func exported(err error) error {
	switch e := err.(type) { //nolint:errorlint // Only the outermost error is meant.
	case *failure.RefusedError:
		return (*RefusedError)(e)
	case *failure.ResourceError:
		return (*ResourceError)(e)
	case *failure.PartialError:
		return (*PartialError)(e)
	}
	return err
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

// MidwayError wraps the error of a run that had already changed another stack, or
// recovered an interrupted run, so that it is not taken for one that changed nothing.
type MidwayError struct{ Err error }

func (e *MidwayError) Unwrap() error { return e.Err }
func (e *MidwayError) Error() string { return e.Err.Error() }

func refuse(format string, args ...any) error { return exported(failure.Refuse(format, args...)) }

// asRefusal marks a plan's fault as the input's, unless AWS or a macro is to blame.
func asRefusal(err error) error {
	checkFailed := false
	if step, ok := errors.AsType[*ResourceError](err); ok {
		checkFailed = step.Action == "check"
	}
	if checkFailed || failure.Inconclusive(err) || errors.As(err, new(*macro.Error)) {
		return err
	}
	return &RefusedError{Err: err}
}
