package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/state"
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

// restore makes an earlier version of a stack's record the current one.
func (p *program) restore(c *cli.Context, d *deployment.Deployer, target deployment.Target, version string) error {
	where, err := locate(c.Context, d, target)
	if err != nil {
		return err
	}
	what := fmt.Sprintf("this replaces the state of %s with version %s, which knows nothing of later changes", placeOf(where), version)
	if err := p.confirm(c, what, nil); err != nil {
		return err
	}
	if err := d.Restore(c.Context, target, version); err != nil {
		return err
	}
	p.result("restored", version, func() {
		p.out.Printf("restored version %s; `unfold deploy --refresh` finds what has gone since\n", version)
	})
	return nil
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
	res, err := p.importByAnyID(c, d, target, state.ParseAddress(c.Args().Get(1)), c.Args().Get(2), c.Args().Get(3))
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
