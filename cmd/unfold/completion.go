package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

// completion prints a script that holds every command and flag, so completing runs no program.
func (p *program) completion(c *cli.Context) error {
	if err := wantArgs(c, 1, 1); err != nil {
		return err
	}
	c.App.Commands = p.commands() // The app was given only this one.
	var script string
	switch shell := c.Args().First(); shell {
	case "bash":
		script = bashCompletion(c.App.Commands)
	case "zsh":
		script = "autoload -U +X bashcompinit && bashcompinit\n" + bashCompletion(c.App.Commands)
	case "fish":
		var err error
		if script, err = c.App.ToFishCompletion(); err != nil {
			return err
		}
	default:
		return usagef("there is completion for bash, zsh and fish, not %q", shell)
	}
	p.result("script", script, func() { p.out.Printf("%s", script) })
	return nil
}

func bashCompletion(commands []*cli.Command) string {
	var cases strings.Builder
	var add func(path string, commands []*cli.Command)
	add = func(path string, commands []*cli.Command) {
		var names []string
		for _, command := range commands {
			names = append(names, command.Name)
			if len(command.Subcommands) > 0 {
				add(path+command.Name+" ", command.Subcommands)
				continue
			}
			var options []string
			for _, flag := range command.Flags {
				options = append(options, "--"+flag.Names()[0])
			}
			fmt.Fprintf(&cases, "    %q*) [[ $word == -* ]] && words=%q ;;\n", path+command.Name+" ", strings.Join(options, " "))
		}
		fmt.Fprintf(&cases, "    %q*) words=%q ;;\n", path, strings.Join(names, " "))
	}
	add("", commands)
	return `_unfold() {
  local word=${COMP_WORDS[COMP_CWORD]} words= typed= i
  for ((i = 1; i < COMP_CWORD; i++)); do typed+="${COMP_WORDS[i]} "; done
  case $typed in
` + cases.String() + `  esac
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _unfold unfold
`
}
