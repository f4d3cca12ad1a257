package deployment

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/internal/tree"
	"github.com/unfold/unfold/state"
)

// call is a provider with a request, whose secure references are resolved.
type call struct {
	provider.Provider
	*provider.Request
	revealed revealed
}

// prepare builds the request that describes res as it stands. A secret that
// cannot be read is an error only if strict: a delete seldom needs it.
func (s *site) prepare(ctx context.Context, stack string, res *state.Resource, strict bool) (*call, error) {
	p, err := s.tiers.Of(ctx, res.Type, provider.Tier(res.Tier))
	if err != nil {
		return nil, err
	}
	env := s.stackEnv(stack, res.Address.Stack)
	c := &call{Provider: p, revealed: revealed{}, Request: &provider.Request{
		Env: s.env, Type: res.Type, LogicalID: res.Address.LogicalID, StackName: env.StackName, StackID: env.StackID,
		Token: res.Token, Tags: res.Tags, Notes: res.Notes,
		Current: provider.Result{ID: res.ID, Ref: res.Ref, Attrs: res.Attributes, Private: res.Private, Secret: res.NoEcho},
		Shared:  func(string) bool { return false },
		Warn:    func(message string) { s.opts.Events.Warnf(stack, "%s: %s", res.Address, message) },
	}}
	c.Secret = func(text string) bool {
		within := func(secret string) bool { return secret != "" && strings.Contains(text, secret) }
		return slices.ContainsFunc(slices.AppendSeq(slices.Clone(res.Secrets), maps.Values(c.revealed)), within) || s.opts.Secrets.Text(text) != text
	}
	c.Props, err = s.reveal(ctx, res.Properties, c.revealed, strict)
	return c, err
}

// request is prepare for a resource that this run may change.
func (r *run) request(res *state.Resource, strict bool) (*call, error) {
	c, err := r.prepare(r.calls, r.name, res, strict)
	if err == nil {
		c.RollingBack = r.rollingBack
		c.Shared = func(claim string) bool { return r.kept(holding{typeName: res.Type, claim: claim}, res.Token) }
	}
	return c, err
}

// takeNotes lets a call keep notes in *res, which is the resource as it stands on record during the call.
func (r *run) takeNotes(c *call, res **state.Resource) {
	c.Notes = (*res).Notes
	c.Note = func(_ context.Context, key, value string) error {
		notes := map[string]string{}
		maps.Copy(notes, (*res).Notes)
		notes[key] = value
		*res, c.Notes = withNotes(*res, notes), notes
		entry := state.Entry{Put: []*state.Resource{*res}}
		if !(*res).Deleting { // the address may have passed to a step that is still to come
			entry.Settled = &(*res).Address
		}
		r.writer.Append(entry)
		return r.writer.Sync()
	}
}

func withNotes(res *state.Resource, notes map[string]string) *state.Resource {
	return edited(res, func(res *state.Resource) { res.Notes = notes })
}

// record returns res with a provider's result in it.
func (r *run) record(res *state.Resource, c *call, result provider.Result) *state.Resource {
	if result.Secret {
		tree.EachString(result.Attrs, r.opts.Secrets.Add)
	}
	res = edited(res, func(res *state.Resource) {
		res.ID, res.Ref, res.Private, res.NoEcho = result.ID, result.Ref, result.Private, result.Secret
		res.Attributes = c.revealed.conceal(result.Attrs, result.ID)
	})
	r.index(res)
	return res
}
