package main

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/internal/suggest"
)

// invocation is a command line, taken apart. The parser stops at the first argument, and would take
// a --dry-run that follows a stack's name for another stack, so it is given these parts in order.
type invocation struct {
	// path holds the words that name the command, and command is nil if there are none.
	path    []string
	command *cli.Command
	// options holds the flags, each under its long name and joined to its value.
	options   []string
	arguments []string

	help, version bool
	// notes are about flags of other tools that were passed over.
	notes []string
	// strays holds the arguments that may be a secret which lacked its flag or its quotes: the value
	// of a KEY=VALUE, and a word that directly follows a parameter. An error must not repeat them.
	strays []string
}

func (in *invocation) ordered() []string {
	return slices.Concat([]string{"unfold"}, in.path, in.options, []string{"--"}, in.arguments)
}

func (in *invocation) name() string { return strings.Join(append([]string{"unfold"}, in.path...), " ") }

func (in *invocation) hasFlag(name string) bool {
	return slices.ContainsFunc(in.options, func(option string) bool { return strings.HasPrefix(option, "--"+name+"=") })
}

func isFlag(word string) bool { return strings.HasPrefix(word, "-") && word != "-" }

func splitFlag(word string) (name, value string, hasValue bool) {
	return strings.Cut(strings.TrimLeft(word, "-"), "=")
}

func takesValue(flag cli.Flag) bool { return flag != nil && flag.(cli.DocGenerationFlag).TakesValue() }

// flagsByName indexes the flags of some commands, and of those under them, by each of their names.
func flagsByName(commands ...*cli.Command) map[string]cli.Flag {
	index := map[string]cli.Flag{}
	for _, command := range slices.Backward(commands) {
		maps.Copy(index, flagsByName(command.Subcommands...))
		for _, flag := range command.Flags {
			for _, name := range flag.Names() {
				index[name] = flag
			}
		}
	}
	return index
}

func parseArgs(commands []*cli.Command, args []string) (*invocation, error) {
	in := &invocation{}
	words, err := in.findCommand(commands, args)
	isLeaf := in.command != nil && len(in.command.Subcommands) == 0
	switch {
	case err != nil || in.help:
		return in, err
	case isLeaf:
		return in, in.readFlags(commands, words)
	case slices.Contains(words, "--help") || slices.Contains(words, "-h") || len(args) == 0:
		in.help = true
	case in.command == nil && slices.Contains(words, "--version"):
		in.version = true
	case in.command == nil && slices.Contains(words, "--info"):
		return in, usagef("unfold has no flag --info: %s", otherToolsFlag("info").advice)
	default:
		return in, usagef("a command is needed; see `%s --help`", in.name())
	}
	return in, nil
}

// findCommand takes the command's words out of args. Flags may stand before them.
func (in *invocation) findCommand(commands []*cli.Command, args []string) (rest []string, err error) {
	all := commands
	known := sync.OnceValue(func() map[string]cli.Flag { return flagsByName(all...) }) // Most command lines never need it.
	afterParameter := false
	for i := 0; i < len(args); i++ {
		word := args[i]
		if len(commands) == 0 || word == "--" {
			return append(rest, args[i:]...), nil
		}
		if isFlag(word) {
			name, _, hasValue := splitFlag(word)
			rest = append(rest, word)
			if !hasValue && i+1 < len(args) && (takesValue(known()[name]) || otherToolsFlag(name).takesValue) {
				i++
				rest = append(rest, args[i])
			}
			afterParameter = strings.HasPrefix(name, "param")
			continue
		}
		at := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(word) })
		switch {
		case word == "help":
			in.help = true
		case word == "version" && in.command == nil:
			rest = append(rest, "--version")
		case at < 0 && afterParameter:
			return nil, usagef("the word after a parameter's value is no command; put a value that holds spaces in quotes")
		case at < 0:
			return nil, in.unknownCommand(word, commands)
		default:
			in.command = commands[at]
			in.path = append(in.path, in.command.Name)
			commands = in.command.Subcommands
		}
	}
	return rest, nil
}

func (in *invocation) unknownCommand(word string, commands []*cli.Command) error {
	if advice := otherToolsCommands[strings.Join(append(in.path, word), " ")]; advice != "" {
		return usagef("there is no command %q: %s", word, advice)
	}
	var names []string
	for _, command := range commands {
		names = append(names, command.Names()...)
	}
	if hint := suggest.Hint(word, slices.Values(names)); hint != "" {
		return usagef("there is no command %q%s", word, hint)
	}
	return usagef("there is no command %q; see `%s --help`", word, in.name())
}

// readFlags sorts the words after the command into its flags and its arguments.
func (in *invocation) readFlags(commands []*cli.Command, words []string) error {
	own := flagsByName(in.command)
	afterParameter := false
	var fault error
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		switch {
		case word == "--":
			in.arguments = append(in.arguments, words...)
			words = nil
		case word == "--help" || word == "-h":
			in.help = true
			return nil
		case !isFlag(word):
			in.arguments = append(in.arguments, word)
			if _, value, isPair := strings.Cut(word, "="); isPair {
				in.strays = append(in.strays, value)
			} else if afterParameter {
				in.strays = append(in.strays, word)
			}
		case fault == nil:
			name, _, _ := splitFlag(word)
			words, fault = in.readFlag(commands, own, word, words)
			if fault != nil && afterParameter && !strings.HasPrefix(word, "--") && len(word) > 2 {
				in.strays = append(in.strays, name)
			}
			afterParameter = name == "parameters" || name == "parameter-overrides"
		}
	}
	return fault
}

// readFlag reads one flag and its values, and returns the words that are left.
func (in *invocation) readFlag(commands []*cli.Command, own map[string]cli.Flag, word string, words []string) ([]string, error) {
	name, value, hasValue := splitFlag(word)
	other := otherToolsFlag(name)
	if own[name] == nil && other.means != "" {
		if meant, _, _ := splitFlag(other.means); own[meant] != nil {
			return in.readFlag(commands, own, other.means+strings.TrimPrefix(strings.TrimLeft(word, "-"), name), words)
		}
	}
	flag := own[name]
	isSwitch := !takesValue(flag) && !other.takesValue
	if isSwitch && !hasValue && len(words) > 0 && (words[0] == "true" || words[0] == "false") { // The CDK CLI takes this form.
		value = words[0]
		hasValue = true
		words = words[1:]
	}
	if opposite := own[oppositeOf(name)]; flag == nil && opposite != nil && !takesValue(opposite) {
		on, err := strconv.ParseBool(value)
		if hasValue && err != nil {
			return words, usagef("--%s must be true or false", name)
		}
		in.options = append(in.options, "--"+opposite.Names()[0]+"="+strconv.FormatBool(hasValue && !on))
		return words, nil
	}
	if flag == nil && !other.harmless {
		return words, in.unknownFlag(commands, own, name)
	}
	if needsValue := takesValue(flag) || (flag == nil && other.takesValue); needsValue && !hasValue {
		if len(words) == 0 {
			return nil, usagef("%s needs a value", word)
		}
		value = words[0]
		words = words[1:]
	} else if !hasValue {
		value = "true"
	}
	if flag == nil {
		in.notes = append(in.notes, dashed(name)+" has no effect: "+other.advice)
		return words, nil
	}
	name = flag.Names()[0]
	if form := lackedForm(flag, value); form != "" {
		return words, usagef("--%s must be %s", name, form)
	}
	in.options = append(in.options, "--"+name+"="+value)
	for len(words) > 0 && continuesList(name, words[0]) {
		in.options = append(in.options, "--"+name+"="+words[0])
		words = words[1:]
	}
	return words, nil
}

// lackedForm describes the form that a flag's value must have, if it lacks it. The parser's own
// error would not say, and would repeat the value, which might be a secret that lost its flag.
func lackedForm(flag cli.Flag, value string) string {
	switch flag.(type) {
	case *cli.BoolFlag:
		if _, err := strconv.ParseBool(value); err != nil {
			return "true or false"
		}
	case *cli.IntFlag:
		if _, err := strconv.ParseInt(value, 0, 0); err != nil {
			return "a whole number"
		}
	case *cli.DurationFlag:
		if _, err := time.ParseDuration(value); err != nil {
			return "a duration with its unit, such as 90s, 15m or 24h"
		}
	}
	return ""
}

// oppositeOf turns X into no-X, and no-X into X. Both other CLIs take either form of a switch.
func oppositeOf(name string) string {
	if positive, negated := strings.CutPrefix(name, "no-"); negated {
		return positive
	}
	return "no-" + name
}

// continuesList reports whether a word is one more value of a flag that takes several, as in the
// SAM CLI. No stack's name looks like any of them.
func continuesList(flag, word string) bool {
	switch flag {
	case "capabilities":
		return strings.HasPrefix(word, "CAPABILITY_")
	case "parameters", "parameter-overrides", "tags":
		return !isFlag(word) && (strings.Contains(word, "=") || strings.HasPrefix(word, "file://"))
	}
	return false
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

// unknownFlag never repeats a flag's value, which might be a secret.
func (in *invocation) unknownFlag(commands []*cli.Command, own map[string]cli.Flag, name string) error {
	start := in.name() + " has no flag " + dashed(name)
	if advice := otherToolsFlag(name).advice; advice != "" {
		return usagef("%s: %s", start, advice)
	}
	var owners []string
	for _, command := range commands {
		if flagsByName(command)[name] != nil {
			owners = append(owners, command.Name)
		}
	}
	if len(owners) > 0 {
		return usagef("%s; it is for %s", start, strings.Join(owners, ", "))
	}
	if nearest := suggest.Nearest(name, maps.Keys(own)); len(nearest) > 1 {
		return usagef("%s; did you mean %q?", start, dashed(nearest))
	}
	return usagef("%s; see `%s --help`", start, in.name())
}

// wantArgs checks the number of a command's arguments. A most of -1 is no bound.
func wantArgs(c *cli.Context, least, most int) error {
	if n := c.NArg(); n < least || (most >= 0 && n > most) {
		return usagef("usage: %s %s", c.Command.HelpName, c.Command.ArgsUsage)
	}
	return nil
}

// oneOf returns a flag's value, which must be among the choices. The first is the default.
func oneOf(c *cli.Context, flag string, choices ...string) (string, error) {
	value := c.String(flag)
	if value == "" {
		return choices[0], nil
	}
	if !slices.Contains(choices, value) {
		return "", usagef("--%s must be %s, not %q", flag, strings.Join(choices, " or "), value)
	}
	return value, nil
}
