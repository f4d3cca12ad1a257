package handover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/calls"
	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/internal/parallel"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// frozenTier serves the adopted resources that only CloudFormation could manage.
const frozenTier = "frozen"

// stackSurvey surveys the resources of one stack, in waves: each reads all whose properties are known by then.
type stackSurvey struct {
	surveyor *surveyor
	loaded   *loader.Stack
	live     *LiveStack
	// pending holds the resources that have yet to be read, and found those that have been.
	pending []string
	found   map[string]*state.Resource
}

// attribute names a value of a resource in the same stack.
type attribute struct{ id, name string }

func (a attribute) placeholder() string { return template.UnknownAttr(a.id, a.name).Text }

func newStackSurvey(s *surveyor, loaded *loader.Stack) *stackSurvey {
	return &stackSurvey{surveyor: s, loaded: loaded, live: s.tree[loaded.Inputs.Path], found: map[string]*state.Resource{}}
}

func (s *stackSurvey) address(id string) state.Address {
	return state.Address{Stack: s.loaded.Inputs.Path, LogicalID: id}
}

// run returns the stack's outputs, or nil if it met an obstacle.
func (s *stackSurvey) run(ctx context.Context) []template.Output {
	whole := s.compareWithTemplate()
	for ctx.Err() == nil && (s.wave(ctx) || s.recoverAttributes(ctx)) {
	}
	var lost []attribute
	for _, id := range s.pending {
		_, lacking, _ := s.step(ctx, id)
		lost = append(lost, lacking...)
	}
	outputs, lacking, err := s.outputs(ctx)
	if err != nil {
		s.surveyor.obstacle("the outputs of %s cannot be resolved: %s", s.live.name(), awsx.Explain(err))
	}
	for _, a := range append(lost, lacking...) {
		name := s.address(a.id).String() + "." + a.name
		s.surveyor.obstacle("the value of %[1]s cannot be read back, and no output or other resource shows it: give it with --attribute %[1]s=VALUE", name)
	}

	s.surveyor.mu.Lock()
	s.surveyor.findings.Record.Apply(state.Entry{Put: slices.Collect(maps.Values(s.found))})
	s.surveyor.mu.Unlock()
	unknown := slices.ContainsFunc(outputs, func(o template.Output) bool { return template.HasUnknown(o.Value) })
	if !whole || err != nil || unknown || len(s.found) < len(s.live.Resources) {
		return nil
	}
	return s.asDeployed(outputs)
}

// compareWithTemplate lists as pending the resources that both CloudFormation and its template have, and reports whether that is all.
func (s *stackSurvey) compareWithTemplate() (same bool) {
	same = true
	for _, r := range s.loaded.Scope.Resources() {
		switch live := s.live.Resources[r.ID]; {
		case s.loaded.Scope.Reach(r.Condition) == template.Uncertain: // A parameter's value is missing, which is an obstacle already.
			same = false
		case live.PhysicalID == "":
			s.surveyor.obstacle("the template has %s, but CloudFormation has no such resource", s.address(r.ID))
			same = false
		default:
			s.pending = append(s.pending, r.ID)
		}
	}
	for id := range s.live.Resources {
		if s.loaded.Scope.Resource(id) == nil {
			s.surveyor.obstacle("CloudFormation has %s, but with these parameters its template does not", s.address(id))
			same = false
		}
	}
	return same
}

// resolver notes in lacking each attribute that is asked of a resource which has been read, and does not have it.
func (s *stackSurvey) resolver(ctx context.Context, lacking *[]attribute) analyzer.Resolver {
	ask := func(q state.Question) (any, error) { return s.loaded.Ask(ctx, q) }
	return s.loaded.Resolver(ask, func(id, name string) (any, error) {
		if name == "" {
			return s.live.Resources[id].PhysicalID, nil
		}
		if res := s.found[id]; res != nil {
			if value, has := res.Attributes[name]; has {
				return value, nil
			}
			*lacking = append(*lacking, attribute{id, name})
		}
		return template.UnknownAttr(id, name), nil
	})
}

func (s *stackSurvey) step(ctx context.Context, id string) (step *analyzer.Step, lacking []attribute, err error) {
	step, err = s.resolver(ctx, &lacking).Step(id)
	return step, lacking, err
}

func (s *stackSurvey) outputs(ctx context.Context) (outputs []template.Output, lacking []attribute, err error) {
	outputs, err = s.resolver(ctx, &lacking).Outputs()
	return outputs, lacking, err
}

// wave reads the resources that are ready, and reports whether there were any.
func (s *stackSurvey) wave(ctx context.Context) bool {
	type reading struct {
		step   *analyzer.Step
		result *state.Resource
	}
	var ready []*reading
	s.pending = slices.DeleteFunc(s.pending, func(id string) bool {
		step, _, err := s.step(ctx, id)
		if err != nil {
			s.surveyor.obstacle("%s cannot be resolved: %s", s.address(id), awsx.Explain(err))
			return true
		}
		if template.HasUnknown(step.Properties) {
			return false
		}
		ready = append(ready, &reading{step: step})
		return true
	})
	parallel.Each(ready, func(r *reading) (err error) {
		if r.result, err = s.resource(ctx, r.step); err != nil && ctx.Err() == nil {
			s.surveyor.obstacle("%s (%s): %s", r.step.Address, r.step.Type, awsx.Explain(err))
		}
		return nil
	})
	for _, r := range ready {
		if r.result != nil {
			s.found[r.step.Address.LogicalID] = r.result
		}
	}
	return len(ready) > 0
}

// resource returns a resource as state is to hold it. It returns neither that nor an error for a nested stack that met an obstacle.
func (s *stackSurvey) resource(ctx context.Context, step *analyzer.Step) (*state.Resource, error) {
	physicalID := s.live.Resources[step.Address.LogicalID].PhysicalID
	res := &state.Resource{
		Token: state.NewToken(), Address: step.Address, Type: step.Type, Phase: state.Live, Adopted: true, ID: physicalID, Ref: physicalID,
		Config: s.loaded.Config(step), Attributes: map[string]any{},
		DependsOn: step.DependsOn, DeletionPolicy: step.DeletionPolicy, UpdateReplacePolicy: step.UpdateReplacePolicy, UpdatePolicy: step.UpdatePolicy,
	}
	if step.Type == analyzer.NestedStack {
		return s.nested(ctx, step, res)
	}
	s.surveyor.reading <- struct{}{}
	defer func() { <-s.surveyor.reading }()
	server, err := s.surveyor.survey.Providers.Servers(ctx).For(step.Type, step.Properties, nil)
	if err != nil {
		return nil, err
	}
	res.Tier = server.Tier
	if res.Tier == string(provider.Bridge) {
		res.Tier = frozenTier
		s.surveyor.warn("%s (%s) is of a type that only CloudFormation can manage: once it is adopted, unfold can neither update nor delete it", res.Address, res.Type)
	}
	if !server.Taggable || res.Tier == frozenTier {
		res.Tags = nil
	}
	if res, err = s.read(ctx, res); err != nil {
		return nil, err
	}
	for key, value := range s.surveyor.survey.Supplied.Attributes {
		if name, ours := strings.CutPrefix(key, res.Address.String()+"."); ours {
			res.Attributes[name] = value
		}
	}
	if other, stack := calls.Holder(s.surveyor.survey.Others, s.surveyor.identity.Name, res); other != nil {
		return nil, fmt.Errorf("it already belongs to %s as %s", stack, other.Address)
	}
	return res, s.checkMark(ctx, res)
}

// checkMark notes a resource whose owner tag is from an earlier life. Even where no one else could
// have its ID, a refresh would take that tag for another stack's, and make the resource again.
func (s *stackSurvey) checkMark(ctx context.Context, res *state.Resource) error {
	providers := s.surveyor.survey.Providers
	if !hasIdentifier(res) {
		return nil
	}
	whose, err := providers.Whose(ctx, s.surveyor.identity, res)
	if whose == provider.Foreign {
		s.surveyor.mu.Lock()
		defer s.surveyor.mu.Unlock()
		s.surveyor.findings.stale = append(s.surveyor.findings.stale, res)
	}
	return err
}

func (s *stackSurvey) nested(ctx context.Context, step *analyzer.Step, res *state.Resource) (*state.Resource, error) {
	if s.surveyor.tree[step.Address.Child()] == nil {
		return nil, errors.New("CloudFormation no longer has this nested stack")
	}
	in, err := loader.NestedInputs(s.loaded, step)
	if err != nil {
		return nil, err
	}
	outputs := s.surveyor.stack(ctx, in)
	if outputs == nil {
		return nil, nil
	}
	server := analyzer.NestedServer()
	if res.Tier = server.Tier; !server.Taggable {
		res.Tags = nil
	}
	for name, output := range outputs {
		res.Attributes["Outputs."+name] = output.Value
	}
	return res, nil
}

// read finds the resource's identifier, and its attributes. Its Ref stays the physical ID, which its dependents were given.
func (s *stackSurvey) read(ctx context.Context, res *state.Resource) (*state.Resource, error) {
	providers := s.surveyor.survey.Providers
	candidates := []string{res.Ref}
	var err error
	if given := s.surveyor.survey.Supplied.Identifiers[res.Address.String()]; given != "" {
		candidates = []string{given}
	} else if hasIdentifier(res) {
		candidates, err = Identifiers(ctx, providers.Env, res.Type, res.Ref, res.Properties)
	}
	for _, id := range candidates {
		candidate := *res
		candidate.ID = id
		call, failed := providers.Prepare(ctx, s.surveyor.identity, &candidate, calls.SecretsIfReadable)
		if failed != nil {
			return nil, failed
		}
		result, failed := call.Provider.Read(ctx, call.Request)
		if failed == nil {
			read := call.WithResult(&candidate, result)
			read.ID = cmp.Or(read.ID, id)
			read.Ref = res.Ref
			read.Attributes = maps.Clone(read.Attributes)
			if read.Attributes == nil {
				read.Attributes = map[string]any{}
			}
			return read, nil
		}
		if awsx.Denied(failed) || awsx.Passing(failed) {
			return nil, failed
		}
		if !errors.Is(failed, provider.ErrNotFound) { // A wrong guess may be malformed.
			err = cmp.Or(err, failed)
		}
	}
	return nil, fmt.Errorf("%w. Its physical ID is %s: if it exists, give its Cloud Control identifier with --identifier %s=ID, and if not, remove it from the stack",
		cmp.Or(err, provider.ErrNotFound), res.Ref, res.Address)
}

// hasIdentifier reports whether AWS knows a resource by anything but its physical ID.
func hasIdentifier(res *state.Resource) bool {
	return !analyzer.IsCustom(res.Type) && res.Tier != frozenTier && !strings.HasPrefix(res.Type, "AWS::CloudFormation::WaitCondition")
}

// asDeployed gives each output the value that CloudFormation has, which is what its importers have too.
func (s *stackSurvey) asDeployed(outputs []template.Output) []template.Output {
	deployed := s.live.outputs()
	for i, output := range outputs {
		ours, _ := output.Value.(string)
		if theirs, has := deployed[output.Name]; has && mangle(ours) != theirs && theirs != hiddenValue && theirs != hiddenValue+"*" {
			s.surveyor.warn("unfold resolves the output %s of %s to another value than CloudFormation has, so the first deploy will change it", output.Name, s.live.name())
			outputs[i].Value = theirs
		}
	}
	return append([]template.Output{}, outputs...)
}
