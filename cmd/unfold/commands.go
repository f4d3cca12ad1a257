package main

import (
	"slices"

	"github.com/urfave/cli/v2"
)

// newCommand returns a command that also takes the flags common to all.
func (p *program) newCommand(name, args, usage, example string, action func(*cli.Context) error, groups ...[]cli.Flag) *cli.Command {
	return &cli.Command{Name: name, ArgsUsage: args, Usage: usage, Description: "Example:\n\n  " + example, HideHelpCommand: true,
		Flags: join(append(groups, commonFlags())...), Before: p.begin, Action: action, OnUsageError: onUsageError}
}

// commands is the CLI's contract.
func (p *program) commands() []*cli.Command {
	return slices.Concat(p.deployCommands(), p.loopCommands(), p.moveCommands())
}

func withAlias(alias string, command *cli.Command) *cli.Command {
	command.Aliases = []string{alias}
	return command
}

// deployCommands are those that plan, apply and inspect stacks.
func (p *program) deployCommands() []*cli.Command {
	command := p.newCommand
	pseudo := flags(textFlag("account", "the `ID` that AWS::AccountId gives"))
	onStack := func(name, args, usage, example string, action func(*cli.Context) error, groups ...[]cli.Flag) *cli.Command {
		return command(name, args, usage, example, action, append(groups, sourceFlags())...)
	}

	return []*cli.Command{
		command("deploy", "[STACK…]", "expand, plan and apply", "unfold deploy -t template.yaml --parameters Stage=prod", p.deploy,
			deployFlags(), flags(dryRunFlag(),
				switchFlag("force", "publish the assets even of a stack that has not changed", "f"),
				textFlag("plan-digest", "apply only the plan with this `DIGEST`, as diff printed it"))),
		command("diff", "[STACK…]", "show what a deploy would change", "unfold diff --format markdown", p.diff,
			planFlags(), flags(lockFlag(), boolFlag("fail", "exit with 5 if there are changes"), formatFlag("the `FORMAT`: text (the default) or markdown"))),
		withAlias("delete", command("destroy", "[STACK…]", "delete stacks, from their state alone", "unfold destroy Api --yes", p.destroy,
			sourceFlags(), selectionFlags(), flags(yesFlag(), switchFlag("force", "the same as --yes", "f"), dryRunFlag(), lockFlag(), concurrencyFlag()))),
		command("rollback", "[STACK]", "return a partly applied stack to its last good state", "unfold rollback Api", p.rollback,
			sourceFlags(), flags(listFlag("skip", "give up restoring the resource at this `ADDRESS`, and record it as it is"), yesFlag(), lockFlag(), concurrencyFlag())),
		command("expand", "[STACK]", "print the template with its macros expanded", "unfold expand -t template.yaml --format yaml", p.expand,
			sourceFlags(), parameterFlags(), macroFlags(), pseudo, flags(noBuildFlag(), formatFlag("the `FORMAT`: json (the default) or yaml"),
				boolFlag("no-previous-parameters", "give parameters that are not set their defaults, not their previous values"))),
		command("render", "[STACK]", "print, offline, what a template becomes for a set of parameters", "unfold render -t template.yaml --parameters-file prod.json", p.render,
			sourceFlags(), parameterFlags(), pseudo),
		command("validate", "[STACK…]", "list, offline, every fault in the templates", "unfold validate -t template.yaml", p.validate,
			sourceFlags(), selectionFlags(), parameterFlags(), pseudo, flags(boolFlag("strict", "take a warning or a skipped check for a fault"))),
		command("graph", "[STACK]", "draw the dependencies between resources", "unfold graph -t template.yaml --format dot", p.graph,
			sourceFlags(), parameterFlags(), pseudo, flags(formatFlag("the `FORMAT`: mermaid (the default) or dot"))),
		withAlias("synthesize", command("synth", "[STACK…]", "run the app, and print the template if one stack is chosen", "unfold synth -c stage=prod", p.synth,
			sourceFlags(), selectionFlags(), flags(formatFlag("the `FORMAT`: yaml (the default) or json"), switchFlag("quiet", "print nothing", "q"), lockFlag()))),
		withAlias("ls", onStack("list", "[STACK…]", "list the app's stacks", "unfold list -a cdk.out", p.list,
			flags(switchFlag("long", "show each stack's name, account and region too", "l")))),
		command("publish-assets", "[STACK…]", "upload assets without deploying", "unfold publish-assets --all", p.publishAssets,
			sourceFlags(), selectionFlags(), parameterFlags(), flags(noBuildFlag())),
		onStack("bootstrap", "[aws://ACCOUNT/REGION…]", "make the state and asset stores ahead of the first deploy", "unfold bootstrap --region eu-west-1", p.bootstrap,
			flags(yesFlag())),
		onStack("signal", "STACK RESOURCE", "signal a resource whose CreationPolicy waits", "unfold signal Api Server --unique-id i-0123", p.signal,
			flags(textFlag("unique-id", "who is signalling; each `ID` counts once (default: this host's name)"),
				textFlag("status", "the `STATUS`: SUCCESS (the default) or FAILURE"), textFlag("reason", "why it failed, as `TEXT`"), textFlag("data", "`TEXT` for a wait condition's Data"))),
		{Name: "state", Usage: "inspect and repair state", Description: "Example:\n\n  unfold state list", HideHelpCommand: true, OnUsageError: onUsageError, Subcommands: []*cli.Command{
			onStack("list", "", "list the deployed stacks", "unfold state list --region eu-west-1", p.stateList),
			onStack("show", "[STACK[/NESTED]]", "list a stack's resources", "unfold state show Api --json", p.stateShow),
			onStack("outputs", "[STACK[/NESTED] [OUTPUT]]", "print a stack's outputs, or the value of one", "unfold state outputs Api Url", p.stateOutputs),
			onStack("history", "[STACK]", "show how each run on a stack ended, or bring an earlier state back", "unfold state history Api", p.stateHistory,
				flags(&cli.StringFlag{Name: "restore", Usage: "make this `VERSION` the current one; no resource changes"},
					&cli.IntFlag{Name: "limit", Usage: "read the newest `N` versions of the state", Value: 20, EnvVars: variable("limit")}, yesFlag(), lockFlag())),
			onStack("unlock", "STACK", "remove the lock of a run that has died", "unfold state unlock Api", p.stateUnlock, flags(yesFlag())),
			onStack("orphan", "STACK RESOURCE…", "forget resources, and leave them in the account", "unfold state orphan Api OldBucket", p.stateOrphan,
				flags(yesFlag(), lockFlag())),
			onStack("import", "STACK RESOURCE TYPE ID", "adopt an existing resource", "unfold state import Api Files AWS::S3::Bucket my-bucket", p.stateImport,
				flags(yesFlag(), lockFlag())),
			onStack("mv", "STACK FROM TO", "rename a logical ID, with no call to the resource", "unfold state mv Api Queue Jobs", p.stateMove,
				flags(yesFlag(), lockFlag())),
			onStack("cleanup-macro-expand", "", "delete stranded expansion stacks", "unfold state cleanup-macro-expand --regions us-east-1,eu-west-1 --yes", p.sweep,
				flags(timeFlag("older-than", "leave stacks younger than this `DURATION`", "15m"),
					listFlag("regions", "the `REGIONS` to sweep, separated by commas (default: --region)"), yesFlag(), dryRunFlag())),
		}},
		p.gcCommand(),
		command("completion", "bash|zsh|fish", "print a shell's completion script", `source <(unfold completion bash)`, p.completion),
	}
}

// loopCommands are those that serve the loop of editing and trying code.
func (p *program) loopCommands() []*cli.Command {
	command := p.newCommand
	event := &cli.StringFlag{Name: "event", Aliases: []string{"e"}, Usage: "a JSON `FILE` to pass to the function, or - for stdin (default: {})"}
	return []*cli.Command{
		command("watch", "[STACK…]", "deploy on each change to the sources, and show the functions' logs", "unfold watch Api", p.watch,
			deployFlags(), flags(boolFlag("no-logs", "do not show the functions' logs"))),
		command("logs", "[STACK [RESOURCE…]]", "print the logs of a stack's functions and state machines", "unfold logs Api Worker --since 1h --follow", p.logs,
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
	}
}

// moveCommands are those that compare state with the account, and move stacks and resources in and out of state.
func (p *program) moveCommands() []*cli.Command {
	return []*cli.Command{
		p.newCommand("drift", "[STACK…]", "compare state with the account", "unfold drift Api --fail", p.drift,
			sourceFlags(), flags(boolFlag("all", "select every stack"), boolFlag("fail", "exit with 5 if anything has drifted"))),
		p.adoptCommand(),
		p.ejectCommand(),
		p.refactorCommand(),
	}
}

func onUsageError(c *cli.Context, err error, _ bool) error {
	return usagef("%w; see `%s --help`", err, c.Command.HelpName)
}
