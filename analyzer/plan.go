package analyzer

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// Servers tells planning about providers.
type Servers interface {
	// For returns the server that would take props, given the resource that exists, if one does.
	For(typeName string, props map[string]any, prior *state.Resource) (Server, error)
	// Of returns the server of a recorded resource.
	Of(*state.Resource) (Server, error)
}

// Planning is all that a plan depends on.
type Planning struct {
	// Resolver needs no Value: the planner supplies it.
	Resolver
	Record  *state.Record
	Servers Servers
	// Nest plans the stack that a step stands for, and returns that stack's ID.
	Nest func(*Step) (plan *Plan, stackID string, err error)
	// Taken holds the tokens of the resources that steps have taken over. The stacks of one tree share it.
	Taken              map[string]bool
	IgnoreUpdatePolicy bool
}

type planner struct {
	Planning
	spares   *spares
	steps    map[string]*Step
	stackIDs map[string]string
	awaited  []state.Address // by the step being resolved
}

// NewPlan compares a stack with its record. It reports every step that must be refused, not only the first.
func NewPlan(in Planning) (*Plan, error) {
	p := &planner{Planning: in, steps: map[string]*Step{}, stackIDs: map[string]string{}}
	p.Value = p.value
	var err error
	if p.spares, err = p.indexSpares(); err != nil {
		return nil, err
	}
	plan := &Plan{Source: p.Scope.Template().Root}
	var faults []error
	named := map[claim]*Step{}
	for _, id := range p.Graph.Order() {
		p.awaited = nil
		s, err := p.Step(id)
		if err == nil {
			s.After = p.awaited
			if err = p.decide(s, named); err != nil && s.Type != NestedStack {
				err = fmt.Errorf("%s: %s: %w", s.Pos, s.Address, err)
			}
		}
		if err != nil {
			faults = append(faults, err)
			continue
		}
		p.steps[id] = s
		plan.Steps = append(plan.Steps, s)
	}
	if plan.Outputs, err = p.Outputs(); err != nil {
		faults = append(faults, err)
	}
	if old := p.Record.Frames[p.Path]; old != nil {
		plan.OldOutputs = old.Outputs
	}
	for _, s := range Removals(p.Record, p.leaving()) {
		if err := s.CheckSnapshot(p.Servers.Of); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", s.Address, err))
		}
		plan.Steps = append(plan.Steps, s)
	}
	return plan, errors.Join(faults...)
}

func (p *planner) decide(s *Step, named map[claim]*Step) error {
	s.Prior = p.Record.Live(s.Address)
	if s.Type == NestedStack {
		return p.decideNested(s)
	}
	server, err := p.Servers.For(s.Type, s.Properties, s.Prior)
	if err != nil {
		return err
	}
	if err := s.Decide(server); err != nil {
		return err
	}
	if s.Action == Create || s.Action == Replace && !s.DeleteFirst {
		if server, err = p.takeOver(s, server); err != nil {
			return err
		}
	}
	if server.Taggable { // an attachment, such as a policy, may be declared twice
		for _, name := range server.Claims(s.Properties) {
			if other := named[claim{s.Type, name}]; other != nil {
				return fmt.Errorf("%s has the name %q too", other.Address, name)
			}
			named[claim{s.Type, name}] = s
		}
	}
	if !p.IgnoreUpdatePolicy {
		if err := s.CheckUpdatePolicy(server); err != nil {
			return err
		}
	}
	return s.CheckSnapshot(p.Servers.Of)
}

// NestedServer describes nested stacks, which are never replaced.
func NestedServer() Server {
	return Server{
		Tier: "nested", Taggable: true,
		Replacement: func(_, _ map[string]any) (_, _ []string) { return nil, nil },
		Claims:      func(map[string]any) []string { return nil },
	}
}

func (p *planner) decideNested(s *Step) (err error) {
	if err = s.Decide(NestedServer()); err != nil {
		return err
	}
	if s.Nested, p.stackIDs[s.Address.LogicalID], err = p.Nest(s); err != nil {
		return err
	}
	if (s.Action == Keep || s.Action == Record) && !s.Nested.Empty() {
		s.Action = Update
	}
	return nil
}

// leaving returns what this stack's plan must remove. A nested stack that stays removes its own.
func (p *planner) leaving() (leaving []*state.Resource) {
	for _, r := range p.Record.Sorted(state.Live, state.Displaced, state.Obsolete) {
		if !r.Address.Stack.Within(p.Path) || p.Taken[r.Token] {
			continue
		}
		holder := r.Address
		for holder.Stack != p.Path {
			holder = holder.Stack.Owner()
		}
		decl := p.Scope.Resource(holder.LogicalID)
		if holder == r.Address && (decl == nil || r.Phase != state.Live) || holder != r.Address && (decl == nil || decl.Type != NestedStack) {
			leaving = append(leaving, r)
		}
	}
	return leaving
}

// volatile matches the attributes that an update in place is apt to change.
var volatile = regexp.MustCompile(`Version|Revision|Time|Date|Status|State$|ETag|Sha256`)

// value is what a resource will give once its step is done, as far as that is known now.
func (p *planner) value(id, attribute string) (any, error) {
	s := p.steps[id]
	switch {
	case s == nil: // it was refused
	case s.Nested != nil && attribute == "":
		return p.stackIDs[id], nil
	case s.Nested != nil && s.Nested.Deferred == "":
		name, _ := strings.CutPrefix(attribute, "Outputs.")
		at := slices.IndexFunc(s.Nested.Outputs, func(out template.Output) bool { return out.Name == name })
		if at < 0 {
			return nil, fmt.Errorf("Output '%s' not found in stack '%s'", name, s.Address)
		}
		if value := s.Nested.Outputs[at].Value; !template.HasUnknown(value) {
			return value, nil
		}
	case s.Action == Keep || s.Action == Record:
		// A resource that nothing waited for may have an attribute by now, so the deploy asks again.
		if value, err := ValueOf(s.Prior, attribute); err == nil || IsCustom(s.Type) {
			return value, err
		}
	case s.Action == Update && s.Nested == nil && !s.MayReplace && !IsCustom(s.Type):
		mirrors := !Same(s.Prior.Properties[attribute], s.Properties[attribute])
		if value, err := ValueOf(s.Prior, attribute); err == nil && !mirrors && !volatile.MatchString(attribute) {
			return value, nil
		}
	}
	if s != nil && !slices.Contains(p.awaited, s.Address) {
		p.awaited = append(p.awaited, s.Address)
	}
	if attribute == "" {
		return template.UnknownRef(id), nil
	}
	return template.UnknownAttr(id, attribute), nil
}
