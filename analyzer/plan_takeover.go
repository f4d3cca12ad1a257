package analyzer

import (
	"fmt"

	"github.com/unfold/unfold/state"
)

// spares indexes the resources that a step may take over in place of making a
// new one: those that the template has dropped, and those that are not live.
type spares struct {
	byClaim   map[claim]*state.Resource
	byAddress map[state.Address]*state.Resource
}

type claim struct{ typeName, name string }

func (p *planner) indexSpares() (*spares, error) {
	sp := &spares{map[claim]*state.Resource{}, map[state.Address]*state.Resource{}}
	for _, r := range p.Record.Sorted() {
		dropped := r.Phase == state.Live && r.Address.Stack == p.Path && p.Scope.Resource(r.Address.LogicalID) == nil
		if !dropped && (r.Phase == state.Live || r.Phase == state.Creating) || r.Type == NestedStack {
			continue
		}
		server, err := p.Servers.Of(r)
		if err != nil {
			return nil, err
		}
		for _, name := range server.Claims(r.Properties) {
			sp.byClaim[claim{r.Type, name}] = r
		}
		if r.Phase == state.Obsolete || r.Phase == state.Displaced {
			sp.byAddress[r.Address] = r
		}
	}
	return sp, nil
}

// takeOver lets a step that would create use a spare that is already the thing
// it wants. So a renamed logical ID keeps its named resource, and a deploy after
// a failed destroy keeps what survived.
func (p *planner) takeOver(s *Step, server Server) (Server, error) {
	var spare *state.Resource
	var name string
	for _, name = range server.Claims(s.Properties) {
		if spare = p.spares.byClaim[claim{s.Type, name}]; spare != nil && !p.Taken[spare.Token] {
			break
		}
		spare = nil
	}
	named := spare != nil
	if !named && s.Prior == nil {
		spare = p.spares.byAddress[s.Address]
	}
	if spare == nil || spare.Type != s.Type || p.Taken[spare.Token] {
		return server, nil
	}

	if token := s.Properties["ServiceToken"]; IsCustom(s.Type) && !Same(token, spare.Properties["ServiceToken"]) {
		return server, nil // another handler made it
	}
	theirs, err := p.Servers.For(s.Type, s.Properties, spare)
	if err != nil {
		return server, err
	}
	trial := *s
	trial.Prior = spare
	if trial.Decide(theirs) == nil && trial.Action != Replace && (named || !trial.MayReplace) {
		if s.Prior != nil {
			trial.Displaces = s.Prior
		}
		*s, p.Taken[spare.Token] = trial, true
		return theirs, nil
	}
	switch {
	case !named:
	case spare.Phase == state.Obsolete, server.DeleteFirst && spare.Phase != state.Retained && !Retains(spare.DeletionPolicy):
		s.Clears, p.Taken[spare.Token] = spare, true
	default:
		return server, fmt.Errorf("the name %q belongs to %s (%s), which differs in a property that cannot change: use another name, or remove that resource first",
			name, spare.Address, spare.Phase)
	}
	return server, nil
}
