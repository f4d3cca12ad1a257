package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/template"
)

// assembly reads the template or the assembly, running the app if need be.
// Offline, the app gets no account and its lookups cannot be answered.
func (p *program) assembly(c *cli.Context, online bool) (*synthesis.Assembly, error) {
	if path := c.String("template"); path != "" {
		if c.String("app") != "" {
			return nil, usagef("give --app or --template, not both")
		}
		if len(c.StringSlice("context")) > 0 {
			return nil, usagef("--context is for apps; a template takes --parameters")
		}
		return synthesis.FromTemplate(path, c.String("stack-name"), c.String("output"))
	}
	if c.String("stack-name") != "" && online {
		return nil, usagef("--stack-name is for --template; an app names its own stacks")
	}
	given, err := pairs(c, "context")
	if err != nil {
		return nil, err
	}
	opts := synthesis.Options{App: c.String("app"), OutDir: c.String("output"), Context: given, Events: p.events, Stderr: p.progress}
	if online {
		opts.Session = func(context.Context) (*awsx.Session, error) { return p.caller(c) }
	}
	return synthesis.Open(c.Context, opts)
}

// choose selects stacks, shows what the app said about them, and gives each its parameters and tags.
func (p *program) choose(c *cli.Context, assembly *synthesis.Assembly, all, exclusively bool) ([]deployment.Stack, error) {
	selected, err := assembly.Select(c.Args().Slice(), all, exclusively)
	if err != nil {
		return nil, err
	}
	stacks := make([]deployment.Stack, len(selected))
	for i, stack := range selected {
		stacks[i] = deployment.Stack{Stack: stack, Parameters: map[string]string{}, Tags: map[string]string{}}
		for _, m := range stack.Messages {
			switch m.Level {
			case synthesis.LevelWarning:
				p.events.Warnf(stack.Name, "%s: %s", m.Path, m.Text)
			case synthesis.LevelInfo:
				p.events.Infof(stack.Name, "%s: %s", m.Path, m.Text)
			}
		}
	}
	for _, stack := range selected {
		if err := stack.Err(); err != nil {
			return nil, err
		}
	}
	return stacks, p.assign(c, stacks)
}

// chooseOne is choose for the commands that print one stack.
func (p *program) chooseOne(c *cli.Context, online bool) (*synthesis.Assembly, deployment.Stack, error) {
	if err := wantArgs(c, 0, 1); err != nil {
		return nil, deployment.Stack{}, err
	}
	assembly, err := p.assembly(c, online)
	if err != nil {
		return nil, deployment.Stack{}, err
	}
	stacks, err := p.choose(c, assembly, false, true)
	if err != nil {
		return nil, deployment.Stack{}, err
	}
	if len(stacks) != 1 {
		return nil, deployment.Stack{}, usagef("%s shows one stack, and %q matches %d", p.command, c.Args().First(), len(stacks))
	}
	return assembly, stacks[0], nil
}

// assign hands out parameters and tags. A value without a stack's name goes to every stack that declares the parameter.
func (p *program) assign(c *cli.Context, stacks []deployment.Stack) error {
	values, tags := map[string]string{}, map[string]string{}
	for _, path := range c.StringSlice("parameters-file") {
		file, err := template.ReadParameterFile(path)
		if err != nil {
			return err
		}
		for _, warning := range file.Warnings {
			p.events.Warnf("", "%s: %s", warning.Pos, warning.Message)
		}
		maps.Copy(values, file.Values)
		maps.Copy(tags, file.Tags)
	}
	givenValues, err := pairs(c, "parameters")
	if err != nil {
		return err
	}
	givenTags, err := pairs(c, "tags")
	if err != nil {
		return err
	}
	maps.Copy(values, givenValues)
	maps.Copy(tags, givenTags)

	used := map[string]bool{}
	for _, stack := range stacks {
		maps.Copy(stack.Tags, tags)
		var declared *template.Node
		if len(stacks) > 1 && len(values) > 0 {
			root, err := template.Load(stack.TemplateFile)
			if err != nil {
				return err
			}
			declared = root.Get("Parameters")
		}
		for key, value := range values {
			// A lone stack takes them all, so that validation can suggest the name that was meant.
			if !strings.Contains(key, ":") && (len(stacks) == 1 || declared.Get(key) != nil) {
				stack.Parameters[key], used[key] = value, true
			}
		}
		for key, value := range values {
			if at := strings.LastIndex(key, ":"); at >= 0 && (key[:at] == stack.ID || key[:at] == stack.Name) {
				stack.Parameters[key[at+1:]], used[key] = value, true
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if !used[key] {
			return usagef("the parameter %s matches none of the selected stacks", key)
		}
	}
	return nil
}
