package main

import "github.com/urfave/cli/v2"

// loopCommands are those that serve the loop of editing and trying code, that look at what is deployed,
// and that move a stack from and to CloudFormation.
func (p *program) loopCommands() []*cli.Command {
	command := p.newCommand
	event := &cli.StringFlag{Name: "event", Aliases: []string{"e"}, Usage: "a JSON `FILE` to pass to the function, or - for stdin (default: {})"}
	return []*cli.Command{
		command("watch", "[STACK…]", "deploy on each change to the sources, and show the functions' logs", "unfold watch Api", p.watch,
			deployFlags(), flags(boolFlag("no-logs", "do not show the functions' logs"))),
		command("logs", "STACK [RESOURCE…]", "print the logs of a stack's functions and state machines", "unfold logs Api Worker --since 1h --follow", p.logs,
			sourceFlags(), flags(
				&cli.StringFlag{Name: "since", Usage: "start this `TIME` ago, such as 90s, 1h or 2d, or at a date and time (default: 10m)"},
				switchFlag("follow", "go on printing entries as they arrive", "f"))),
		command("invoke", "STACK FUNCTION", "call a deployed function", "unfold invoke Api Worker --event event.json", p.invoke,
			sourceFlags(), flags(event)),
		{Name: "local", Usage: "run a function on this machine", Description: "Example:\n\n  unfold local invoke Worker", HideHelpCommand: true,
			OnUsageError: onUsageError, Subcommands: []*cli.Command{
				command("invoke", "FUNCTION", "run a function of the template on this machine, with no Docker", "unfold local invoke Worker --event event.json",
					p.localInvoke, sourceFlags(), parameterFlags(), macroFlags(), flags(event, noBuildFlag())),
			}},
		command("drift", "[STACK…]", "compare state with the account", "unfold drift Api --fail", p.drift,
			sourceFlags(), flags(boolFlag("all", "select every stack"), switchFlag("fail", "exit with 5 if anything has drifted"))),
		p.adoptCommand(),
		p.ejectCommand(),
	}
}
