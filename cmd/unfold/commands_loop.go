package main

import "github.com/urfave/cli/v2"

// loopCommands are those that serve the loop of editing and trying code.
func (p *program) loopCommands() []*cli.Command {
	return nil
}
