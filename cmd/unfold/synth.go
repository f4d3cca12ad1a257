package main

import (
	"cmp"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/template"
)

// listedStack is a stack of the app, in JSON.
type listedStack struct {
	ID        string   `json:"id"`
	Name      string   `json:"name"`
	Account   string   `json:"account,omitempty"`
	Region    string   `json:"region,omitempty"`
	Template  string   `json:"templateFile"`
	DependsOn []string `json:"dependsOn"`
}

func listed(stacks []*synthesis.Stack) []listedStack {
	list := []listedStack{}
	for _, stack := range stacks {
		entry := listedStack{stack.ID, stack.Name, stack.Account, stack.Region, stack.TemplateFile, []string{}}
		for _, first := range stack.DependsOn {
			entry.DependsOn = append(entry.DependsOn, first.ID)
		}
		list = append(list, entry)
	}
	return list
}

func (p *program) list(c *cli.Context) error {
	assembly, err := p.open(c, reading{online: true, bundle: &synthesis.Selection{None: true}})
	if err != nil {
		return err
	}
	stacks := assembly.Stacks
	if c.NArg() > 0 {
		if stacks, err = assembly.Select(c.Args().Slice(), false, true); err != nil {
			if slices.Contains([]string{"resources", "endpoints", "stack-outputs"}, c.Args().First()) { // These are the SAM CLI's.
				return usagef("use `unfold state show STACK` for resources, and `unfold state outputs STACK` for outputs")
			}
			return err
		}
	}
	p.result("stacks", listed(stacks), func() {
		if c.Bool("long") {
			p.out.Printf("%s", longListing(stacks).YAML())
			return
		}
		for _, stack := range stacks {
			p.out.Printf("%s\n", stack.ID)
		}
	})
	return nil
}

// longListing has the shape that `cdk ls --long` prints, which scripts read.
func longListing(stacks []*synthesis.Stack) *template.Node {
	text := func(key, value string) template.Field {
		return template.Field{Key: key, Value: template.NewString(value)}
	}
	list := template.NewList()
	for _, stack := range stacks {
		account := cmp.Or(stack.Account, "unknown-account")
		region := cmp.Or(stack.Region, "unknown-region")
		environment := template.NewMap(text("account", account), text("region", region), text("name", "aws://"+account+"/"+region))
		list.Items = append(list.Items, template.NewMap(text("id", stack.ID), text("name", stack.Name), template.Field{Key: "environment", Value: environment}))
	}
	return list
}

func (p *program) synth(c *cli.Context) error {
	format, err := oneOf(c, "format", "yaml", "json")
	if err != nil {
		return err
	}
	assembly, err := p.assembly(c, true)
	if err != nil {
		return err
	}
	chosen, err := p.choose(c, assembly, c.Bool("all") || c.NArg() == 0, true)
	if err != nil {
		return err
	}
	var stacks []*synthesis.Stack
	for _, stack := range chosen {
		stacks = append(stacks, stack.Stack)
	}
	p.result("assembly", assembly.Dir, nil)
	if c.Bool("quiet") {
		p.result("stacks", listed(stacks), nil)
		return nil
	}
	if len(stacks) == 1 {
		root, err := template.Load(stacks[0].TemplateFile)
		if err != nil {
			return err
		}
		p.result("stacks", listed(stacks), nil)
		p.template(root, format)
		return nil
	}
	p.result("stacks", listed(stacks), func() {
		var rows [][]string
		for _, stack := range stacks {
			rows = append(rows, []string{stack.ID, cmp.Or(stack.Account, "any"), cmp.Or(stack.Region, "any"), stack.TemplateFile})
		}
		p.out.Table([]string{"STACK", "ACCOUNT", "REGION", "TEMPLATE"}, rows)
	})
	return nil
}
