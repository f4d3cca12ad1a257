package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

func (p *program) validate(c *cli.Context) error {
	var faults template.Diagnostics
	collect := func(err error) error {
		if found, ok := errors.AsType[template.Diagnostics](err); ok {
			faults = append(faults, found...)
		} else if failed, ok := errors.AsType[*expand.Error](err); ok {
			faults.Errorf(failed.Pos, "%s", failed.Reason())
		} else {
			return err
		}
		return nil
	}
	var stacks []deployment.Stack
	assembly, err := p.assembly(c, false)
	if err == nil {
		stacks, err = p.choose(c, assembly, c.Bool("all") || c.NArg() == 0, c.Bool("exclusively"))
	}
	if err := collect(err); err != nil {
		return err
	}
	for _, stack := range stacks {
		l, err := p.loadLocal(c, stack, true)
		if err := collect(p.validateTree(c, l, err, &faults, 0)); err != nil {
			return err
		}
	}

	faults = p.masked(faults.Sorted())
	p.result("diagnostics", faults, func() {
		for _, fault := range faults {
			p.out.Printf("%s\n", fault)
		}
		if errs, _ := errors.AsType[template.Diagnostics](faults.Err()); len(errs) > 0 {
			p.log.Printf("faults: %d\n", len(errs))
		} else {
			p.log.Printf("no faults\n")
		}
	})
	if faults.HasErrors() {
		return reported{faults.Err()}
	}
	return nil
}

// validateTree checks a template, and those nested in it that are at hand.
func (p *program) validateTree(c *cli.Context, l *local, loading error, faults *template.Diagnostics, depth int) error {
	if loading != nil && (l == nil || l.skipped == nil) {
		return loading
	}
	if l.skipped != nil {
		for _, skipped := range l.skipped.Skipped {
			faults.Warnf(skipped.Pos, "%s was skipped, and what it would make is unchecked: %s", skipped.Macro, skipped.Reason)
		}
	}
	stack, found := l.check()
	*faults = slices.Concat(*faults, l.prepared.Warnings, found)
	if stack == nil || depth == deployment.MaxNesting {
		return nil
	}
	for _, res := range stack.Scope.Resources() {
		if res.Type != analyzer.NestedStack {
			continue
		}
		props, _ := stack.Scope.Properties(res, template.Offline)
		nested, err := l.prepared.Nested(c.Context, fmt.Sprint(props["TemplateURL"]), nil)
		if err != nil && !is[template.Diagnostics](err) {
			faults.Warnf(res.Pos, "the template of %s was skipped, since it is not a local file", res.ID)
			continue
		} else if err != nil {
			return err
		}
		in := template.Inputs{Values: map[string]string{}, AllowMissing: true, OnSecret: p.secrets.Add}
		given, _ := props["Parameters"].(map[string]any)
		for name, value := range given {
			if text, known := template.Text(value); known {
				in.Values[name] = text
			} else {
				in.Unknown = append(in.Unknown, name)
			}
		}
		child, err := p.expandLocal(c, nested, template.NewEnv(l.env.Account, l.env.Region, ""), in)
		if err := p.validateTree(c, child, err, faults, depth+1); err != nil {
			return err
		}
	}
	return nil
}
