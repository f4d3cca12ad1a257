package loader

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/template"
)

// Inputs is what a stack is given by the user or by its parent.
type Inputs struct {
	Path state.Path
	// URL is that of a nested stack's template.
	URL        string
	Parameters map[string]string
	// Unknown names the parameters whose values a resource has yet to supply.
	Unknown []string
	// Kept names the parameters that were not given, and keep their previous values.
	Kept   []string
	Tags   map[string]string
	Topics []string
}

// GivenInputs returns a top-level stack's inputs. The user's parameters and tags outrank the assembly's.
func GivenInputs(stack *synthesis.Stack, parameters, tags map[string]string) Inputs {
	in := Inputs{Parameters: map[string]string{}, Tags: map[string]string{}, Topics: stack.NotificationARNs}
	maps.Copy(in.Parameters, stack.Parameters)
	maps.Copy(in.Parameters, parameters)
	maps.Copy(in.Tags, stack.Tags)
	maps.Copy(in.Tags, tags)
	return in
}

func (in Inputs) key() string {
	text, _ := json.Marshal(in)
	return string(text)
}

// KeepPrevious gives each parameter that was not set its previous value, unless that is its default anyway.
func (in *Inputs) KeepPrevious(root *template.Node, previous *state.Frame, secrets *Secrets) {
	declared, _ := template.DecodeUnexpanded(root)
	for _, p := range declared.Parameters {
		old, had := previous.Parameters[p.Name]
		_, given := in.Parameters[p.Name]
		isDefault := p.Default != nil && *p.Default == old
		if !had || given || isDefault {
			continue
		}
		in.Parameters[p.Name] = old
		in.Kept = append(in.Kept, p.Name)
		if slices.Contains(previous.Secrets, old) {
			secrets.Add(old)
		}
	}
}

// NestedInputs reads the properties of a nested stack's step. Beside the error [Deferred] it
// returns what is known of them.
func NestedInputs(parent *Stack, s *analyzer.Step) (Inputs, error) {
	in := Inputs{Path: s.Address.Child(), Parameters: map[string]string{}, Tags: map[string]string{}}
	maps.Copy(in.Tags, parent.Inputs.Tags)
	known := !template.HasUnknown(s.Properties["Tags"]) && !template.HasUnknown(s.Properties["NotificationARNs"])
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
			given, isMap := value.(map[string]any)
			known = known && isMap
			if err := in.setParameters(given); err != nil {
				return in, fmt.Errorf("%s: %s: %w", s.Pos, s.Address, err)
			}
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
			return in, fmt.Errorf("%s: %s: the property %s of a nested stack is not supported", s.Pos, s.Address, name)
		}
	}
	if s.Properties["TemplateURL"] == nil {
		return in, fmt.Errorf("%s: %s: a nested stack needs a TemplateURL", s.Pos, s.Address)
	}
	if !known {
		return in, Deferred("its template, tags or topics depend on a resource")
	}
	return in, nil
}

func (in *Inputs) setParameters(given map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if text, ok := template.Text(given[name]); ok {
			in.Parameters[name] = text
		} else if _, unknown := given[name].(template.Unknown); unknown {
			in.Unknown = append(in.Unknown, name)
		} else {
			return fmt.Errorf("the value of parameter %s must be a string; join a list with Fn::Join", name)
		}
	}
	return nil
}
