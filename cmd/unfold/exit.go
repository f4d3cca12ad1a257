package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/synthesis/macro"
	"github.com/unfold/unfold/template"
)

// Scripts depend on these.
const (
	exitOK          = 0
	exitFailed      = 1
	exitSynthesis   = 2
	exitInvalid     = 3
	exitLocked      = 4
	exitChanges     = 5
	exitPartial     = 6
	exitInterrupted = 130
)

// errChanges is the result of diff --fail, which has said all there is to say.
var errChanges = errors.New("the plan is not empty")

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// classify gives an error its exit code and its kind in JSON. Of several errors the gravest counts.
func classify(ctx context.Context, err error) (code int, kind string) {
	switch {
	case err == nil:
		return exitOK, ""
	case ctx.Err() != nil:
		return exitInterrupted, "interrupted"
	case is[*deployment.PartialError](err):
		return exitPartial, "partial"
	case is[*deployment.RolledBackError](err):
		return exitFailed, "rolled-back"
	case is[*deployment.MidwayError](err), is[*state.CorruptError](err):
		return exitFailed, "failed"
	case is[*state.LockedError](err):
		return exitLocked, "locked"
	case is[*macro.Error](err):
		return exitSynthesis, "macro"
	case is[*synthesis.AppError](err):
		return exitSynthesis, "synthesis"
	case is[usageError](err), is[*deployment.RefusedError](err), is[*synthesis.InputError](err), is[template.Diagnostics](err),
		errors.Is(err, awsx.ErrNoRegion), errors.Is(err, awsx.ErrNoCredentials):
		return exitInvalid, "invalid"
	case errors.Is(err, errChanges):
		return exitChanges, "changes"
	}
	return exitFailed, "failed"
}
