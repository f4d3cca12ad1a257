package main

import (
	"cmp"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/state"
)

func (p *program) signal(c *cli.Context) error {
	status, err := oneOf(c, "status", "SUCCESS", "FAILURE")
	if err != nil {
		return err
	}
	d, target, err := p.oneStack(c, 2, 2)
	if err != nil {
		return err
	}
	where, err := locate(c.Context, d, target)
	if err != nil {
		return err
	}
	p.announce(where)
	host, _ := os.Hostname()
	signal := deployment.Signal{UniqueID: cmp.Or(c.String("unique-id"), host), Success: status == "SUCCESS", Reason: c.String("reason"), Data: c.String("data")}
	if err := d.Signal(c.Context, target, state.ParseAddress(c.Args().Get(1)), signal); err != nil {
		return err
	}
	p.result("uniqueId", signal.UniqueID, func() { p.out.Printf("sent %s as %s\n", status, signal.UniqueID) })
	return nil
}
