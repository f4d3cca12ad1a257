package deployment

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/synthesis/macro"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

// unit is one stack of a tree, expanded, bound and checked.
type unit struct {
	inputs
	*analyzer.Stack
	env      template.Env
	prepared *synthesis.Prepared
	expanded json.RawMessage
	// answers holds what the template has read from outside. Each thing is read once, so a run sees one value of it.
	answers memo[state.Question, any]
	// postponed holds what its Rules ask of the account.
	postponed []template.AccountQuery
}

// inputs is what a stack is given by the user or by its parent.
type inputs struct {
	Path       state.Path
	URL        string // of a nested stack's template
	Parameters map[string]string
	Unknown    []string
	Tags       map[string]string
	Topics     []string
}

func (in inputs) key() string {
	text, _ := json.Marshal(in)
	return string(text)
}

// deferredError means that a stack cannot be loaded until earlier work is done.
type deferredError string

func (e deferredError) Error() string { return string(e) }

// expand starts a unit, and returns its macro-free template.
func (j *job) expand(ctx context.Context, prepared *synthesis.Prepared, in inputs) (*unit, *template.Node, error) {
	u := &unit{inputs: in, prepared: prepared, env: j.site.stackEnv(j.Name, in.Path)}
	u.env.NotificationARNs = in.Topics
	readSSM := j.ssmReader(ctx, u)

	raw, _ := template.DecodeUnexpanded(prepared.Root)
	for _, p := range raw.Parameters {
		if value, ok := p.Given(in.Parameters); ok && p.NoEcho {
			j.addSecret(value)
		}
	}
	for _, err := range each(raw.SSMNames(in.Parameters), func(name string) error {
		value, err := j.ask(ctx, u, state.Question{Kind: state.AskSSM, Name: name})
		if template.HasUnknown(value) {
			return deferredError("it reads the SSM parameter " + name + ", which an earlier stack may create")
		}
		return err
	}) {
		if err != nil && !errors.As(err, new(missingError)) { // validation reports those, with their position
			return nil, nil, err
		}
	}

	root := prepared.Root
	macros, err := expand.Macros(root)
	if err != nil {
		return nil, nil, err
	}
	if len(macros) > 0 {
		if len(in.Unknown) > 0 {
			return nil, nil, deferredError("its macros need the value of " + strings.Join(in.Unknown, ", "))
		}
		if custom := customMacros(root); len(custom) > 0 && j.pending() {
			return nil, nil, deferredError("it uses the macro " + custom[0] + ", which an earlier stack may change")
		}
		// A parameter's fault is ours to report, and needs no round trip.
		if _, err := (expand.Options{Env: u.env, Parameters: in.Parameters, SSM: readSSM}).Bind(root); err != nil {
			// This also names a value that was given for a misspelt parameter.
			_, faults := template.Bind(raw, u.env, template.Inputs{Values: in.Parameters, SSM: readSSM})
			return nil, nil, cmp.Or(faults.Sorted().Err(), err)
		}
		request := macro.Request{Root: root, Env: u.env, Parameters: in.Parameters, SSM: readSSM,
			Secrets: j.secrets.all(), OnSecret: j.addSecret, ReadLocal: prepared.ReadLocal}
		if j.site.opts.Macros.Deploying {
			request.Publish = j.site.publisher.WaitObject
		}
		if root, err = j.site.expander().Expand(ctx, request); err != nil {
			return nil, nil, err
		}
	}

	return u, root, nil
}

func (j *job) ssmReader(ctx context.Context, u *unit) func(string) (string, error) {
	return func(name string) (string, error) {
		value, err := j.ask(ctx, u, state.Question{Kind: state.AskSSM, Name: name})
		text, _ := value.(string)
		return text, err
	}
}

// load expands a template and checks it.
func (j *job) load(ctx context.Context, prepared *synthesis.Prepared, in inputs) (*unit, error) {
	u, root, err := j.expand(ctx, prepared, in)
	if err != nil {
		return nil, err
	}
	var faults template.Diagnostics
	var unlisted []string // the types of which the template uses more than the catalogue has
	opts := analyzer.ValidateOptions{
		Env:      u.env,
		Inputs:   template.Inputs{Values: in.Parameters, Unknown: in.Unknown, SSM: j.ssmReader(ctx, u), Account: u.postpone, OnSecret: j.addSecret},
		Registry: func(q analyzer.RegistryQuery) bool { unlisted = append(unlisted, q.Type); return true },
	}
	if u.Stack, faults = analyzer.Validate(root, opts); len(unlisted) > 0 {
		j.site.tiers.Prefetch(ctx, unlisted)
		opts.Registry = func(q analyzer.RegistryQuery) bool { return j.site.tiers.Knows(ctx, q.Type, q.Property, q.Attribute) }
		u.Stack, faults = analyzer.Validate(root, opts)
	}
	if faults.HasErrors() {
		return nil, faults.Err()
	}
	for _, r := range u.Scope.Template().Resources {
		if analyzer.IsModule(r.Type) {
			return nil, refuse("%s: %s is a module, which only CloudFormation can deploy: declare its resources, or nest them as a stack", r.Pos, r.ID)
		}
	}
	for _, warning := range faults {
		j.warn(warning.Pos.String() + ": " + warning.Message)
	}
	for _, secret := range j.secrets.all() {
		u.Scope.AddSecret(secret) // a parent's NoEcho value stays secret in a parameter that is not marked
	}
	u.expanded = root.CompactJSON()
	return u, nil
}

func (j *job) addSecret(value string) {
	j.secrets.add(value)
	j.site.opts.Secrets.Add(value)
}

// nestedInputs reads a nested stack's properties. It reports false if they leave its template unknown.
func nestedInputs(parent *unit, s *analyzer.Step) (inputs, bool, error) {
	in := inputs{Path: s.Address.Child(), Parameters: map[string]string{}, Tags: map[string]string{}}
	maps.Copy(in.Tags, parent.Tags)
	known := true
	text := func(v any) string {
		value, ok := template.Text(v)
		known = known && ok
		return value
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		value := s.Properties[name]
		members, _ := value.([]any)
		switch name {
		case "TemplateURL":
			in.URL = text(value)
		case "Parameters":
			given, _ := value.(map[string]any)
			known = known && given != nil
			for key, value := range given {
				if scalar, ok := template.Text(value); ok {
					in.Parameters[key] = scalar
				} else if _, unknown := value.(template.Unknown); unknown {
					in.Unknown = append(in.Unknown, key)
				} else {
					return in, false, fmt.Errorf("%s: %s: the value of parameter %s must be a string; join a list with Fn::Join", s.Pos, s.Address, key)
				}
			}
			slices.Sort(in.Unknown)
		case "Tags":
			for _, member := range members {
				tag, _ := member.(map[string]any)
				in.Tags[text(tag["Key"])] = text(tag["Value"])
			}
		case "NotificationARNs":
			for _, member := range members {
				in.Topics = append(in.Topics, text(member))
			}
		case "TimeoutInMinutes":
		default:
			return in, false, fmt.Errorf("%s: %s: the property %s of a nested stack is not supported", s.Pos, s.Address, name)
		}
	}
	if s.Properties["TemplateURL"] == nil {
		return in, false, fmt.Errorf("%s: %s: a nested stack needs a TemplateURL", s.Pos, s.Address)
	}
	return in, known && !template.HasUnknown(s.Properties["Tags"]) && !template.HasUnknown(s.Properties["NotificationARNs"]), nil
}

// MaxNesting stops a template that nests itself.
const MaxNesting = 32

// loadNested loads a nested stack, once for each set of inputs.
func (j *job) loadNested(ctx context.Context, parent *unit, in inputs) (*unit, error) {
	return j.units.get(in.key(), func() (*unit, error) {
		if strings.Count(string(in.Path), "/") >= MaxNesting {
			return nil, refuse("%s: stacks are nested more than %d deep; does a template nest itself?", in.Path, MaxNesting)
		}
		prepared, err := parent.prepared.Nested(ctx, in.URL, synthesis.S3Fetch(j.site.env.AWS))
		if err != nil {
			return nil, fmt.Errorf("nested stack %s: %w", in.Path, err)
		}
		return j.load(ctx, prepared, in)
	})
}

// frame describes the unit for state, with the answers that it has had so far.
func (u *unit) frame(secrets *noEcho) *state.Frame {
	f := &state.Frame{Name: u.env.StackName, ID: u.env.StackID, Template: u.expanded, Tags: u.Tags, NotificationARNs: u.Topics,
		Parameters: map[string]string{}, Secrets: secrets.all()}
	for _, p := range u.Scope.Template().Parameters {
		if value, ok := p.Given(u.Parameters); ok && !slices.Contains(u.Unknown, p.Name) {
			f.Parameters[p.Name] = value
		}
	}
	for q, answer := range u.answers.values() {
		if text, known := answer.(string); known {
			f.Lookups = append(f.Lookups, state.Lookup{Question: q, Value: text})
		}
	}
	slices.SortFunc(f.Lookups, func(a, b state.Lookup) int {
		return cmp.Compare(fmt.Sprint(a.Question), fmt.Sprint(b.Question))
	})
	return f
}
