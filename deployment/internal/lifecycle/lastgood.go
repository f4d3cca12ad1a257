package lifecycle

import (
	"context"
	"maps"
	"sync"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/exports"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/internal/memo"
	"github.com/unfold/unfold/internal/redact"
	"github.com/unfold/unfold/state"
)

// lastGoodTree resolves the last good templates again, against the resources that are live now.
type lastGoodTree struct {
	identity loader.Identity
	secrets  *loader.Secrets
	live     func(state.Address) *state.Resource
	stacks   memo.Map[state.Path, *loader.Stack]

	mu     sync.Mutex
	frames map[state.Path]*state.Frame
}

func newLastGoodTree(record *state.Record, identity loader.Identity, masked *redact.Secrets, live func(state.Address) *state.Resource) *lastGoodTree {
	return &lastGoodTree{identity: identity, secrets: loader.NewSecrets(masked), live: live, frames: maps.Clone(record.Frames)}
}

func (t *lastGoodTree) frame(path state.Path) *state.Frame {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.frames[path]
}

func (t *lastGoodTree) setFrame(path state.Path, frame *state.Frame) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.frames[path] = frame
}

// stack loads one stack. A nested one takes its inputs from its parent, so all that it depends on must have been restored.
func (t *lastGoodTree) stack(ctx context.Context, path state.Path) (*loader.Stack, error) {
	return t.stacks.Get(path, func() (*loader.Stack, error) {
		if t.frame(path) == nil {
			return nil, loader.Missing("the stack %q has no last good template", path)
		}
		frame := *t.frame(path)
		if path != state.Root {
			parent, step, err := t.step(ctx, path.Owner())
			if err != nil {
				return nil, err
			}
			in, err := loader.NestedInputs(parent, step)
			if err != nil {
				return nil, err
			}
			frame.Parameters = map[string]string{}
			maps.Copy(frame.Parameters, t.frame(path).Parameters)
			maps.Copy(frame.Parameters, in.Parameters)
			frame.Tags = in.Tags
			frame.NotificationARNs = in.Topics
			t.setFrame(path, &frame)
		}
		return loader.Recorded(path, &frame, t.identity.Env(path), t.secrets)
	})
}

func (t *lastGoodTree) resolver(ctx context.Context, stack *loader.Stack) analyzer.Resolver {
	ask := func(q state.Question) (any, error) {
		t.mu.Lock()
		value, isOwn := exports.Of(t.frames)[q.Name]
		t.mu.Unlock()
		if q.Kind == state.AskExport && isOwn {
			return value, nil
		}
		return stack.Ask(ctx, q)
	}
	return stack.Resolver(ask, stack.ValuesOf(t.live))
}

// step resolves what the last good template says of the resource at an address.
func (t *lastGoodTree) step(ctx context.Context, address state.Address) (*loader.Stack, *analyzer.Step, error) {
	stack, err := t.stack(ctx, address.Stack)
	if err != nil {
		return nil, nil, err
	}
	if stack.Scope.Resource(address.LogicalID) == nil {
		return nil, nil, loader.Missing("the last good template does not declare %s", address)
	}
	step, err := t.resolver(ctx, stack).Step(address.LogicalID)
	return stack, step, err
}

// config returns what a last good resource should have now. One that the template cannot speak
// for, because it was moved or imported since or has lost a dependency, keeps what it had.
func (t *lastGoodTree) config(ctx context.Context, good *state.Resource) state.Config {
	stack, step, err := t.step(ctx, good.Address)
	if err != nil || step.Type != good.Type {
		return good.Config
	}
	if len(good.Tags) == 0 {
		step.Tags = nil // The type takes no tags, or there were none.
	}
	if sameConfig(step.Config, good.Config) {
		return good.Config
	}
	return stack.Config(step)
}

// resolveOutputs brings a stack's outputs up to date, once all its resources have been restored, and returns them.
func (t *lastGoodTree) resolveOutputs(ctx context.Context, path state.Path) (map[string]state.Output, error) {
	stack, err := t.stack(ctx, path)
	if err != nil {
		return nil, err
	}
	outputs, err := t.resolver(ctx, stack).Outputs()
	if err != nil {
		return nil, err
	}
	frame := *t.frame(path)
	frame.Outputs = loader.StoredOutputs(outputs)
	frame.Secrets = t.secrets.All()
	t.setFrame(path, &frame)
	return frame.Outputs, nil
}
