package template

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/unfold/unfold/internal/suggest"
)

// Inputs are what [Bind] needs from outside the template.
type Inputs struct {
	// Values are the parameters that were given. Each must be declared.
	Values map[string]string
	// Unknown names parameters that will be given, but whose values are not known yet.
	Unknown []string
	// Kept names those of Values that were not given for this deploy, but carried over from
	// the previous one. A fault that such a value may cause says so.
	Kept []string
	// AllowMissing says that a deploy may give more values. A parameter with no value is then an
	// unknown, and a constraint or a rule that only defaults break is a warning.
	AllowMissing bool
	// SSM returns the value of an SSM parameter; see [Template.SSMNames]. If it is
	// nil, SSM-backed parameters are unknown.
	SSM func(name string) (string, error)
	// Account answers the functions of Rules that read the account. If it is nil,
	// an assertion that uses one is skipped with a warning.
	Account func(AccountQuery) ([]string, error)
	// OnSecret is called once with each NoEcho value, and with each string that a
	// function makes from a secret and that no longer holds it verbatim. It may be
	// called from any goroutine that uses the scope, but not from two at once.
	OnSecret func(string)
}

// ErrUnanswered is how [Inputs.Account] has an assertion skipped, with no warning.
var ErrUnanswered = errors.New("the account was not read")

// AccountQuery is a question from Fn::RefAll, Fn::ValueOf or Fn::ValueOfAll.
type AccountQuery struct {
	// Type is an AWS-specific parameter type, such as AWS::EC2::Subnet::Id.
	Type string
	// IDs are the things asked about; nil means all of that type: the account's
	// for Fn::RefAll, and those that the parameters name for Fn::ValueOfAll.
	IDs []string
	// Attribute is what to return for each, such as VpcId or Tags.Name; empty means its ID.
	Attribute string
}

// Bind gives a template its parameter values, checks their constraints and the
// Rules, and decides the Conditions. It always returns a scope, in which
// whatever had a fault is unknown.
func Bind(t *Template, env Env, in Inputs) (*Scope, Diagnostics) {
	s := &Scope{
		t: t, env: env, kept: in.Kept, values: env.pseudo(), conditions: map[string]truth{},
		secrets: secrets{notify: in.OnSecret, known: map[string]bool{}},
	}
	diags := s.bindParameters(in)
	e := &evaluator{s: s, src: Offline, section: "Conditions", static: "the Conditions block of the template"}
	for _, f := range t.Conditions {
		e.condition(f.Key, f.Pos)
	}
	e.section = "Rules"
	e.static = "the Rules block of the template"
	e.account = in.Account
	for _, rule := range t.Rules {
		e.rule(rule, in)
	}
	for _, r := range t.Resources {
		if s.Reach(r.Condition) != Dead {
			s.live = append(s.live, r)
		}
	}
	return s, append(diags, e.diags...).Sorted()
}

func (s *Scope) bindParameters(in Inputs) Diagnostics {
	var diags Diagnostics
	var missing []string
	for _, p := range s.t.Parameters {
		s.values[p.Name] = UnknownRef(p.Name)
		given, ok := p.Given(in.Values)
		switch {
		case slices.Contains(in.Unknown, p.Name):
		case ok:
			var faults Diagnostics
			s.bindParameter(p, given, in, &faults)
			for _, fault := range faults {
				diags = append(diags, s.blameInputs(fault, []string{p.Name}, in))
			}
		case !in.AllowMissing:
			missing = append(missing, p.Name)
		}
	}
	if len(missing) > 0 {
		diags.Errorf(s.t.parameters[missing[0]].Pos, "Parameters: [%s] must have values", strings.Join(missing, ", "))
	}
	for _, name := range slices.AppendSeq(slices.Clone(in.Unknown), maps.Keys(in.Values)) {
		if s.t.parameters[name] == nil && s.t.Root.Is(Map) {
			at := s.t.Root.Pos
			if section := s.t.Root.Get("Parameters"); section != nil {
				at = section.Pos
			}
			diags.Errorf(at, "Parameters: [%s] do not exist in the template%s", name, suggest.Hint(name, maps.Keys(s.t.parameters)))
		}
	}
	return diags
}

func (s *Scope) bindParameter(p *Parameter, value string, in Inputs, diags *Diagnostics) {
	hide := func() {
		if p.NoEcho {
			s.AddSecret(value)
		}
		if p.NoEcho && p.IsList() {
			for _, member := range splitList(value) {
				s.AddSecret(member)
			}
		}
	}
	hide()
	if !p.check(value, diags) || (p.FromSSM() && in.SSM == nil) {
		return
	}
	if p.FromSSM() {
		name := value
		var err error
		if value, err = in.SSM(name); err != nil {
			diags.Errorf(p.Pos, "Unable to fetch parameters [%s] from parameter store for parameter %s: %s",
				s.secrets.mask(name), p.Name, s.secrets.mask(err.Error()))
			return
		}
		hide()
	}
	if s.values[p.Name] = value; p.IsList() {
		s.values[p.Name] = anyList(splitList(value))
	}
}

// blameInputs adds to an error where the values of the parameters that cause it came from, and
// makes it a warning if they are all defaults that a deploy may yet override.
func (s *Scope) blameInputs(fault Diagnostic, parameters []string, in Inputs) Diagnostic {
	if fault.Severity == Warning {
		return fault
	}
	anyGiven := slices.ContainsFunc(parameters, func(name string) bool {
		_, given := in.Values[name]
		return given
	})
	if in.AllowMissing && len(parameters) > 0 && !anyGiven {
		fault.Severity = Warning
		fault.Message += "; a deploy must override the default of " + strings.Join(parameters, " or ")
	}
	fault.Message += s.keptNote(parameters)
	return fault
}

// KeptNote returns what to add to a message about the value of n if n reads a parameter of
// [Inputs.Kept]. Otherwise it returns "".
func (s *Scope) KeptNote(n *Node) string {
	if len(s.kept) == 0 {
		return ""
	}
	return s.keptNote(s.t.parametersIn(n))
}

func (s *Scope) keptNote(parameters []string) string {
	kept := slices.DeleteFunc(slices.Clone(parameters), func(name string) bool { return !slices.Contains(s.kept, name) })
	if len(kept) == 0 {
		return ""
	}
	return " (the previous value of " + strings.Join(kept, " and of ") + " was kept, since none was given)"
}

// parametersIn returns, sorted, the parameters that the nodes read.
func (t *Template) parametersIn(nodes ...*Node) []string {
	var names []string
	NewList(nodes...).Walk(func(n *Node) bool {
		function, arg := n.Call()
		if function != "" && len(arg.Items) > 0 {
			arg = arg.Items[0]
		}
		switch function {
		case "Ref", "Fn::ValueOf":
			names = append(names, arg.Text)
		case "Fn::Sub":
			for _, part := range ParseSub(arg.Text) {
				if part.Variable {
					names = append(names, part.Text)
				}
			}
		}
		return true
	})
	names = slices.DeleteFunc(names, func(name string) bool { return t.parameters[name] == nil })
	slices.Sort(names)
	return slices.Compact(names)
}
