package cloudcontrol

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	cc "github.com/aws/aws-sdk-go-v2/service/cloudcontrol"
	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol/types"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/deployment/provider/internal/kit"
	"github.com/unfold/unfold/deployment/provider/internal/registry"
	"github.com/unfold/unfold/internal/awsx"
)

func (p resource) Update(ctx context.Context, r *provider.Request) (provider.Result, error) {
	o, err := p.op(ctx, r)
	if err != nil {
		return kit.Fail(err)
	}
	always, maybe := p.Replacement(r.Old, r.Props)
	if len(always) > 0 {
		return kit.Fail(fmt.Errorf("%s: %w", strings.Join(always, ", "), provider.ErrNeedsReplacement))
	}
	old, want := o.coerce(r.Old), o.coerce(r.Props)
	if form, ok := tagFormOf(o.schema); ok {
		stackTags := r.Tags
		if !maps.Equal(r.Tags, r.OldTags) && (o.schema.Immutable || !o.schema.TagUpdatable || registry.Covers(o.schema.CreateOnly, registry.Path{form.property})) {
			o.Warning("it keeps the stack tags that it was made with, since the tags of " + o.Type + " cannot change")
			stackTags = r.OldTags
		}
		form.add(old, r.OldTags, true)
		form.add(want, stackTags, true)
	}
	if !kit.Equal(old, want) {
		err = o.persist(ctx, notYet, func() error { return o.patch(ctx, old, want) })
	}
	switch {
	// Only a property that the plan showed as a possible cause may lead to a replacement.
	case len(maybe) > 0 && (awsx.Is(err, "NotUpdatableException") || failedWith(err, types.HandlerErrorCodeNotUpdatable)):
		return kit.Fail(fmt.Errorf("%w: %w", provider.ErrNeedsReplacement, err))
	case awsx.Is(err, "ResourceNotFoundException") || failedWith(err, types.HandlerErrorCodeNotFound):
		if _, gone := o.get(ctx, r.Current.ID); gone != nil { // else it was about something that the resource names
			return kit.Fail(gone)
		}
		return kit.Fail(err)
	case err != nil:
		return kit.Fail(err)
	}
	return o.refreshed(ctx)
}

// patch makes one request. Cloud Control applies it to a fresh read, so it is built against one too.
func (o *op) patch(ctx context.Context, old, want model) error {
	ops, err := o.operations(ctx, old, want)
	if err == nil && len(ops) == 0 {
		// What is to be removed is not there, but a killed run's update may be about to add it.
		err = o.awaitOthers(ctx, func(event types.ProgressEvent) bool { return aws.ToString(event.Identifier) == o.Current.ID })
		if err == nil {
			ops, err = o.operations(ctx, old, want)
		}
	}
	if err != nil || len(ops) == 0 {
		return err
	}
	document, err := kit.Document(ops)
	if err != nil {
		return err
	}
	out, err := o.client.UpdateResource(ctx, &cc.UpdateResourceInput{TypeName: &o.Type, Identifier: o.ID(), PatchDocument: &document})
	if err == nil {
		_, err = o.follow(ctx, out.ProgressEvent, nil)
	}
	return err
}

// operation is one step of a JSON Patch. "add" also replaces.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

func (o *op) operations(ctx context.Context, old, want model) ([]operation, error) {
	live, err := o.get(ctx, o.Current.ID)
	if err != nil {
		return nil, err
	}
	return o.diff(nil, old, want, live), nil
}

// diff sends each changed property whole, as CloudFormation does: merged with what
// a read fills in, it could contradict itself. It goes deeper only to spare a part that cannot be written.
func (o *op) diff(at registry.Path, old, want, live model) (ops []operation) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(want))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		path, value := append(slices.Clip(at), name), want[name]
		changed := !kit.Equal(old[name], value)
		if !changed && !o.mustResend(path, value) {
			continue
		}
		oldPart, _ := old[name].(model)
		wantPart, wantsObject := value.(model)
		livePart, isObject := live[name].(model)
		if isObject && wantsObject && len(registry.Below(o.schema.CreateOnly, path))+len(registry.Below(o.schema.ReadOnly, path)) > 0 {
			ops = append(ops, o.diff(path, oldPart, wantPart, livePart)...)
			continue
		}
		if len(at) == 0 {
			value = o.withOthers(name, old[name], value, live[name])
		}
		if value != nil {
			ops = append(ops, operation{"add", pointer(path), value})
		} else if _, present := live[name]; present {
			ops = append(ops, operation{Op: "remove", Path: pointer(path)})
		} else if o.mustResend(path, old[name]) {
			// Leaving it out is enough to remove it, but then there might be no request at all.
			ops = append(ops, operation{"add", pointer(path), old[name]}, operation{Op: "remove", Path: pointer(path)})
		}
	}
	return ops
}

// mustResend reports whether a value holds a write-only part, which the read lacks and the
// handler would take as removed. One that is create-only too may not appear in a patch.
func (o *op) mustResend(path registry.Path, value any) bool {
	if value == nil || registry.Covers(o.schema.CreateOnly, path) {
		return false
	}
	return registry.Covers(o.schema.WriteOnly, path) || slices.ContainsFunc(registry.Below(o.schema.WriteOnly, path), func(hidden registry.Path) bool {
		return !registry.Covers(o.schema.CreateOnly, hidden) && holds(value, hidden[len(path):])
	})
}

func holds(value any, path registry.Path) bool {
	if len(path) == 0 {
		return value != nil
	}
	members, _ := value.([]any)
	object, _ := value.(model)
	if path[0] != "*" {
		return holds(object[path[0]], path[1:])
	}
	return slices.ContainsFunc(slices.AppendSeq(slices.Clip(members), maps.Values(object)), func(member any) bool { return holds(member, path[1:]) })
}

func pointer(path registry.Path) string {
	return "/" + strings.Join(kit.Map(path, strings.NewReplacer("~", "~0", "/", "~1").Replace), "/")
}
