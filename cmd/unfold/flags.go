package main

import (
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"
)

// variable is the environment variable that sets a flag.
func variable(name string) []string {
	return []string{"UNFOLD_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))}
}

// dropEmptyVariables makes an empty variable an unset one: CI systems pass an absent input as empty.
func dropEmptyVariables() {
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); value == "" && strings.HasPrefix(name, "UNFOLD_") {
			_ = os.Unsetenv(name)
		}
	}
}

func textFlag(name, usage string, aliases ...string) cli.Flag {
	return &cli.StringFlag{Name: name, Aliases: aliases, Usage: usage, EnvVars: variable(name)}
}

func boolFlag(name, usage string, aliases ...string) cli.Flag {
	return &cli.BoolFlag{Name: name, Aliases: aliases, Usage: usage, EnvVars: variable(name), DisableDefaultText: true}
}

func listFlag(name, usage string, aliases ...string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Aliases: aliases, Usage: usage, EnvVars: variable(name), KeepSpace: true}
}

func timeFlag(name, usage, shown string) cli.Flag {
	return &cli.DurationFlag{Name: name, Usage: usage, EnvVars: variable(name), DefaultText: shown}
}

func formatFlag(usage string) cli.Flag {
	// No variable: the formats differ from command to command.
	return &cli.StringFlag{Name: "format", Usage: usage}
}

func join(groups ...[]cli.Flag) []cli.Flag { return slices.Concat(groups...) }

func flags(list ...cli.Flag) []cli.Flag { return list }

// The commands share each group of flags, which is safe since a process runs one command.

var sourceFlags = sync.OnceValue(func() []cli.Flag {
	return flags(
		textFlag("app", "an assembly's folder, or the `COMMAND` that runs the app (default: app in cdk.json)", "a"),
		textFlag("template", "a CloudFormation or SAM template `FILE` (default: template.yaml, if there is no cdk.json)", "t"),
		textFlag("stack-name", "the `NAME` of a plain template's stack (default: the file's)"),
		listFlag("context", "context for the app, as `KEY=VALUE`", "c"),
		textFlag("output", "the `FOLDER` for the assembly and the caches (default: cdk.out)", "o"),
		boolFlag("no-lookups", "fail if the app lacks context, in place of looking it up"),
		textFlag("config-env", "read this `SECTION` of samconfig.toml (default: default)"),
		textFlag("config-file", "read this `FILE` in place of samconfig.toml"),
	)
})

var selectionFlags = sync.OnceValue(func() []cli.Flag {
	return flags(
		boolFlag("all", "select every stack"),
		boolFlag("exclusively", "leave out the stacks that the selected ones depend on", "e"),
	)
})

var parameterFlags = sync.OnceValue(func() []cli.Flag {
	return flags(
		listFlag("parameters", "a parameter, as `[STACK:]KEY=VALUE`"),
		listFlag("parameters-file", "a `FILE` of parameters; later files and --parameters outrank it"),
		listFlag("parameter-overrides", "parameters as the SAM CLI takes them: `KEY=VALUE…`"),
	)
})

var macroFlags = sync.OnceValue(func() []cli.Flag {
	return flags(
		boolFlag("no-macro-cache", "expand afresh, and store nothing"),
		timeFlag("macro-cache-ttl", "how long an expansion stays fresh; giving a `DURATION` has custom macros cached too", "24h"),
		timeFlag("macro-timeout", "the longest `DURATION` of one expansion", "10m"),
		boolFlag("local-expand-only", "expand macros here, with no CloudFormation call"),
	)
})

var planFlags = sync.OnceValue(func() []cli.Flag {
	return join(sourceFlags(), selectionFlags(), parameterFlags(), macroFlags(), flags(
		listFlag("tags", "a tag for every resource, as `KEY=VALUE`"),
		boolFlag("no-previous-parameters", "give parameters that are not set their defaults, not their previous values"),
		boolFlag("refresh", "check that each resource still exists, and make again those that do not"),
		boolFlag("revert-drift", "also undo the changes that were made outside unfold"),
		listFlag("force-update", "send the resource at this `ADDRESS` again, with its secrets read afresh"),
		listFlag("tier", "serve a type by a later tier, as `TYPE=TIER`: cloudcontrol or bridge; TYPE may hold *"),
		boolFlag("ignore-update-policy", "update even where that skips an UpdatePolicy"),
		noBuildFlag(), timingsFlag(),
	))
})

// deployFlags are those of the commands that apply a plan.
var deployFlags = sync.OnceValue(func() []cli.Flag {
	return join(planFlags(), flags(yesFlag(), lockFlag(), concurrencyFlag(),
		textFlag("require-approval", "the `LEVEL` of change to ask about: broadening (the default), any-change or never"),
		listFlag("capabilities", "taken as the SAM CLI takes a `CAPABILITY`, but none is needed"),
		boolFlag("no-rollback", "leave a failed deploy as it is, to be resumed", "R"),
		boolFlag("no-wait", "skip waits for readiness that nothing depends on"),
		textFlag("outputs-file", "write the outputs to a JSON `FILE`", "O"),
	))
})

func noBuildFlag() cli.Flag { return boolFlag("no-build", "package a template's sources as they are") }

// switchFlag has no variable, since its meaning differs from command to command.
func switchFlag(name, usage string, aliases ...string) cli.Flag {
	return &cli.BoolFlag{Name: name, Aliases: aliases, Usage: usage, DisableDefaultText: true}
}

func timingsFlag() cli.Flag { return boolFlag("timings", "print the critical path") }
func yesFlag() cli.Flag     { return boolFlag("yes", "consent without being asked", "y") }
func dryRunFlag() cli.Flag  { return boolFlag("dry-run", "show what would be done, and change nothing") }

func lockFlag() cli.Flag {
	return timeFlag("lock-timeout", "wait this `DURATION` for another run's lock", "0s")
}

func concurrencyFlag() cli.Flag {
	return &cli.IntFlag{Name: "concurrency", Usage: "at most `N` resources in flight", EnvVars: variable("concurrency"), DefaultText: "200 for each service"}
}

// commonFlags are on every command, so that one set of variables or arguments serves a whole script.
var commonFlags = sync.OnceValue(func() []cli.Flag {
	return flags(
		textFlag("profile", "the AWS `PROFILE`"),
		textFlag("region", "the AWS `REGION` of stacks that name none"),
		listFlag("role-arn", "assume the role with this `ARN`; repeat it for each account"),
		textFlag("state-bucket", "keep state in this `BUCKET` (default: unfold-state-ACCOUNT-REGION)"),
		boolFlag("sandbox", "use a stand-in for AWS, kept in .unfold/sandbox"),
		boolFlag("json", "print the result as one JSON document"),
		textFlag("events", "append events to a `FILE` as JSON Lines"),
		boolFlag("verbose", "show each AWS call, and every property in a plan", "v"),
		textFlag("progress", "the `STYLE` of progress at a terminal: bar (the default) or events"),
		boolFlag("ci", "log plain lines, to stdout where that holds no document"),
		boolFlag("no-color", "use no colour"),
	)
})
