package main

import (
	"os"
	"slices"
	"strings"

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

// describeFlag is a flag's line of help. A word of the usage in backquotes names its value.
func describeFlag(flag cli.Flag) string {
	doc, names := flag.(cli.DocGenerationFlag), flag.Names()
	line, usage := "    --"+names[0], strings.Split(doc.GetUsage(), "`")
	if len(names) > 1 {
		line = "-" + names[1] + ", --" + names[0]
	}
	if len(usage) == 3 {
		line += " " + usage[1]
	}
	line += "\t" + strings.Join(usage, "")
	if doc.TakesValue() && doc.GetDefaultText() != "" {
		line += " (default: " + doc.GetDefaultText() + ")"
	}
	return line
}

func join(groups ...[]cli.Flag) []cli.Flag { return slices.Concat(groups...) }

func flags(list ...cli.Flag) []cli.Flag { return list }

func sourceFlags() []cli.Flag {
	return flags(
		textFlag("app", "an assembly's folder, or the `COMMAND` that runs the app (default: app in cdk.json)", "a"),
		textFlag("template", "a plain template `FILE`", "t"),
		textFlag("stack-name", "the `NAME` of a plain template's stack (default: the file's)"),
		listFlag("context", "context for the app, as `KEY=VALUE`", "c"),
		textFlag("output", "the `FOLDER` for the assembly and the caches (default: cdk.out)", "o"),
	)
}

func selectionFlags() []cli.Flag {
	return flags(
		boolFlag("all", "select every stack"),
		boolFlag("exclusively", "leave out the stacks that the selected ones depend on", "e"),
	)
}

func parameterFlags() []cli.Flag {
	return flags(
		listFlag("parameters", "a parameter, as `[STACK:]KEY=VALUE`"),
		listFlag("parameters-file", "a `FILE` of parameters; later files and --parameters outrank it"),
	)
}

func macroFlags() []cli.Flag {
	return flags(
		boolFlag("no-macro-cache", "expand afresh, and store nothing"),
		timeFlag("macro-cache-ttl", "how long an expansion stays fresh; giving a `DURATION` has custom macros cached too", "24h"),
		timeFlag("macro-timeout", "the longest `DURATION` of one expansion", "10m"),
		boolFlag("local-expand-only", "expand macros here, with no CloudFormation call"),
	)
}

func planFlags() []cli.Flag {
	return join(sourceFlags(), selectionFlags(), parameterFlags(), macroFlags(), flags(
		listFlag("tags", "a tag for every resource, as `KEY=VALUE`"),
		boolFlag("no-previous-parameters", "give parameters that are not set their defaults, not their previous values"),
		boolFlag("refresh", "check that each resource still exists, and make again those that do not"),
		boolFlag("ignore-update-policy", "update even where that skips an UpdatePolicy"),
		timingsFlag(),
	))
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
func commonFlags() []cli.Flag {
	return flags(
		textFlag("profile", "the AWS `PROFILE`"),
		textFlag("region", "the AWS `REGION` of stacks that name none"),
		listFlag("role-arn", "assume the role with this `ARN`; repeat it for each account"),
		textFlag("state-bucket", "keep state in this `BUCKET` (default: unfold-state-ACCOUNT-REGION)"),
		boolFlag("sandbox", "use a stand-in for AWS, kept in .unfold/sandbox"),
		boolFlag("json", "print the result as one JSON document"),
		textFlag("events", "append events to a `FILE` as JSON Lines"),
	)
}
