package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis/macro"
)

func (p *program) stateUnlock(c *cli.Context) error {
	d, target, err := p.oneStack(c, 1, 1)
	if err != nil {
		return err
	}
	stacks, err := d.State(c.Context, target)
	if err != nil {
		return err
	}
	where := deployment.Target{Name: target.Name, Account: stacks.Account, Region: stacks.Region}
	holder, remove, err := stacks.Holder(c.Context, target.Name)
	if errors.Is(err, state.ErrNotFound) {
		p.result("unlocked", false, func() { p.out.Printf("%s is not locked\n", placeOf(where)) })
		return nil
	}
	if err == nil {
		p.announce(where)
		err = p.confirm(c, fmt.Sprintf("this removes from %s the lock of %s, which is unsafe if that run is still at work", placeOf(where), holder), nil)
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
	d, target, err := p.oneStack(c, 2, -1)
	if err != nil {
		return err
	}
	where, err := locate(c.Context, d, target)
	if err != nil {
		return err
	}
	forgotten, err := d.Orphan(c.Context, target, addresses(c.Args().Tail()), func(list []*state.Resource) error {
		return p.confirm(c, "this forgets "+strings.Join(c.Args().Tail(), ", ")+" of "+placeOf(where)+", which unfold will then never delete", func() {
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
	d, target, err := p.oneStack(c, 4, 4)
	if err != nil {
		return err
	}
	res, err := d.Import(c.Context, target, state.ParseAddress(c.Args().Get(1)), c.Args().Get(2), c.Args().Get(3))
	if err == nil {
		shown, _ := p.resources([]*state.Resource{res})
		p.result("resources", shown, func() {
			p.out.Printf("imported %s as %s; the next deploy applies the template's properties to it\n", res.ID, res.Address)
		})
	}
	return err
}

func (p *program) stateMove(c *cli.Context) error {
	d, target, err := p.oneStack(c, 3, 3)
	if err != nil {
		return err
	}
	from := state.ParseAddress(c.Args().Get(1))
	to := state.ParseAddress(c.Args().Get(2))
	if err = d.Move(c.Context, target, from, to); err == nil {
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
	var where string
	opts := macro.SweepOptions{OlderThan: macro.DefaultSweepAge, DryRun: c.Bool("dry-run"), StateBucket: c.String("state-bucket"), Confirm: func(stacks []macro.SweptStack) error {
		return p.confirm(c, fmt.Sprintf("this deletes what %d stranded expansions left in %s", len(stacks), where), func() {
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
	id, err := session.Identity(c.Context)
	if err != nil {
		return err
	}
	where = fmt.Sprintf("account %s, region %s", id.Account, cmp.Or(strings.Join(opts.Regions, ", "), session.Region()))
	p.events.Infof("", "sweeping %s", where)
	report, err := macro.Sweep(c.Context, session, opts)
	if len(report.Unlisted) > 0 {
		p.result("unlistedRegions", report.Unlisted, nil)
	}
	p.result("uploads", append([]macro.SweptUpload{}, report.Uploads...), nil)
	p.result("stacks", append([]macro.SweptStack{}, report.Stacks...), func() {
		var rows [][]string
		for _, stack := range report.Stacks {
			rows = append(rows, []string{stack.Region, stack.Name, string(stack.Outcome), stack.Reason})
		}
		for _, upload := range report.Uploads {
			rows = append(rows, []string{upload.Region, upload.Name + " (upload in " + upload.Bucket + ")", string(upload.Outcome), upload.Reason})
		}
		if len(rows) > 0 {
			p.out.Table([]string{"REGION", "STACK", "OUTCOME", "REASON"}, rows)
		} else if err == nil {
			p.log.Printf("no stranded expansion stacks\n")
		}
	})
	return err
}
