package template

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/unfold/unfold/internal/lazyregexp"
	"github.com/unfold/unfold/internal/redact"
	"github.com/unfold/unfold/internal/suggest"
	"github.com/unfold/unfold/template/internal/javaregexp"
)

const ssmValuePrefix = "AWS::SSM::Parameter::Value<"

var scalarParameterTypes = []string{
	"String", "Number", "AWS::EC2::AvailabilityZone::Name", "AWS::EC2::Image::Id", "AWS::EC2::Instance::Id",
	"AWS::EC2::KeyPair::KeyName", "AWS::EC2::SecurityGroup::GroupName", "AWS::EC2::SecurityGroup::Id", "AWS::EC2::Subnet::Id",
	"AWS::EC2::Volume::Id", "AWS::EC2::VPC::Id", "AWS::Route53::HostedZone::Id", "AWS::SSM::Parameter::Name",
}

// FromSSM reports whether the given value is the name of an SSM parameter that holds the real one.
func (p *Parameter) FromSSM() bool { return strings.HasPrefix(p.Type, ssmValuePrefix) }

// IsList reports whether Ref gives a list.
func (p *Parameter) IsList() bool { _, list := p.MemberType(); return list }

// Given returns the parameter's entry in values, or else its default.
func (p *Parameter) Given(values map[string]string) (string, bool) {
	if value, ok := values[p.Name]; ok || p.Default == nil {
		return value, ok
	}
	return *p.Default, true
}

// MemberType returns the type of the value or, for a list, of each member, without any SSM wrapper.
func (p *Parameter) MemberType() (name string, list bool) {
	unwrap := func(s, prefix string) (string, bool) {
		if strings.HasPrefix(s, prefix) && strings.HasSuffix(s, ">") {
			return s[len(prefix) : len(s)-1], true
		}
		return s, false
	}
	name, _ = unwrap(p.Type, ssmValuePrefix)
	if name == "CommaDelimitedList" {
		return "String", true
	}
	return unwrap(name, "List<")
}

// SSMNames returns, sorted, the SSM parameters that [Bind] will ask for with
// these values, so that they can be fetched together.
func (t *Template) SSMNames(values map[string]string) []string {
	var names []string
	for _, p := range t.Parameters {
		if name, ok := p.Given(values); ok && p.FromSSM() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (d *decoder) parameter(f Field) {
	d.name(f, "Parameter")
	n := f.Value
	p := &Parameter{Name: f.Key, Pos: f.Pos, decl: f.Value}
	d.t.parameters[p.Name] = p
	d.t.Parameters = append(d.t.Parameters, p)
	if !d.member(f, "Parameters") {
		return
	}
	d.keys(n, "Invalid template parameter property '%s'", "Type", "Default", "Description", "NoEcho", "AllowedValues",
		"AllowedPattern", "ConstraintDescription", "MinLength", "MaxLength", "MinValue", "MaxValue")
	d.parameterType(p)
	if text, ok := d.text(n.Get("Default"), "Default"); ok {
		p.Default = &text
	}
	noEcho, _ := d.text(n.Get("NoEcho"), "NoEcho")
	p.NoEcho = strings.EqualFold(noEcho, "true")
	d.text(n.Get("AllowedPattern"), "AllowedPattern")
	for _, key := range []string{"MinLength", "MaxLength", "MinValue", "MaxValue"} {
		bound := n.Get(key)
		if bound != nil && parseNumber(bound.Text) == nil {
			d.diags.Errorf(bound.Pos, formatError+"%s of parameter %s must be a number.", key, p.Name)
		} else if member, _ := p.MemberType(); bound != nil && member != "Number" && strings.HasSuffix(key, "Value") {
			d.diags.Warnf(bound.Pos, "%s has no effect on parameter %s, which is not a Number", key, p.Name)
		}
	}
	literals := []*Node{n.Get("Default")}
	if allowed := n.Get("AllowedValues"); allowed.Is(List) {
		for _, item := range allowed.Items {
			d.text(item, "AllowedValues")
		}
		literals = append(literals, allowed.Items...)
	} else if allowed != nil {
		d.diags.Errorf(allowed.Pos, formatError+"AllowedValues of parameter %s must be a list.", p.Name)
	}
	for _, literal := range literals {
		if literal.Is(Bool) && !strings.EqualFold(literal.Spelling(), literal.Text) && !p.NoEcho {
			d.diags.Warnf(literal.Pos, "YAML reads the unquoted %s as the boolean %s; quote it to keep the word", literal.Spelling(), literal.Text)
		}
	}
}

func (d *decoder) parameterType(p *Parameter) {
	n := p.decl.Get("Type")
	if n == nil {
		d.diags.Errorf(p.Pos, formatError+"[/Parameters/%s] Every Parameters object must contain a Type member.", p.Name)
	}
	var ok bool
	if p.Type, ok = d.text(n, "Type"); !ok {
		return
	}
	member, _ := p.MemberType()
	if slices.Contains(scalarParameterTypes, member) {
		return
	}
	hint := suggest.Hint(member, slices.Values(append([]string{"CommaDelimitedList"}, scalarParameterTypes...)))
	if strings.HasPrefix(member, "AWS::") && !strings.ContainsAny(member, "<>") { // AWS may have added it
		d.diags.Warnf(n.Pos, "the parameter type %s is not known, and is read as a string%s", member, hint)
	} else {
		d.diags.Errorf(n.Pos, formatError+"Unrecognized parameter type: %s%s", p.Type, hint)
	}
}

// The exponent is short so that a number cannot fill memory.
var decimal = lazyregexp.New(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)

// parseNumber is exact, so that 64-bit bounds compare rightly. It returns nil for other text.
func parseNumber(text string) *big.Rat {
	if !decimal().MatchString(text) {
		return nil
	}
	number, _ := new(big.Rat).SetString(text)
	return number
}

func splitList(text string) []string {
	members := strings.Split(text, ",")
	for i, member := range members {
		members[i] = strings.TrimSpace(member)
	}
	return members
}

// Check returns an error if a value breaks one of the parameter's constraints.
func (p *Parameter) Check(value string) error {
	var diags Diagnostics
	p.check(value, &diags)
	return diags.Err()
}

// check reports the first constraint that the given text breaks. No message holds the text.
func (p *Parameter) check(given string, diags *Diagnostics) bool {
	if redact.IsSealed(given) { // The run cannot see the value, which was checked when it was deployed.
		return true
	}
	member, list := p.MemberType()
	values := []string{given}
	numeric := member == "Number" && !p.FromSSM()
	if list && !p.FromSSM() { // for SSM, constraints bind the name
		values = splitList(given)
	}
	var pattern *javaregexp.Pattern
	if n := p.decl.Get("AllowedPattern"); isScalar(n) {
		var err error
		if pattern, err = javaregexp.Compile(n.Text); err != nil {
			diags.Warnf(n.Pos, "the AllowedPattern of parameter %s is not checked: %v", p.Name, err)
		}
	}
	if numeric && slices.ContainsFunc(values, func(value string) bool { return parseNumber(value) == nil }) {
		diags.Errorf(p.Pos, "Parameter '%s' must be a number.", p.Name)
		return false
	}
	for _, constraint := range constraints {
		demandOf := func(value string) string { return p.demand(constraint, value, numeric, pattern) }
		demand := ""
		for i := 0; i < len(values) && demand == ""; i++ {
			demand = demandOf(values[i])
		}
		if demand == "" {
			continue
		}
		// CloudFormation also takes a list whose whole text meets the constraint.
		boundsText := constraint != "MinValue" && constraint != "MaxValue"
		if len(values) > 1 && boundsText && (demandOf(given) == "" || demandOf(strings.Join(values, ",")) == "") {
			continue
		}
		if description, _ := p.decl.Get("ConstraintDescription").Scalar(); description != "" {
			demand = fmt.Sprintf("%s (%s)", strings.TrimSpace(description), constraint)
		}
		diags.Errorf(p.Pos, "Malformed input-Parameter %s %s", p.Name, demand)
		return false
	}
	return true
}

var constraints = []string{"AllowedValues", "AllowedPattern", "MinLength", "MaxLength", "MinValue", "MaxValue"}

// demand returns what a constraint demands, if the value breaks it. Otherwise it returns "".
func (p *Parameter) demand(constraint, value string, numeric bool, pattern *javaregexp.Pattern) string {
	declared := p.decl.Get(constraint)
	if declared == nil {
		return ""
	}
	var number *big.Rat
	if numeric {
		number = parseNumber(value)
	}
	length := func() *big.Rat { return big.NewRat(int64(len(utf16.Encode([]rune(value)))), 1) } // as Java counts
	beyond := func(actual *big.Rat, side int, demand string) string {
		if bound := parseNumber(declared.Text); bound != nil && actual != nil && actual.Cmp(bound) == side {
			return fmt.Sprintf(demand, declared.Text)
		}
		return ""
	}
	switch constraint {
	case "AllowedValues":
		allows := func(n *Node) bool {
			allowed := parseNumber(n.Text)
			return n.Text == value || (number != nil && allowed != nil && allowed.Cmp(number) == 0)
		}
		if !declared.Is(List) || slices.ContainsFunc(declared.Items, allows) {
			return ""
		}
		if p.NoEcho {
			return "must be one of its AllowedValues"
		}
		return "must be one of its AllowedValues: " + string(declared.CompactJSON())
	case "AllowedPattern":
		if pattern == nil {
			return ""
		}
		matches, err := pattern.Match(value)
		if err != nil {
			return "cannot be checked against its AllowedPattern: " + err.Error()
		}
		if !matches {
			return "must match pattern " + declared.Text
		}
		return ""
	case "MinLength":
		return beyond(length(), -1, "must contain at least %s characters (MinLength)")
	case "MaxLength":
		return beyond(length(), 1, "must contain at most %s characters (MaxLength)")
	case "MinValue":
		return beyond(number, -1, "must be a number not less than %s (MinValue)")
	}
	return beyond(number, 1, "must be a number not greater than %s (MaxValue)")
}
