package loader

import (
	"context"

	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// Tree is a loaded top-level stack, with what it takes to load those nested in it and to give them their values.
type Tree struct {
	Loader *Loader
	Root   *Stack
	// Record is the stack's state, and Secret resolves a secure reference. Both are nil offline.
	Record *state.Record
	Secret func(context.Context, template.DynamicRef) (string, error)
}
