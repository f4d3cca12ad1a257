package deployment

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/state"
)

func sameConfig(a, b state.Config) bool {
	return analyzer.Same(a.Properties, b.Properties) && maps.Equal(a.Tags, b.Tags)
}

// converge brings an existing resource to want. One whose last update failed
// midway is first taken back, since only then is it known where it starts from.
func (r *run) converge(res *state.Resource, want state.Config, h how) (*state.Resource, error) {
	if updating(res) { // resumeUpdate has failed, and said why
		return nil, fmt.Errorf("an earlier update: %w", provider.ErrPending)
	}
	var err error
	if res.Attempted != nil && !sameConfig(*res.Attempted, want) {
		if res, err = r.update(res, *res.Attempted, res.Config, how{displaced: h.displaced, restoring: h.restoring, undoing: true}); err != nil {
			return nil, err
		}
	}
	if res.Attempted != nil || res.Imported || !sameConfig(res.Config, want) {
		if res, err = r.update(res, res.Config, want, h); err != nil {
			return nil, err
		}
	}
	if !res.Incomplete {
		return res, nil
	}
	c, err := r.request(res, true)
	if err != nil {
		return nil, err
	}
	c.NoWait = h.noWait
	done := r.takeTurns(c.Parents(c.Props))
	result, err := finish(r.callsFor(h), c, c.Current)
	done()
	if res = r.record(res, c, result); err == nil && h.ready != nil {
		res, err = h.ready(res)
	}
	if err != nil {
		return nil, err
	}
	res = edited(res, func(res *state.Resource) { res.Incomplete = false })
	r.put(res)
	return res, nil
}

// await waits for a resource that was left before it was ready, and records the attributes that it has by then.
func (r *run) await(res *state.Resource) (*state.Resource, error) {
	c, err := r.request(res, true)
	if err != nil {
		return nil, err
	}
	result, err := finish(r.calls, c, c.Current)
	if err != nil {
		return nil, r.blame("check", res.Address, res.Type, err)
	}
	res = r.record(res, c, result)
	r.put(res)
	return res, r.writer.Sync()
}

// update makes one Update call, with the attempt on record until it has succeeded.
func (r *run) update(res *state.Resource, from, to state.Config, h how) (*state.Resource, error) {
	notes := res.Notes
	res = withNotes(res, nil)
	updated := edited(res, func(res *state.Resource) { res.Config, res.Attempted, res.Imported = to, nil, false })
	c, err := r.request(updated, true)
	if err != nil {
		return nil, err
	}
	c.OldTags, c.UpdatePolicy, c.NoWait = from.Tags, h.updatePolicy, h.noWait
	if res.Imported {
		c.Old = fixedProperties(c, c.Props)
	} else if c.Old, err = r.revealOld(c, from.Properties, to.Properties); err != nil {
		return nil, err
	}

	attempt := state.Entry{Settled: &res.Address, Put: []*state.Resource{res}}
	if res.Attempted == nil && !res.Imported {
		attempt.Put[0] = edited(res, func(res *state.Resource) { res.Attempted = &to })
	}
	if !h.resuming {
		notes = map[string]string{noteUndoing: strconv.FormatBool(h.undoing), noteRestoring: strconv.FormatBool(h.restoring)}
	}
	noted := withNotes(attempt.Put[0], notes)
	r.takeNotes(c, &noted)
	if !h.announced && !h.resuming {
		r.writer.Append(attempt)
		if err := r.writer.Sync(); err != nil {
			return nil, err
		}
	}
	done := r.takeTurns(c.Parents(c.Props))
	result, err := c.Update(r.callsFor(h), c.Request)
	done()
	if errors.Is(err, provider.ErrNeedsReplacement) {
		attempt.Put = []*state.Resource{res} // nothing was changed
	}
	if unsettled(err) && (h.resuming || len(noted.Notes) > len(notes)) {
		attempt.Put = []*state.Resource{noted}
	}
	if err != nil {
		r.writer.Append(attempt)
		return nil, err
	}

	entry := state.Entry{Settled: &res.Address}
	if result.Replaced {
		updated.Token = state.NewToken()
		entry.Put = append(entry.Put, edited(res, func(res *state.Resource) {
			res.Phase, res.Disposal, res.Attempted = state.Displaced, h.displaced, nil
		}))
	}
	updated = r.record(updated, c, result)
	entry.Put = append(entry.Put, updated)
	if result.Replaced && h.restoring {
		// The new resource takes the old one's place in the last good state, whose form it may have yet to reach.
		entry.Forget, entry.Good = []string{res.Token}, updated
		r.writer.View(func(record *state.Record) {
			if record.Change != nil && record.Change.Before[res.Token] != nil && h.undoing {
				entry.Good = edited(updated, func(good *state.Resource) { good.Config = record.Change.Before[res.Token].Config })
			}
		})
	}
	r.writer.Append(entry)
	return updated, nil
}

// The engine's own notes say which way an update in flight was going.
const (
	noteUndoing   = "unfold:undoing"
	noteRestoring = "unfold:restoring"
)

// updating reports whether a resource has an update whose outcome its provider can still learn.
func updating(res *state.Resource) bool { return res.Attempted != nil && res.Notes[noteUndoing] != "" }

// resumeUpdate learns that outcome, since the update may have made a new resource.
func (r *run) resumeUpdate(res *state.Resource) error {
	h := how{resuming: true, displaced: res.UpdateReplacePolicy, undoing: res.Notes[noteUndoing] == "true", restoring: res.Notes[noteRestoring] == "true"}
	from, to := res.Config, *res.Attempted
	if h.undoing {
		from, to = to, from
	}
	_, err := r.update(res, from, to, h)
	if unsettled(err) {
		return r.blame("check", res.Address, res.Type, err)
	} else if err != nil { // it stays on record as attempted, for the run itself to take up
		r.opts.Events.Infof(r.name, "an earlier update of %s failed: %s", res.Address, awsx.Explain(err))
	}
	return nil
}

// fixedProperties picks those that cannot change in place. An imported
// resource is taken to have these already, and to lack all the others.
func fixedProperties(p provider.Planner, props provider.Props) provider.Props {
	always, maybe := p.Replacement(provider.Props{}, props)
	fixed := maps.Clone(props)
	maps.DeleteFunc(fixed, func(name string, _ any) bool { return !slices.Contains(always, name) && !slices.Contains(maybe, name) })
	return fixed
}

// revealOld resolves the secure references in the old properties. Those that
// stand unchanged stay unresolved, so that the provider sees a difference and
// applies a secret that has rotated, as CloudFormation does on any update.
func (r *run) revealOld(c *call, old, now provider.Props) (provider.Props, error) {
	resolved, err := r.reveal(r.calls, old, revealed{}, false)
	if err != nil || len(c.revealed) == 0 {
		return resolved, err
	}
	always, maybe := c.Replacement(now, c.Props)
	resolved = maps.Clone(resolved)
	for name, value := range old {
		if analyzer.Same(value, now[name]) && !slices.Contains(always, name) && !slices.Contains(maybe, name) {
			resolved[name] = value
		}
	}
	return resolved, nil
}
