package lifecycle

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/unfold/unfold/deployment/internal/calls"
	"github.com/unfold/unfold/deployment/internal/failure"
	"github.com/unfold/unfold/deployment/internal/handover"
	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// Import adopts an existing resource. The next deploy applies the template's properties to it.
func (s *LockedStack) Import(ctx context.Context, address state.Address, typeName, id string) (*state.Resource, error) {
	o := s.operator
	if s.Live(address) != nil {
		return nil, failure.Refuse("%s already has a resource at %s", s.name, address)
	}
	server, err := o.providers.Servers(ctx).For(typeName, nil, nil)
	if failure.Inconclusive(err) {
		return nil, err
	} else if err != nil {
		return nil, &failure.RefusedError{Err: err}
	}
	// Until a template says otherwise, a destroy leaves what we did not make.
	res := adopt(&state.Resource{Token: state.NewToken(), Address: address, Type: typeName, Tier: server.Tier, ID: id,
		Imported: true, DeletionPolicy: template.PolicyRetain, UpdateReplacePolicy: template.PolicyRetain}).Put[0]
	c, result, err := s.readImported(ctx, res)
	if err != nil {
		return nil, err
	}
	res = c.WithResult(res, result)
	retained, err := s.checkUnowned(ctx, res)
	if err != nil {
		return nil, err
	}

	s.ledger.announceOnce.Do(s.ledger.announce)
	if res, err = s.mark(ctx, c, res, result); err != nil {
		return nil, err
	}
	return res, s.ledger.close(outcomeImported, func(record *state.Record) {
		record.Apply(forget(retained...))
		record.Apply(adopt(res))
	})
}

// readImported finds a resource by its Cloud Control identifier, or by CloudFormation's physical ID.
func (s *LockedStack) readImported(ctx context.Context, res *state.Resource) (*calls.Call, provider.Result, error) {
	o := s.operator
	c, err := o.request(ctx, res, calls.SecretsIfReadable, stepOptions{})
	if err != nil {
		return nil, provider.Result{}, err
	}
	if knownByTargets(res.Type) {
		if res.Type == "AWS::Route53::RecordSetGroup" && !strings.Contains(res.ID, "|") {
			return nil, provider.Result{}, failure.Refuse("give a group of records as NAME|HostedZoneId")
		}
		s.Reporter.Warnf("AWS keeps no ID for an %s, so it was not looked for: the next deploy takes it over if it is as the template says", res.Type)
		name, _, _ := strings.Cut(res.ID, "|")
		return c, provider.Result{ID: res.ID, Ref: name, Attrs: map[string]any{"Id": name}}, nil
	}
	result, err := c.Provider.Read(s.Calls(ctx), c.Request)
	if err != nil && !failure.Inconclusive(err) && !awsx.Denied(err) {
		derived, _ := handover.Identifiers(s.Calls(ctx), o.providers.Env, res.Type, res.ID, nil) // The first failure is the one to report.
		for _, id := range slices.DeleteFunc(derived, func(id string) bool { return id == res.ID || strings.HasPrefix(res.ID, "arn:") }) {
			c.Request.Current.ID = id
			if found, failed := c.Provider.Read(s.Calls(ctx), c.Request); failed == nil {
				return c, found, nil
			}
		}
	}
	if errors.Is(err, provider.ErrNotFound) {
		err = failure.Refuse("there is no %s with the identifier %q in account %s, region %s", res.Type, res.ID, o.identity.Account, o.identity.Region)
	}
	return c, result, err
}

// checkUnowned refuses a resource that some stack has. It returns the tokens under which this stack has it as retained.
func (s *LockedStack) checkUnowned(ctx context.Context, res *state.Resource) (retained []string, err error) {
	records, err := s.operator.ownership.stacks.All(ctx)
	if errors.As(err, new(*state.CorruptError)) || errors.Is(err, state.ErrNewerFormat) {
		s.Reporter.Warnf("cannot tell whether every other stack is free of %s: %s", res.ID, err)
	} else if err != nil {
		return nil, err
	}
	if other, stack := calls.Holder(records, "", res); other != nil {
		return nil, failure.Refuse("%s already belongs to %s as %s", res.ID, stack, other.Address)
	}
	return tokensOf(where(s.Record(), func(own *state.Resource) bool { return own.Type == res.Type && own.ID == res.ID })), nil
}

// mark puts this stack's mark on a resource that Read has just returned, so that a stack that once retained it cannot take it back.
func (s *LockedStack) mark(ctx context.Context, c *calls.Call, res *state.Resource, read provider.Result) (*state.Resource, error) {
	owner, ok := c.Provider.(provider.Owner)
	if !ok || knownByTargets(res.Type) {
		return res, nil
	}
	c.Request.Current = read
	marked, err := owner.Mark(s.Calls(ctx), c.Request)
	if awsx.Denied(err) {
		s.Reporter.Warnf("%s could not be marked as this stack's: %s", res.Address, awsx.Explain(err))
		return res, nil
	}
	if err != nil {
		return nil, err
	}
	return c.WithResult(res, marked), nil
}

// Move gives a resource, or a nested stack with all that it holds, another address. It makes no call to the resource.
func (s *LockedStack) Move(from, to state.Address) error {
	switch err := s.CheckAtRest(); {
	case err != nil:
		return err
	case s.Live(from) == nil:
		return failure.Refuse("%s has no resource at %s", s.name, from)
	case s.Live(to) != nil:
		return failure.Refuse("%s already has a resource at %s", s.name, to)
	case to.Stack.Within(from.Child()):
		return failure.Refuse("%s cannot be moved into itself", from)
	}
	moved := func(a state.Address) state.Address {
		if a == from || a.Stack.Within(from.Child()) {
			return state.ParseAddress(to.String() + strings.TrimPrefix(a.String(), from.String()))
		}
		return a
	}
	return s.ledger.close(outcomeMoved, func(record *state.Record) {
		var all state.Entry
		for _, res := range record.Sorted(state.Live) {
			all.Put = append(all.Put, move(res, moved).Put...)
		}
		record.Apply(all)
		record.Frames = rekeyed(record.Frames, moved)
		record.StackIDs = rekeyed(record.StackIDs, moved)
	})
}

func rekeyed[V any](byPath map[state.Path]V, moved func(state.Address) state.Address) map[state.Path]V {
	next := make(map[state.Path]V, len(byPath))
	for path, value := range byPath {
		next[moved(path.Owner()).Child()] = value
	}
	return next
}

// Orphan forgets the resources at the addresses, in any phase, and leaves them
// in the account. It works on any readable record, as the way out when a
// resource can be neither found nor deleted. ask sees what would be forgotten.
func (s *LockedStack) Orphan(addresses []state.Address, ask func([]*state.Resource) error) (forgotten []*state.Resource, err error) {
	record := s.Record()
	for _, address := range addresses {
		found := orphansAt(record, address)
		announced := record.Change != nil && record.Change.Planned[address] != ""
		if len(found) == 0 && !announced {
			return nil, failure.Refuse("%s has no resource at %s", s.name, address)
		}
		forgotten = slices.Concat(forgotten, found)
	}
	if err := ask(forgotten); err != nil {
		return forgotten, err
	}
	entries := []state.Entry{forget(tokensOf(forgotten)...)}
	for _, address := range addresses {
		entries = append(entries, state.Entry{Settled: &address})
	}
	return forgotten, s.ledger.amend(outcomeOrphaned, entries)
}

// orphansAt prefers leftovers, so that a stuck old resource can be dropped without its live successor.
func orphansAt(record *state.Record, address state.Address) []*state.Resource {
	if old := where(record, func(res *state.Resource) bool { return res.Address == address && res.Phase != state.Live }); len(old) > 0 {
		return old
	}
	return where(record, func(res *state.Resource) bool {
		return res.Address == address || res.Address.Stack.Within(address.Child())
	})
}
