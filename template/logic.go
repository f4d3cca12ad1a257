package template

import (
	"errors"
	"slices"
	"strings"
)

// truth is three-valued, since a condition may depend on an unknown.
type truth uint8

const (
	undecided truth = iota
	isTrue
	isFalse
	pending // a condition that is being evaluated
)

func truthOf(b bool) truth {
	if b {
		return isTrue
	}
	return isFalse
}

func (t truth) not() truth {
	if t == undecided {
		return t
	}
	return truthOf(t == isFalse)
}

func (t truth) and(u truth) truth {
	switch {
	case t == isFalse || u == isFalse:
		return isFalse
	case t == isTrue && u == isTrue:
		return isTrue
	}
	return undecided
}

func (t truth) or(u truth) truth { return t.not().and(u.not()).not() }

func (t truth) reach() Reach {
	switch t {
	case isTrue:
		return Live
	case isFalse:
		return Dead
	}
	return Uncertain
}

func (t truth) value(function string) any {
	if t == undecided {
		return UnknownRef(function)
	}
	return t == isTrue
}

// condition decides a condition on first use. Bind uses them all, so afterwards
// the scope is only read.
func (e *evaluator) condition(name string, pos Pos) truth {
	t, seen := e.s.conditions[name]
	if t == pending {
		cycle := append(slices.Clone(e.deciding[slices.Index(e.deciding, name):]), name)
		e.diags.Errorf(pos, formatError+"Circular dependency between conditions: %s", strings.Join(cycle, " -> "))
		return undecided
	}
	n := e.s.t.conditions[name]
	if seen || n == nil { // Decode has reported a missing one
		return t
	}
	outer := e.reach
	e.s.conditions[name] = pending
	e.deciding = append(e.deciding, name)
	e.reach = Live
	t = e.truth(n)
	e.s.conditions[name] = t
	e.deciding = e.deciding[:len(e.deciding)-1]
	e.reach = outer
	return t
}

func (e *evaluator) truth(n *Node) truth {
	if name := conditionOperand(n); name != nil {
		return e.condition(name.Text, name.Pos)
	}
	v := e.eval(n)
	if text, _ := Text(v); text == "true" || text == "false" {
		return truthOf(text == "true")
	}
	if _, ok := v.(Unknown); !ok {
		e.fail(n.Pos, formatError+"Conditions can only be boolean operations on parameters and other conditions")
	}
	return undecided
}

// choose is Fn::If. The branch not taken is entered only to inspect it.
func (e *evaluator) choose(name, then, otherwise *Node) any {
	t := e.condition(name.Text, name.Pos)
	branch := func(n *Node, t truth) any {
		if t == isFalse && !e.inspect {
			return nil
		}
		return within(e, t.reach(), func() any {
			if name := conditionOperand(n); name != nil && len(e.deciding) > 0 {
				return e.truth(n).value(name.Text)
			}
			return e.eval(n)
		})
	}
	a := branch(then, t)
	b := branch(otherwise, t.not())
	switch t {
	case isTrue:
		return a
	case isFalse:
		return b
	}
	return unknownCall("If", name.Text, a, b)
}

// logic evaluates the functions that give true or false.
func (e *evaluator) logic(name string, arg *Node) truth {
	switch name {
	case "Fn::Not":
		return e.truth(arg.Items[0]).not()
	case "Fn::And", "Fn::Or":
		combine := truth.and
		decisive := isFalse
		if name == "Fn::Or" {
			combine = truth.or
			decisive = isTrue
		}
		t := decisive.not()
		for _, item := range arg.Items {
			reach := Live
			if t != decisive.not() { // the result may not need this operand
				reach = Uncertain
			}
			t = combine(t, within(e, reach, func() truth { return e.truth(item) }))
		}
		return t
	}
	a := e.eval(arg.Items[0])
	b := e.eval(arg.Items[1])
	switch name {
	case "Fn::Contains":
		return contains(a, b)
	case "Fn::EachMemberEquals":
		return each(a, func(member any) truth { return equal(member, b) })
	case "Fn::EachMemberIn":
		return each(a, func(member any) truth { return contains(b, member) })
	}
	if e.section == "Conditions" {
		e.checkOperand(arg.Items[0], a)
		e.checkOperand(arg.Items[1], b)
	}
	return equal(a, b)
}

// checkOperand refuses a list or a map as an operand of Fn::Equals, even one whose members are unknown.
func (e *evaluator) checkOperand(n *Node, value any) {
	_, isList := value.([]any)
	_, isMap := value.(map[string]any)
	switch function, arg := n.Call(); function {
	case "Ref":
		p := e.s.t.parameters[arg.Text]
		isList = isList || (p != nil && p.IsList())
	case "Fn::Split":
		isList = true
	}
	switch {
	case isList:
		e.fail(n.Pos, equalsUsage+` This one is a list; compare !Join [",", list] instead`)
	case isMap:
		e.fail(n.Pos, equalsUsage+" This one is a map")
	}
}

// equal compares scalars as text, so true equals "true" and 1.0 does not equal 1.
func equal(a, b any) truth {
	if HasUnknown(a) || HasUnknown(b) {
		return undecided
	}
	x, xIsList := a.([]any)
	y, yIsList := b.([]any)
	if xIsList && yIsList {
		return truthOf(slices.EqualFunc(x, y, func(a, b any) bool { return equal(a, b) == isTrue }))
	}
	return truthOf(xIsList == yIsList && describe(a) == describe(b))
}

// each takes a single value as a list of one.
func each(list any, holds func(member any) truth) truth {
	members, ok := list.([]any)
	if !ok {
		return holds(list)
	}
	t := isTrue
	for _, member := range members {
		t = t.and(holds(member))
	}
	return t
}

func contains(list, v any) truth {
	return each(list, func(member any) truth { return equal(member, v).not() }).not()
}

func (e *evaluator) rule(rule *Rule, in Inputs) {
	applies := isTrue
	if rule.Condition != nil {
		applies = e.truth(rule.Condition)
	}
	if applies != isTrue {
		return
	}
	for _, a := range rule.Assertions {
		if e.truth(a.Assert) == isFalse {
			message := strings.TrimSuffix("Parameter validation failed: rule "+rule.Name+" does not hold: "+a.Description, ": ")
			parameters := e.s.t.parametersIn(rule.Condition, a.Assert)
			e.diags = append(e.diags, e.s.blameInputs(Diagnostic{Error, a.Assert.Pos, message}, parameters, in))
		}
	}
}

// askAccount evaluates Fn::RefAll, Fn::ValueOf and Fn::ValueOfAll.
func (e *evaluator) askAccount(name string, arg *Node, pos Pos) any {
	q := AccountQuery{Type: arg.Text}
	single := false
	if name != "Fn::RefAll" {
		q = AccountQuery{Type: arg.Items[0].Text, Attribute: arg.Items[1].Text}
	}
	if name == "Fn::ValueOf" {
		p := e.s.t.parameters[q.Type]
		v := e.ref(q.Type, arg.Items[0].Pos)
		if p == nil || HasUnknown(v) {
			return UnknownRef(name)
		}
		q.Type, _ = p.MemberType()
		single = !p.IsList()
		each(v, func(member any) truth { q.IDs = append(q.IDs, describe(member)); return isTrue })
	}
	if e.account == nil {
		e.diags.Warnf(pos, "this assertion is not checked: %s reads the account", name)
		return UnknownRef(name)
	}
	answers, err := e.account(q)
	if errors.Is(err, ErrUnanswered) {
		return UnknownRef(name)
	} else if err != nil {
		return e.fail(pos, "%s: %s", name, e.s.secrets.mask(err.Error()))
	}
	if single && len(answers) == 1 {
		return answers[0]
	}
	return anyList(answers)
}
