package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// reorder puts the command first, then its flags by their long names, then its
// arguments. The parser stops at the first argument, and would take a
// --dry-run that follows a stack's name for another stack.
func reorder(commands []*cli.Command, args []string) (ordered []string, err error) {
	known := map[string]cli.Flag{}
	var index func([]*cli.Command)
	index = func(commands []*cli.Command) {
		for _, command := range commands {
			for _, flag := range command.Flags {
				for _, name := range flag.Names() {
					known[name] = flag
				}
			}
			index(command.Subcommands)
		}
	}
	index(commands)

	var path, options, rest []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			rest = append(rest, args[i+1:]...)
			break
		}
		if !strings.HasPrefix(arg, "-") || arg == "-" {
			at := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(arg) })
			if at >= 0 && len(rest) == 0 {
				path, commands = append(path, arg), commands[at].Subcommands
			} else {
				rest = append(rest, arg)
			}
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		flag, ok := known[name]
		if !ok {
			options = append(options, "--"+name) // without its value, which might be a secret
			continue
		}
		if flag.(cli.DocGenerationFlag).TakesValue() && !hasValue {
			if i++; i == len(args) {
				return path, usagef("%s needs a value", arg)
			}
			value, hasValue = args[i], true
		}
		if arg = "--" + flag.Names()[0]; hasValue {
			arg += "=" + value
		}
		options = append(options, arg)
	}

	asksHelp := slices.Contains(options, "--help") || slices.Contains(options, "--h")
	if len(rest) > 0 && rest[0] == "help" && len(commands) > 0 {
		ordered, err = reorder(commands, append(rest[1:], "--help"))
		return append(path, ordered...), err
	}
	switch {
	case len(commands) > 0 && len(rest) > 0:
		return path, usagef("there is no command %q; see `%s --help`", rest[0], strings.Join(append([]string{"unfold"}, path...), " "))
	case asksHelp:
		return append(path, "--help"), nil
	case len(path) == 0 && slices.Contains(options, "--version"):
		return []string{"--version"}, nil
	case len(commands) > 0:
		return path, usagef("a command is needed; see `%s --help`", strings.Join(append([]string{"unfold"}, path...), " "))
	}
	return slices.Concat(path, options, []string{"--"}, rest), nil
}

// pairs reads repeated KEY=VALUE flags.
func pairs(c *cli.Context, flag string) (map[string]string, error) {
	values := map[string]string{}
	for i, pair := range c.StringSlice(flag) {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, usagef("--%s must be KEY=VALUE, and number %d of them is not", flag, i+1)
		}
		values[key] = value
	}
	return values, nil
}

// wantArgs checks the number of a command's arguments. A most of -1 is no bound.
func wantArgs(c *cli.Context, least, most int) error {
	if n := c.NArg(); n < least || most >= 0 && n > most {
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
