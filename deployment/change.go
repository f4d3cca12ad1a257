package deployment

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/state"
)

// declared returns res with what the step says of it that takes no call.
func declared(res *state.Resource, s *analyzer.Step) *state.Resource {
	return edited(res, func(res *state.Resource) {
		res.Tier, res.DependsOn, res.DeletionPolicy, res.UpdateReplacePolicy = s.Tier, s.DependsOn, s.DeletionPolicy, s.UpdateReplacePolicy
	})
}

func newResource(s *analyzer.Step, token string) *state.Resource {
	return declared(&state.Resource{Token: token, Address: s.Address, Type: s.Type, Phase: state.Creating, Config: s.Config}, s)
}

// change creates, updates or replaces one resource.
func (a *applying) change(u *unit, t *task, s *analyzer.Step, announced bool, waits context.Context) (*state.Resource, error) {
	r := a.run
	if err := a.site.publisher.WaitFor(waits, s.Properties); err != nil {
		return nil, err
	}
	fresh := newResource(s, t.token)
	h := how{
		announced:    announced && a.recoverable(fresh) && (s.Prior == nil || s.Prior.Attempted == nil && !s.Prior.Imported),
		noWait:       a.site.opts.NoWait && u.Path == state.Root && len(u.Graph.Dependents(s.Address.LogicalID)) == 0,
		updatePolicy: s.UpdatePolicy, displaced: s.Disposal, waits: a.deadline(u.Path),
	}
	if s.Type == waitCondition {
		h.waits = waits // its signals may depend on a resource that has failed
	}
	signals, err := a.signalsFor(u, s)
	if err != nil {
		return nil, err
	}
	if signals != nil {
		h.ready = func(res *state.Resource) (*state.Resource, error) { return signals.await(r, waits, res) }
	}

	if s.Action == analyzer.Update {
		res, err := r.converge(declared(s.Prior, s), s.Config, h)
		if !errors.Is(err, provider.ErrNeedsReplacement) {
			return res, err
		}
		if err := a.escalate(s); err != nil {
			return nil, err
		}
		h.announced = false
	}
	if s.Clears != nil && r.byToken(s.Clears.Token) != nil {
		if err := r.remove(s.Clears, analyzer.Removals(r.writer.Record(), []*state.Resource{s.Clears})[0].Disposal); err != nil {
			return nil, fmt.Errorf("deleting %s, which has its name: %w", s.Clears.Address, err)
		}
		h.announced = false // the delete must be on record before the name is used again
	}
	if s.DeleteFirst && !analyzer.Retains(s.Disposal) {
		if err := r.remove(s.Prior, s.Disposal); err != nil {
			return nil, fmt.Errorf("deleting the old resource first: %w", err)
		}
		h.announced = false
	}
	if signals != nil {
		if err := signals.clear(r); err != nil {
			return nil, err
		}
	}
	if fresh.Token == "" {
		fresh.Token = state.NewToken()
	}
	return r.create(fresh, h)
}

// escalate turns an update into the replacement that AWS says it needs.
func (a *applying) escalate(s *analyzer.Step) error {
	sv := servers{a.run.calls, a.site.tiers}
	server, err := sv.For(s.Type, s.Properties, s.Prior)
	if err != nil {
		return err
	}
	if len(s.Causes) == 0 {
		s.Causes = analyzer.ChangedProperties(s.Old(), s.Properties)
	}
	a.site.opts.Events.Infof(a.Name, "%s must be replaced for the change to %s", s.Address, strings.Join(s.Causes, ", "))
	if err := errors.Join(s.MustReplace(server), s.CheckSnapshot(sv.Of)); err != nil {
		return err
	}
	return a.approve(a.halt, &analyzer.Plan{Steps: []*analyzer.Step{s}})
}
