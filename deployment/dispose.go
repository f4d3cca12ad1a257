package deployment

import (
	"context"
	"errors"
	"fmt"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// cleanUp disposes of obsolete resources, dependents first. What cannot go stays on record.
func (r *run) cleanUp(obsolete []*state.Resource) error {
	total := 0
	for _, res := range obsolete {
		if !analyzer.Retains(res.Disposal) {
			total++
		}
	}
	r.phase("delete", total-r.foreseen)
	r.foreseen = 0
	return r.walk(inOrder(obsolete, true, func(res *state.Resource) error {
		if analyzer.Retains(res.Disposal) && !res.Broken {
			r.retain(res)
			return nil
		}
		return r.observe("delete", res.Address, res.Type, func() error { return r.remove(res, res.Disposal) })
	}))
}

func (r *run) retain(res *state.Resource) {
	if res.Type == analyzer.NestedStack || r.heldByAnother(res) {
		r.drop(res)
		return
	}
	r.put(edited(res, func(res *state.Resource) { res.Phase, res.Disposal, res.Deleting = state.Retained, "", false }))
	r.opts.Events.Infof(r.name, "retained %s (%s): %s", res.Address, res.Type, res.ID)
}

// remove deletes a resource, unless an entry that stays holds the same thing.
func (r *run) remove(res *state.Resource, policy string) error {
	if res.Type == analyzer.NestedStack || r.heldByAnother(res) {
		r.drop(res)
		return nil
	}
	c, err := r.request(res, false)
	if err != nil {
		return err
	}
	snapshotter, canSnapshot := c.Provider.(provider.Snapshotter)
	snapshot := policy == template.PolicySnapshot && !res.Broken
	if snapshot && !canSnapshot { // only a rollback gets here: a plan refuses it
		r.opts.Events.Warnf(r.name, "%s is retained, since its policy is Snapshot and unfold cannot take one of %s", res.Address, res.Type)
		r.retain(res)
		return nil
	}

	if !res.Deleting {
		res = withNotes(res, nil)
	}
	deleting := edited(res, func(res *state.Resource) { res.Deleting, res.Disposal = true, policy })
	r.takeNotes(c, &deleting)
	r.put(deleting)
	if err := r.writer.Sync(); err != nil {
		r.put(res)
		return err
	}
	defer r.takeTurns(c.Parents(c.Props))()
	if snapshot {
		var name string
		if name, err = snapshotter.DeleteWithSnapshot(r.calls, c.Request); err == nil && name != "" {
			r.opts.Events.Infof(r.name, "%s was saved as the snapshot %s", res.Address, name)
		}
	} else {
		err = r.deleteAll(c, res)
	}
	switch {
	case err == nil:
		r.drop(res)
	case !unsettled(err):
		// Part of it may be gone, which matters if a later deploy takes it back.
		r.put(edited(res, func(res *state.Resource) { res.Deleting, res.Incomplete, res.Notes = false, true, nil }))
	}
	return err
}

// deleteAll also removes what a half-done update may have added, such as a policy on one more role.
func (r *run) deleteAll(c *call, res *state.Resource) error {
	if res.Attempted != nil && !c.Traits().WriteAhead {
		attempted, err := r.request(edited(res, func(res *state.Resource) { res.Config = *res.Attempted }), false)
		if err == nil {
			attempted.Notes, attempted.Note = nil, func(context.Context, string, string) error { return nil }
			err = attempted.Delete(r.calls, attempted.Request)
		}
		if unsettled(err) {
			return err
		}
	}
	return c.Delete(r.calls, c.Request)
}

// resumeDelete finishes a delete that a killed run began, unless the name has since passed to another owner.
func (r *run) resumeDelete(res *state.Resource) error {
	c, err := r.creation(res, false)
	if err != nil {
		return err
	}
	if traits := c.Traits(); traits.Taggable && !traits.WriteAhead && !res.Adopted && len(c.Claims(c.Props)) > 0 {
		_, err := c.Find(r.calls, c.Request)
		if errors.Is(err, provider.ErrNotFound) {
			if _, err := c.Read(r.calls, c.Request); err == nil {
				r.opts.Events.Warnf(r.name, "%s (%s) no longer carries our tag, so it is left alone", res.Address, res.ID)
			}
			r.drop(res)
			return nil
		} else if err != nil {
			return fmt.Errorf("checking whose it is: %w", err)
		}
	}
	return r.remove(res, res.Disposal)
}

// pruneRetained forgets retained resources that have gone, as a function's versions go with it.
func (r *run) pruneRetained() {
	gone, err := r.vanished(r.calls, r.name, r.writer.Record().Sorted(state.Retained))
	if err == nil && len(gone) > 0 {
		r.writer.Append(state.Entry{Forget: gone})
	}
}
