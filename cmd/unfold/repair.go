package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis/macro"
)

func (p *program) stateUnlock(c *cli.Context) error {
	d, err := p.plainDeployer(c, 1, 1)
	if err != nil {
		return err
	}
	target := named(c)
	stacks, err := d.State(c.Context, target)
	if err != nil {
		return err
	}
	holder, remove, err := stacks.Holder(c.Context, target.Name)
	if errors.Is(err, state.ErrNotFound) {
		p.result("unlocked", false, func() { p.out.Printf("%s is not locked\n", target.Name) })
		return nil
	}
	if err == nil {
		err = p.confirm(c, fmt.Sprintf("this removes the lock of %s, which is unsafe if that run is still at work", holder), nil)
	}
	if err == nil {
		err = remove(c.Context)
	}
	if err == nil {
		p.result("unlocked", true, func() { p.out.Printf("removed the lock of %s\n", holder) })
	}
	return err
}

func (p *program) stateOrphan(c *cli.Context) error {
	d, err := p.plainDeployer(c, 2, -1)
	if err != nil {
		return err
	}
	var addresses []state.Address
	for _, text := range c.Args().Tail() {
		addresses = append(addresses, state.ParseAddress(text))
	}
	forgotten, err := d.Orphan(c.Context, named(c), addresses, func(list []*state.Resource) error {
		return p.confirm(c, "this forgets "+strings.Join(c.Args().Tail(), ", ")+", which unfold will then never delete", func() {
			for _, res := range list {
				p.log.Printf("%s (%s, %s): %s\n", res.Address, res.Type, res.Phase, p.secrets.Text(res.ID))
			}
		})
	})
	if err == nil {
		shown, _ := p.resources(forgotten)
		p.result("resources", shown, func() {
			for _, res := range shown {
				p.out.Printf("forgot %s; %s stays in the account\n", res.Address, res.PhysicalID)
			}
		})
	}
	return err
}

func (p *program) stateImport(c *cli.Context) error {
	d, err := p.plainDeployer(c, 4, 4)
	if err != nil {
		return err
	}
	res, err := d.Import(c.Context, named(c), state.ParseAddress(c.Args().Get(1)), c.Args().Get(2), c.Args().Get(3))
	if err == nil {
		shown, _ := p.resources([]*state.Resource{res})
		p.result("resources", shown, func() {
			p.out.Printf("imported %s as %s; the next deploy applies the template's properties to it\n", res.ID, res.Address)
		})
	}
	return err
}

func (p *program) stateMove(c *cli.Context) error {
	d, err := p.plainDeployer(c, 3, 3)
	if err != nil {
		return err
	}
	from, to := state.ParseAddress(c.Args().Get(1)), state.ParseAddress(c.Args().Get(2))
	if err = d.Move(c.Context, named(c), from, to); err == nil {
		p.result("moved", map[string]state.Address{"from": from, "to": to}, func() { p.out.Printf("moved %s to %s\n", from, to) })
	}
	return err
}

func (p *program) sweep(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	session, err := p.caller(c)
	if err != nil {
		return err
	}
	opts := macro.SweepOptions{OlderThan: macro.DefaultSweepAge, DryRun: c.Bool("dry-run"), Confirm: func(stacks []macro.SweptStack) error {
		return p.confirm(c, fmt.Sprintf("this deletes %d stranded expansion stacks", len(stacks)), func() {
			for _, stack := range stacks {
				p.log.Printf("%s %s\n", stack.Region, stack.Name)
			}
		})
	}}
	if c.IsSet("older-than") {
		opts.OlderThan = c.Duration("older-than")
	}
	for _, list := range c.StringSlice("regions") {
		for region := range strings.SplitSeq(list, ",") {
			if region = strings.TrimSpace(region); !regionForm.MatchString(region) {
				return usagef("--regions: %q is no region's name, such as eu-west-1", region)
			}
			opts.Regions = append(opts.Regions, region)
		}
	}
	if len(opts.Regions) > 0 && session.Region() == "" {
		session = session.InRegion(opts.Regions[0])
	}
	if _, err := session.Identity(c.Context); err != nil {
		return err
	}
	report, err := macro.Sweep(c.Context, session, opts)
	if len(report.Unlisted) > 0 {
		p.result("unlistedRegions", report.Unlisted, nil)
	}
	p.result("stacks", append([]macro.SweptStack{}, report.Stacks...), func() {
		var rows [][]string
		for _, stack := range report.Stacks {
			rows = append(rows, []string{stack.Region, stack.Name, string(stack.Outcome), stack.Reason})
		}
		if len(rows) > 0 {
			p.out.Table([]string{"REGION", "STACK", "OUTCOME", "REASON"}, rows)
		} else if err == nil {
			p.log.Printf("no stranded expansion stacks\n")
		}
	})
	return err
}
