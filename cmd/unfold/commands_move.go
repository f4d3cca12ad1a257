package main

import "github.com/urfave/cli/v2"

// moveCommands are those that move stacks and resources in and out of state, and compare state with the account.
func (p *program) moveCommands() []*cli.Command {
	return []*cli.Command{p.refactorCommand()}
}
