package template

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"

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
	n, p := f.Value, &Parameter{Name: f.Key, Pos: f.Pos, decl: f.Value}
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
var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)

// parseNumber is exact, so that 64-bit bounds compare rightly. It returns nil for other text.
func parseNumber(text string) *big.Rat {
	if !decimal.MatchString(text) {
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

// check reports the first constraint that the given text breaks. No message holds the text.
func (p *Parameter) check(given string, diags *Diagnostics) bool {
	member, list := p.MemberType()
	values, numeric := []string{given}, member == "Number" && !p.FromSSM()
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
	for _, value := range values {
		if numeric && parseNumber(value) == nil {
			diags.Errorf(p.Pos, "Parameter '%s' must be a number.", p.Name)
			return false
		}
		constraint, demand := p.broken(value, numeric, pattern)
		if constraint == "" {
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

// broken returns the name of a constraint that one value breaks, and what it demands.
func (p *Parameter) broken(value string, numeric bool, pattern *javaregexp.Pattern) (constraint, demand string) {
	var number *big.Rat
	if numeric {
		number = parseNumber(value)
	}
	if allowed := p.decl.Get("AllowedValues"); allowed.Is(List) && !slices.ContainsFunc(allowed.Items, func(n *Node) bool {
		return n.Text == value || numeric && parseNumber(n.Text) != nil && parseNumber(n.Text).Cmp(number) == 0
	}) {
		if p.NoEcho {
			return "AllowedValues", "must be one of its AllowedValues"
		}
		return "AllowedValues", "must be one of its AllowedValues: " + string(allowed.CompactJSON())
	}
	if pattern != nil {
		if ok, err := pattern.Match(value); err != nil {
			return "AllowedPattern", "cannot be checked against its AllowedPattern: " + err.Error()
		} else if !ok {
			return "AllowedPattern", "must match pattern " + p.decl.Get("AllowedPattern").Text
		}
	}
	length := big.NewRat(int64(len(utf16.Encode([]rune(value)))), 1) // as Java counts
	for _, b := range []struct {
		key, demand string
		actual      *big.Rat
		beyond      int
	}{
		{"MinLength", "must contain at least %s characters (MinLength)", length, -1},
		{"MaxLength", "must contain at most %s characters (MaxLength)", length, 1},
		{"MinValue", "must be a number not less than %s (MinValue)", number, -1},
		{"MaxValue", "must be a number not greater than %s (MaxValue)", number, 1},
	} {
		text, _ := p.decl.Get(b.key).Scalar()
		if bound := parseNumber(text); bound != nil && b.actual != nil && b.actual.Cmp(bound) == b.beyond {
			return b.key, fmt.Sprintf(b.demand, text)
		}
	}
	return "", ""
}
