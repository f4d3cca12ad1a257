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
	// AllowMissing makes a parameter with no value an unknown instead of a fault.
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
		t: t, env: env, values: env.pseudo(), conditions: map[string]truth{},
		secrets: secrets{notify: in.OnSecret, known: map[string]bool{}},
	}
	diags := s.bindParameters(in)
	e := &evaluator{s: s, src: Offline, section: "Conditions", static: "the Conditions block of the template"}
	for _, f := range t.Conditions {
		e.condition(f.Key, f.Pos)
	}
	e.section, e.static, e.account = "Rules", "the Rules block of the template", in.Account
	for _, rule := range t.Rules {
		e.rule(rule)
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
			s.bindParameter(p, given, in, &diags)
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
	if !p.check(value, diags) || p.FromSSM() && in.SSM == nil {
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
