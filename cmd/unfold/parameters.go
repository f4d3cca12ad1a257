package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/lazyregexp"
	"github.com/unfold/unfold/internal/projectfile"
	"github.com/unfold/unfold/internal/suggest"
	"github.com/unfold/unfold/internal/textfile"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/template"
)

// pairs reads repeated KEY=VALUE flags.
func pairs(c *cli.Context, flag string) (map[string]string, error) {
	values := map[string]string{}
	for i, pair := range c.StringSlice(flag) {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" || (flag == "parameters" && strings.ContainsAny(key, " \t\n")) {
			return nil, usagef("--%s must be KEY=VALUE, and number %d of them is not", flag, i+1)
		}
		values[key] = value
	}
	return values, nil
}

var anotherPair = lazyregexp.New(`\s[A-Za-z][\w:./@+-]*=`)

// pairsOfOne is pairs, with a warning for each value that looks like the rest of a line of pairs.
func (p *program) pairsOfOne(c *cli.Context, flag string) (map[string]string, error) {
	values, err := pairs(c, flag)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if anotherPair().MatchString(textfile.WithOrdinarySpaces(values[key])) {
			p.events.Warnf("", "--%s: all that follows %s= is one value, though it looks like several KEY=VALUE; to give several, repeat --%[1]s for each", flag, key)
		}
	}
	return values, err
}

// givenValues is the parameters and tags of a run, from all their sources.
type givenValues struct {
	parameters, tags map[string]string
	// optional names the parameters that came in the SAM CLI's way, which passes over any that a template does not declare.
	optional map[string]bool
}

func (v *givenValues) add(parameters map[string]string, optional bool) {
	for key, value := range parameters {
		v.parameters[key] = value
		v.optional[key] = optional
	}
}

// readValues reads the project's settings, then the files, and then the flags. Each outranks those before it.
func (p *program) readValues(c *cli.Context) (*givenValues, error) {
	v := &givenValues{parameters: map[string]string{}, tags: map[string]string{}, optional: map[string]bool{}}
	own := flagsByName(c.Command)
	if own["parameters"] != nil {
		v.add(p.settings.Parameters, true)
	}
	maps.Copy(v.tags, p.settings.Tags)
	for _, path := range c.StringSlice("parameters-file") {
		file, err := template.ReadParameterFile(path)
		if err != nil {
			return nil, err
		}
		for _, warning := range file.Warnings {
			p.events.Warnf("", "%s: %s", warning.Pos, warning.Message)
		}
		for _, name := range file.Previous {
			if c.Bool("no-previous-parameters") {
				return nil, usagef("%s keeps the previous value of %s, which --no-previous-parameters forbids", path, name)
			}
			delete(v.parameters, name)
		}
		v.add(file.Values, false)
		maps.Copy(v.tags, file.Tags)
	}
	for _, line := range c.StringSlice("parameter-overrides") {
		overrides, err := projectfile.Overrides(line, ".")
		if err != nil {
			return nil, usagef("--parameter-overrides: %w", err)
		}
		v.add(overrides, true)
	}
	parameters, err := p.pairsOfOne(c, "parameters")
	if err != nil {
		return nil, err
	}
	v.add(parameters, false)
	tags, err := p.pairsOfOne(c, "tags")
	maps.Copy(v.tags, tags)
	return v, err
}

// assign hands out parameters and tags. A value without a stack's name goes to every stack that declares the parameter.
func (p *program) assign(c *cli.Context, stacks []deployment.Stack) error {
	v, err := p.readValues(c)
	if err != nil {
		return err
	}
	used := map[string]bool{}
	var declaredNames []string
	for _, stack := range stacks {
		maps.Copy(stack.Tags, v.tags)
		stack.Packaging.Parameters = func(ctx context.Context) (map[string]string, error) { return p.valuesInForce(ctx, c, stack) }
		declared, err := v.declaredBy(stack, len(stacks))
		if err != nil {
			return err
		}
		declaredNames = append(declaredNames, declared...)
		for key, value := range v.parameters {
			// A lone stack takes them all, so that validation can suggest the name that was meant.
			takesAll := len(stacks) == 1 && !v.optional[key]
			if !strings.Contains(key, ":") && (takesAll || slices.Contains(declared, key)) {
				stack.Parameters[key] = value
				used[key] = true
			}
		}
		for key, value := range v.parameters {
			if at := strings.LastIndex(key, ":"); at >= 0 && (key[:at] == stack.ID || key[:at] == stack.Name) {
				stack.Parameters[key[at+1:]] = value
				used[key] = true
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(v.parameters)) {
		switch {
		case used[key]:
		case v.optional[key]:
			p.events.Warnf("", "the template declares no parameter %s, so its override is not used%s", key, suggest.Hint(key, slices.Values(declaredNames)))
		default:
			return usagef("the parameter %s matches none of the selected stacks", key)
		}
	}
	return nil
}

// declaredBy returns the names of a stack's parameters. It spares the read of the template where no value depends on them.
func (v *givenValues) declaredBy(stack deployment.Stack, stackCount int) (names []string, err error) {
	anyOptional := slices.Contains(slices.Collect(maps.Values(v.optional)), true)
	if len(v.parameters) == 0 || (stackCount == 1 && !anyOptional) {
		return nil, nil
	}
	root, err := template.Load(stack.TemplateFile)
	for _, parameter := range root.Get("Parameters").Members() {
		names = append(names, parameter.Key)
	}
	return names, err
}

// valuesInForce returns the parameters that a deploy of the stack would have: those given, over those that it keeps.
func (p *program) valuesInForce(ctx context.Context, c *cli.Context, stack deployment.Stack) (map[string]string, error) {
	values := map[string]string{}
	deploys := stack.Packaging.Builds == synthesis.BuildForLambda || stack.Packaging.Builds == synthesis.ShipSources
	if deploys && !c.Bool("no-previous-parameters") {
		previous, err := p.previousParameters(ctx, c, deployment.Target{Name: stack.Name, Account: stack.Account, Region: stack.Region})
		if err != nil {
			return nil, err
		}
		maps.Copy(values, previous)
	}
	maps.Copy(values, stack.Stack.Parameters)
	maps.Copy(values, stack.Parameters)
	return values, nil
}

func (p *program) previousParameters(ctx context.Context, c *cli.Context, target deployment.Target) (map[string]string, error) {
	opts, err := p.options(c, "")
	if err != nil {
		return nil, err
	}
	d := deployment.New(opts)
	defer d.Close()
	record, err := d.Read(ctx, target)
	if errors.Is(err, state.ErrNotFound) || errors.Is(err, awsx.ErrNoCredentials) || errors.Is(err, awsx.ErrNoRegion) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	frame := record.Frames[state.Root]
	if record.Change != nil && record.Change.Frames[state.Root] != nil {
		frame = record.Change.Frames[state.Root]
	}
	if frame == nil {
		return nil, nil
	}
	return frame.Parameters, nil
}
