package expand

import (
	"errors"
	"fmt"
	"strings"

	"github.com/unfold/unfold/template"
)

// ErrUnavailable says that a macro cannot be run here. A callback of [Options]
// wraps it to have the macro left in place instead of failing.
var ErrUnavailable = errors.New("cannot be expanded locally")

// Error is the failure of a macro.
type Error struct {
	Macro string
	Pos   template.Pos
	Err   error
}

// Reason is the failure without its position, in CloudFormation's words.
func (e *Error) Reason() string { return fmt.Sprintf("Transform %s failed with: %v", e.Macro, e.Err) }

func (e *Error) Error() string { return located(e.Pos, e.Reason()) }
func (e *Error) Unwrap() error { return e.Err }

// IncompleteError comes with a template that still holds some of its macros.
type IncompleteError struct{ Skipped []Skipped }

// Skipped is a macro that was left in place.
type Skipped struct {
	Macro  string
	Pos    template.Pos
	Reason string
}

func (s Skipped) String() string { return located(s.Pos, s.Macro+" "+s.Reason) }

func (e *IncompleteError) Error() string {
	lines := make([]string, len(e.Skipped))
	for i, s := range e.Skipped {
		lines[i] = s.String()
	}
	return strings.Join(lines, "\n")
}

func located(pos template.Pos, message string) string {
	return template.Diagnostic{Pos: pos, Message: message}.String()
}
