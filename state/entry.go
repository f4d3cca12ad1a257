package state

import (
	"maps"
	"slices"
)

// Entry is one atomic step of a journal. Its parts apply in the order of its fields.
type Entry struct {
	// Frames and Planned add to the change in progress.
	Frames  map[Path]*Frame    `json:"stacks,omitempty"`
	Planned map[Address]string `json:"planned,omitempty"`
	// Settled withdraws an announcement: the record now tells all about that step.
	Settled *Address `json:"settled,omitempty"`
	// Drop removes resources that were deleted or never made. A rollback makes
	// again those that were part of the last good state.
	Drop []string `json:"drop,omitempty"`
	// Forget removes resources from the last good state too.
	Forget []string `json:"forget,omitempty"`
	// Put adds or replaces resources.
	Put []*Resource `json:"put,omitempty"`
	// Good makes a resource part of the last good state.
	Good *Resource `json:"good,omitempty"`
	// Remade sets [Change.Remade].
	Remade bool `json:"remade,omitempty"`
	// Withdrawing adds to [Record.Withdrawing].
	Withdrawing []string `json:"withdrawingExports,omitempty"`
}

// Apply is the one way in which a run changes resources, so replaying a
// journal gives exactly the record that its writer held.
func (r *Record) Apply(e Entry) {
	if r.Resources == nil {
		r.Resources = map[string]*Resource{}
	}
	if r.live == nil {
		r.live = map[Address]*Resource{}
	}
	if c := r.Change; c != nil {
		c.Frames = merged(c.Frames, e.Frames)
		c.Planned = merged(c.Planned, e.Planned)
		c.Remade = c.Remade || e.Remade
		if c.Before == nil {
			c.Before = map[string]*Resource{}
		}
		if e.Settled != nil {
			delete(c.Planned, *e.Settled)
		}
	}
	if len(e.Withdrawing) > 0 {
		r.Withdrawing = slices.Concat(r.Withdrawing, e.Withdrawing)
	}
	for _, token := range e.Drop {
		r.remove(token)
	}
	for _, token := range e.Forget {
		r.remove(token)
		if r.Change != nil {
			delete(r.Change.Before, token)
		}
	}
	for _, res := range e.Put {
		r.remove(res.Token)
	}
	for _, res := range e.Put {
		r.Resources[res.Token] = res
		if res.Phase == Live {
			r.live[res.Address] = res
		}
	}
	if e.Good != nil && r.Change != nil {
		r.Change.Before[e.Good.Token] = e.Good
	}
}

// remove takes a resource out, and remembers its form if this is the change's first touch.
func (r *Record) remove(token string) {
	old := r.Resources[token]
	if r.Change != nil {
		if _, touched := r.Change.Before[token]; !touched {
			r.Change.Before[token] = old
		}
	}
	if old != nil && r.live[old.Address] == old {
		delete(r.live, old.Address)
	}
	delete(r.Resources, token)
}

func merged[K comparable, V any](into, from map[K]V) map[K]V {
	if into == nil {
		return maps.Clone(from)
	}
	maps.Copy(into, from)
	return into
}

func (e Entry) wellFormed() bool {
	return !slices.Contains(e.Put, nil) && !slices.Contains(slices.Collect(maps.Values(e.Frames)), nil)
}
