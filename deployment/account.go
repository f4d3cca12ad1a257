package deployment

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/tree"
	"github.com/unfold/unfold/template"
)

// accountCheck is the part of a stack's validation that reads the account: that
// the values of its AWS-specific parameters exist, and the Rules that ask about them.
type accountCheck struct {
	*job
	ctx context.Context
	// given holds the parameters' values, by type.
	given map[string][]string
	found memo[string, inventory]
}

// postpone notes a rule's question while a unit is loaded. Only a stack with changes pays for the answer.
func (u *unit) postpone(q template.AccountQuery) ([]string, error) {
	u.postponed = append(u.postponed, q)
	return nil, template.ErrUnanswered
}

func (j *job) checkAccount(ctx context.Context, u *unit) error {
	c := &accountCheck{job: j, ctx: ctx, given: map[string][]string{}}
	parameters := u.Scope.Template().Parameters
	questions := slices.Clone(u.postponed)
	for _, p := range parameters {
		if typeName, values := awsValues(u, p); len(values) > 0 {
			c.given[typeName] = append(c.given[typeName], values...)
			questions = append(questions, template.AccountQuery{Type: typeName, IDs: values})
		}
	}
	if err := firstOf(each(questions, func(q template.AccountQuery) error {
		if _, err := c.read(q); unsettled(err) {
			return err
		}
		return nil // the others are met again below, where they have a position
	})); err != nil {
		return err
	}

	var faults template.Diagnostics
	for _, p := range parameters {
		typeName, values := awsValues(u, p)
		for _, value := range values {
			if found, err := c.read(template.AccountQuery{Type: typeName, IDs: values}); err == nil && found[value] == nil {
				faults.Errorf(p.Pos, "Parameter validation failed: parameter value %s for parameter name %s does not exist", j.site.opts.Secrets.Text(value), p.Name)
			}
		}
	}
	if len(faults) == 0 && len(u.postponed) > 0 {
		_, faults = template.Bind(u.Scope.Template(), u.env, template.Inputs{Values: u.Parameters, Unknown: u.Unknown, SSM: j.ssmReader(ctx, u), Account: c.answer})
	}
	return faults.Sorted().Err()
}

// awsValues returns the known values of an AWS-specific parameter.
func awsValues(u *unit, p *template.Parameter) (typeName string, values []string) {
	if typeName, _ = p.MemberType(); strings.HasPrefix(typeName, "AWS::") {
		if value, _ := u.Scope.Parameter(p.Name); !template.HasUnknown(value) {
			tree.EachString(value, func(text string) { values = append(values, text) })
		}
	}
	return typeName, values
}

// read makes the call that answers a question, once. One call serves all the parameters of a type.
func (c *accountCheck) read(q template.AccountQuery) (inventory, error) {
	all, defaults := q.IDs == nil && q.Attribute == "", q.Type == vpcType && strings.HasPrefix(q.Attribute, "Default")
	if q.Attribute != "" && !hasAttribute(q.Type, q.Attribute) {
		return nil, missing("%s has no attribute %s", q.Type, q.Attribute)
	}
	key := fmt.Sprint(q.Type, all)
	if defaults {
		key += q.Attribute
	}
	return c.found.get(key, func() (found inventory, err error) {
		ids := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(c.given[q.Type]))), func(id string) bool { return id == "" })
		switch {
		case all:
			found, err = describeAll(c.ctx, c.site.env.AWS, q.Type, nil)
		case len(ids) == 0:
		case defaults:
			found, err = vpcDefaults(c.ctx, c.site.env.AWS, q.Attribute, ids)
		default:
			found, err = describeAll(c.ctx, c.site.env.AWS, q.Type, ids)
		}
		if err != nil && !unsettled(err) && !errors.As(err, new(missingError)) {
			c.warn(fmt.Sprintf("the values of type %s, and the rules that read them, are not checked: %s", q.Type, awsx.Explain(err)))
			err = template.ErrUnanswered
		}
		return found, err
	})
}

// answer serves the functions of Rules.
func (c *accountCheck) answer(q template.AccountQuery) (answers []string, err error) {
	found, err := c.read(q)
	if err != nil || q.Attribute == "" {
		return slices.Sorted(maps.Keys(found)), err
	}
	if q.IDs == nil { // Fn::ValueOfAll ranges over the stack's parameters of the type
		q.IDs = c.given[q.Type]
	}
	for _, id := range q.IDs {
		answers = append(answers, found[id][q.Attribute])
	}
	return answers, nil
}
