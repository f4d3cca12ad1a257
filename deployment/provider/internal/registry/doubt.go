package registry

import "context"

// InDoubt marks a failure to follow an operation that AWS has accepted, and
// that may be going on still. The engine keeps such a step on record, as it does one that timed out.
func InDoubt(err error) error {
	if err == nil {
		return nil
	}
	return doubt{err}
}

type doubt struct{ error }

func (d doubt) Unwrap() []error { return []error{d.error, context.DeadlineExceeded} }
