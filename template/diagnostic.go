package template

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Pos is a place in a file. Line and Col count from 1, Col in characters; both
// are 0 where only the file is known.
type Pos struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	Col  int    `json:"col,omitempty"`
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return strings.TrimPrefix(fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Col), ":")
}

// Severity says whether a [Diagnostic] stops the run.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Diagnostic is one fault in a template or in its inputs.
type Diagnostic struct {
	Severity Severity `json:"severity"`
	Pos      Pos      `json:"pos"`
	Message  string   `json:"message"`
}

// String returns "file:line:col: message", with "warning: " before a warning's message.
func (d Diagnostic) String() string {
	message := d.Message
	if d.Severity == Warning {
		message = "warning: " + message
	}
	if at := d.Pos.String(); at != "" {
		return at + ": " + message
	}
	return message
}

// Diagnostics is a list of faults. Use [Diagnostics.Err] to return it as an error.
type Diagnostics []Diagnostic

// Error returns one line for each fault.
func (ds Diagnostics) Error() string {
	lines := make([]string, len(ds))
	for i, d := range ds {
		lines[i] = d.String()
	}
	return strings.Join(lines, "\n")
}

// HasErrors reports whether any fault is more than a warning.
func (ds Diagnostics) HasErrors() bool {
	return slices.ContainsFunc(ds, func(d Diagnostic) bool { return d.Severity != Warning })
}

// Err returns the errors among ds, without the warnings, or nil if there are none.
func (ds Diagnostics) Err() error {
	if !ds.HasErrors() {
		return nil
	}
	return slices.DeleteFunc(ds.Sorted(), func(d Diagnostic) bool { return d.Severity == Warning })
}

// Errorf adds an error.
func (ds *Diagnostics) Errorf(pos Pos, format string, args ...any) {
	*ds = append(*ds, Diagnostic{Error, pos, fmt.Sprintf(format, args...)})
}

// Warnf adds a warning.
func (ds *Diagnostics) Warnf(pos Pos, format string, args ...any) {
	*ds = append(*ds, Diagnostic{Warning, pos, fmt.Sprintf(format, args...)})
}

// Sorted returns a copy in the order of the file, without repeats.
func (ds Diagnostics) Sorted() Diagnostics {
	out := slices.Clone(ds)
	slices.SortFunc(out, func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line),
			cmp.Compare(a.Pos.Col, b.Pos.Col), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Severity, b.Severity))
	})
	return slices.CompactFunc(out, func(a, b Diagnostic) bool { return a.Pos == b.Pos && a.Message == b.Message })
}

func errorAt(pos Pos, format string, args ...any) error {
	return Diagnostics{{Error, pos, fmt.Sprintf(format, args...)}}
}
