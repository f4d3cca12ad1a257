package deployment

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/internal/tree"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// rollBack undoes the change in progress. As in CloudFormation, resources are
// restored first, so that nothing still uses what the change made when that is
// deleted, dependents first. It can be stopped and run again at any point.
func (r *run) rollBack() error {
	r.rollingBack = true
	if r.writer.Err() != nil { // the journal failed, and only a save can start another
		if err := r.writer.Save(true, nil); err != nil {
			return partlyApplied(r.name, err)
		}
	}
	unsure := r.probeCreating()
	if err := r.writer.Save(true, func(record *state.Record) {
		record.Change.Planned = nil
		record.Apply(reinstate(record))
	}); err != nil {
		return partlyApplied(r.name, err)
	}

	var good []*state.Resource
	total := 0
	record := r.writer.Record()
	for token, res := range record.Resources {
		if _, touched := record.Change.Before[token]; !touched && res.Phase == state.Live {
			good = append(good, res) // it may use a value that changes
		}
	}
	for _, before := range record.Change.Before {
		if before != nil {
			good = append(good, before)
			if needsRestoring(record.Resources[before.Token], before) {
				total++
			}
		}
	}
	r.phase("restore", total)
	var renamed renames
	if err := errors.Join(unsure, r.walk(inOrder(good, false, func(before *state.Resource) error {
		return r.restore(before, &renamed)
	}))); err != nil {
		return partlyApplied(r.name, errors.Join(err, r.writer.Save(false, nil)))
	}

	var made []*state.Resource
	if err := r.writer.Save(true, func(record *state.Record) {
		record.Change, made = nil, nil
		record.Frames = renamed.outputs(record.Frames)
		for _, res := range record.Sorted(state.Displaced) {
			made = append(made, edited(res, func(res *state.Resource) { res.Phase = state.Obsolete }))
		}
		record.Apply(state.Entry{Put: made})
	}); err != nil {
		return partlyApplied(r.name, err)
	}
	return r.finishUp(made)
}

// reinstate gives each touched resource its last good place, and displaces those that the change made.
func reinstate(record *state.Record) (e state.Entry) {
	for token, before := range record.Change.Before {
		res := record.Resources[token]
		if res == nil || res.Phase == state.Creating || before == nil && res.Phase == state.Retained {
			continue
		}
		e.Put = append(e.Put, edited(res, func(res *state.Resource) {
			if before != nil {
				res.Address, res.Phase, res.Disposal, res.DependsOn = before.Address, before.Phase, before.Disposal, before.DependsOn
				res.DeletionPolicy, res.UpdateReplacePolicy = before.DeletionPolicy, before.UpdateReplacePolicy
				return
			}
			res.Phase, res.Disposal = state.Displaced, res.DeletionPolicy
			if res.Disposal == template.PolicyRetainExceptOnCreate {
				res.Disposal = template.PolicyDelete
			}
		}))
	}
	return e
}

func needsRestoring(res, before *state.Resource) bool {
	switch {
	case res == nil:
		return before.Phase == state.Live
	case before.Imported || before.Type == analyzer.NestedStack || before.Phase == state.Obsolete:
		return false // there is no known form to return to, or no call to make
	}
	return res.Attempted != nil || res.Incomplete && !before.Incomplete || !sameConfig(res.Config, before.Config)
}

func (r *run) restore(before *state.Resource, renamed *renames) error {
	res, want := r.byToken(before.Token), edited(before, func(*state.Resource) {})
	want.Properties = renamed.apply(before)
	if !needsRestoring(res, want) {
		if res != nil && res.Type == analyzer.NestedStack {
			r.put(before)
		}
		return nil
	}
	return r.observe("restore", before.Address, before.Type, func() (err error) {
		if res == nil {
			res, err = r.recreate(want)
		} else if res, err = r.converge(res, want.Config, how{displaced: before.UpdateReplacePolicy, restoring: true}); errors.Is(err, provider.ErrNotFound) {
			r.opts.Events.Warnf(r.name, "%s was deleted outside unfold; `unfold deploy --refresh` makes it again", before.Address)
			r.put(before)
			return nil
		}
		if err == nil {
			renamed.note(before, res)
		}
		return err
	})
}

// recreate makes again a resource that was deleted to make room for its replacement.
func (r *run) recreate(before *state.Resource) (*state.Resource, error) {
	for _, res := range r.writer.Record().Sorted(state.Displaced) {
		if res.Type == before.Type && (res.Address == before.Address || r.shareClaim(res, before)) {
			if err := r.remove(res, res.Disposal); err != nil {
				return nil, err
			}
		}
	}
	res, err := r.create(&state.Resource{
		Token: state.NewToken(), Address: before.Address, Type: before.Type, Tier: before.Tier, Phase: state.Creating, Config: before.Config,
		DependsOn: before.DependsOn, DeletionPolicy: before.DeletionPolicy, UpdateReplacePolicy: before.UpdateReplacePolicy,
	}, how{})
	if err == nil {
		r.writer.Append(state.Entry{Forget: []string{before.Token}, Good: res})
	}
	return res, err
}

// renames holds the values that a rollback could not bring back, such as the
// ID of a resource that it had to make again, so that dependents get the new ones.
type renames struct {
	mu sync.Mutex
	by map[state.Address]map[string]string
}

func (n *renames) note(before, now *state.Resource) {
	pairs := map[string]string{before.Ref: now.Ref}
	for name, old := range before.Attributes {
		was, _ := old.(string)
		pairs[was], _ = now.Attributes[name].(string)
	}
	maps.DeleteFunc(pairs, func(was, is string) bool { return was == is || was == "" || is == "" })
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.by == nil {
		n.by = map[state.Address]map[string]string{}
	}
	n.by[before.Address] = pairs
}

// outputs returns the frames with the new values in their outputs.
func (n *renames) outputs(frames map[state.Path]*state.Frame) map[state.Path]*state.Frame {
	n.mu.Lock()
	defer n.mu.Unlock()
	frames = maps.Clone(frames)
	for address, pairs := range n.by {
		for path, old := range frames {
			if len(pairs) == 0 || !address.Stack.Within(path) {
				continue
			}
			frame := *old
			frame.Outputs = maps.Clone(old.Outputs)
			for name, out := range frame.Outputs {
				out.Value = rename(out.Value, pairs)
				frame.Outputs[name] = out
			}
			frames[path] = &frame
		}
	}
	return frames
}

// rename replaces in one pass, the longest value first, since one may hold another.
func rename(text string, pairs map[string]string) string {
	var list []string
	for _, was := range slices.SortedFunc(maps.Keys(pairs), func(a, b string) int { return len(b) - len(a) }) {
		if len(was) >= distinctive { // a short value, such as a version number, could be any property's
			list = append(list, was, pairs[was])
		}
	}
	if len(list) == 0 {
		return text
	}
	return strings.NewReplacer(list...).Replace(text)
}

func (n *renames) apply(res *state.Resource) map[string]any {
	n.mu.Lock()
	defer n.mu.Unlock()
	props := res.Properties
	for _, dep := range res.DependsOn {
		if pairs := n.by[dep]; len(pairs) > 0 {
			props = tree.MapStrings(props, func(text string) string { return rename(text, pairs) }).(map[string]any)
		}
	}
	return props
}
