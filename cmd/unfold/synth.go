package main

import (
	"cmp"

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
	assembly, err := p.assembly(c, true)
	if err != nil {
		return err
	}
	stacks := assembly.Stacks
	if c.NArg() > 0 {
		if stacks, err = assembly.Select(c.Args().Slice(), false, true); err != nil {
			return err
		}
	}
	p.result("stacks", listed(stacks), func() {
		for _, stack := range stacks {
			p.out.Printf("%s\n", stack.ID)
		}
	})
	return nil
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
