package deployment

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

var addressForm = regexp.MustCompile(`^[A-Za-z0-9]+(/[A-Za-z0-9]+)*$`)

func checkAddress(a state.Address) error {
	if !addressForm.MatchString(a.String()) {
		return refuse("%q is no logical ID: it must be alphanumeric, with / between a nested stack and its resource", a)
	}
	return nil
}

// atRest refuses to edit a record whose last good state and present one differ.
func (r *run) atRest() error {
	if status := r.writer.Record().Status(); status == state.StatusInProgress || status == state.StatusPartial {
		return refuse("%[1]s is partly applied: run `unfold deploy` or `unfold rollback %[1]s` first", r.name)
	}
	return nil
}

// Import adopts an existing resource. The next deploy applies the template's properties to it.
func (d *Deployer) Import(ctx context.Context, t Target, address state.Address, typeName, id string) (res *state.Resource, err error) {
	if err := checkAddress(address); err != nil {
		return nil, err
	}
	if analyzer.IsCustom(typeName) || typeName == analyzer.NestedStack {
		return nil, refuse("%s cannot be imported", typeName)
	}
	err = d.locked(ctx, t, "import", func(r *run) error {
		if err := r.recover(); err != nil {
			return err
		}
		if r.live(address) != nil {
			return refuse("%s already has a resource at %s", t.Name, address)
		}
		server, err := servers{ctx, r.tiers}.For(typeName, nil, nil)
		if err != nil {
			return asRefusal(err)
		}
		// Until a template says otherwise, a destroy leaves what we did not make.
		res = &state.Resource{Token: state.NewToken(), Address: address, Type: typeName, Tier: server.Tier, Phase: state.Live, ID: id,
			Adopted: true, Imported: true, DeletionPolicy: template.PolicyRetain, UpdateReplacePolicy: template.PolicyRetain}
		c, err := r.request(res, false)
		if err != nil {
			return err
		}
		result, err := c.Read(r.calls, c.Request)
		if errors.Is(err, provider.ErrNotFound) {
			return refuse("there is no %s with the identifier %q in account %s, region %s", typeName, id, r.account, r.region)
		} else if err != nil {
			return err
		}
		res = r.record(res, c, result)

		entry := state.Entry{Put: []*state.Resource{res}, Good: res}
		records, err := r.allRecords(ctx)
		if err != nil {
			return err
		}
		for _, record := range records {
			for _, other := range record.Resources {
				if other.Type != typeName || other.ID != res.ID {
					continue
				}
				if other.Phase != state.Retained {
					return refuse("%s already belongs to %s as %s", id, record.Name, other.Address)
				} else if record.Name == t.Name {
					entry.Forget = append(entry.Forget, other.Token)
				}
			}
		}
		return r.writer.Save(false, func(record *state.Record) { record.Apply(entry) })
	})
	return res, err
}

// Move gives a resource, or a nested stack with all that it holds, another address. It makes no call to the resource.
func (d *Deployer) Move(ctx context.Context, t Target, from, to state.Address) error {
	if err := checkAddress(to); err != nil {
		return err
	}
	return d.locked(ctx, t, "mv", func(r *run) error {
		switch err := r.atRest(); {
		case err != nil:
			return err
		case r.live(from) == nil:
			return refuse("%s has no resource at %s", t.Name, from)
		case r.live(to) != nil:
			return refuse("%s already has a resource at %s", t.Name, to)
		case to.Stack.Within(from.Child()):
			return refuse("%s cannot be moved into itself", from)
		}
		moved := func(a state.Address) state.Address {
			if a == from || a.Stack.Within(from.Child()) {
				return state.ParseAddress(to.String() + strings.TrimPrefix(a.String(), from.String()))
			}
			return a
		}
		return r.writer.Save(false, func(record *state.Record) {
			var e state.Entry
			for _, res := range record.Sorted(state.Live) {
				e.Put = append(e.Put, edited(res, func(res *state.Resource) {
					res.Address, res.DependsOn = moved(res.Address), slices.Clone(res.DependsOn)
					for i, dep := range res.DependsOn {
						res.DependsOn[i] = moved(dep)
					}
				}))
			}
			record.Apply(e)
			frames := map[state.Path]*state.Frame{}
			for path, frame := range record.Frames {
				frames[moved(path.Owner()).Child()] = frame
			}
			record.Frames = frames
		})
	})
}

// Orphan forgets the resources at the addresses, in any phase, and leaves them
// in the account. It works on any readable record, as the way out when a
// resource can be neither found nor deleted. ask sees what would be forgotten.
func (d *Deployer) Orphan(ctx context.Context, t Target, addresses []state.Address, ask func([]*state.Resource) error) (forgotten []*state.Resource, err error) {
	err = d.locked(ctx, t, "orphan", func(r *run) error {
		record := r.writer.Record()
		var e state.Entry
		for _, address := range addresses {
			at := slices.DeleteFunc(record.Sorted(), func(res *state.Resource) bool {
				return res.Address != address && !res.Address.Stack.Within(address.Child())
			})
			// Leftovers go first, so that a stuck old resource can be dropped without its live successor.
			if old := slices.DeleteFunc(slices.Clone(at), func(res *state.Resource) bool {
				return res.Phase == state.Live || res.Address != address
			}); len(old) > 0 {
				at = old
			}
			if len(at) == 0 && (record.Change == nil || record.Change.Planned[address] == "") {
				return refuse("%s has no resource at %s", t.Name, address)
			}
			forgotten = append(forgotten, at...)
		}
		for _, res := range forgotten {
			e.Forget = append(e.Forget, res.Token)
		}
		if err := ask(forgotten); err != nil {
			return err
		}
		// A killed run's journal stays open, so that the next run still recovers the rest.
		return r.writer.Save(record.Journal != "", func(record *state.Record) {
			record.Apply(e)
			for _, address := range addresses {
				record.Apply(state.Entry{Settled: &address})
			}
		})
	})
	return forgotten, err
}

// Restore makes an earlier version of a stack's record the current one. It changes no resource.
func (d *Deployer) Restore(ctx context.Context, t Target, version string) error {
	s, err := d.site(ctx, t)
	if err != nil {
		return err
	}
	r, err := s.hold(ctx, t.Name, state.LockOptions{Operation: "restore", NoCreate: true})
	if err != nil {
		return err
	}
	defer r.release()
	return r.lock.Restore(ctx, version)
}
