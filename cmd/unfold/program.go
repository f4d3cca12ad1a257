package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/event"
	"github.com/unfold/unfold/internal/redact"
	"github.com/unfold/unfold/internal/view"
	"github.com/unfold/unfold/template"
)

// program is one run of the command.
type program struct {
	secrets *redact.Secrets
	// out takes results. With --json it discards them, and fields is printed at the end.
	out, log view.Screen
	json     bool
	fields   map[string]any
	// last holds what is printed once the live view has closed.
	last []func()

	command  string
	progress *view.Progress
	events   event.Sink
	aws      *awsx.Session
	closers  []func()
}

func run(ctx context.Context, args []string) int {
	p := &program{secrets: &redact.Secrets{}, fields: map[string]any{}}
	p.out, p.log = view.NewScreen(os.Stdout, p.secrets), view.NewScreen(os.Stderr, p.secrets)
	dropEmptyVariables()
	cli.FlagStringer = describeFlag
	app := &cli.App{
		Name: "unfold", HelpName: "unfold", Version: versionText(), Commands: p.commands(), HideHelpCommand: true,
		Usage:                     "deploy CDK apps and CloudFormation templates straight through AWS's service APIs",
		Description:               "Example:\n\n  unfold deploy -t template.yaml --sandbox\n\nA flag can also be set by its variable: --state-bucket by UNFOLD_STATE_BUCKET.",
		DisableSliceFlagSeparator: true, OnUsageError: onUsageError,
		ExitErrHandler: func(*cli.Context, error) {}, // the default exits at once, skipping clean-up
	}
	ordered, err := reorder(app.Commands, args)
	if err == nil {
		err = app.RunContext(ctx, append([]string{"unfold"}, ordered...))
	}
	if p.progress == nil && err != nil { // the flags were not parsed
		p.json, err = slices.Contains(args, "--json") || os.Getenv("UNFOLD_JSON") == "true" || os.Getenv("UNFOLD_JSON") == "1", usageError{err}
	}
	for _, closer := range slices.Backward(p.closers) {
		closer()
	}
	for _, show := range p.last {
		show()
	}
	return p.conclude(ctx, err)
}

// begin sets up what every command shares.
func (p *program) begin(c *cli.Context) error {
	p.command = strings.TrimPrefix(c.Command.HelpName, "unfold ")
	if p.json = c.Bool("json"); p.json {
		p.out.Writer = io.Discard
	}
	p.progress = view.NewProgress(p.log)
	p.events = p.progress.Show
	p.closers = append(p.closers, p.progress.Close)
	if path := c.String("events"); path != "" {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return usagef("--events: %w", err)
		}
		lines := view.Events(file, p.secrets)
		p.events = func(e event.Event) { p.progress.Show(e); lines(e) }
		p.closers = append(p.closers, func() { _ = file.Close() })
	}
	unwatch := context.AfterFunc(c.Context, func() {
		p.events.Warnf("", "interrupted: finishing the calls in flight; interrupt again to stop at once")
	})
	p.closers = append(p.closers, func() { unwatch() })

	for _, name := range []string{"macro-cache-ttl", "macro-timeout", "lock-timeout", "older-than"} {
		if c.Duration(name) < 0 {
			return usagef("--%s cannot be negative", name)
		}
	}
	for _, name := range []string{"concurrency", "limit"} {
		if c.IsSet(name) && c.Int(name) < 1 {
			return usagef("--%s must be at least 1", name)
		}
	}
	return nil
}

// result sets a field of the JSON document, and what is printed in its place without --json.
func (p *program) result(field string, value any, show func()) {
	p.fields[field] = value
	if show != nil {
		p.last = append(p.last, show)
	}
}

func (p *program) conclude(ctx context.Context, err error) int {
	code, kind := classify(ctx, err)
	if err != nil && !errors.Is(err, errChanges) && !is[reported](err) {
		p.log.Error(awsx.Explain(err))
	}
	if !p.json {
		return code
	}
	document := map[string]any{"version": view.Version, "command": p.command, "ok": err == nil, "exitCode": code}
	maps.Copy(document, p.fields)
	if err != nil {
		failure := map[string]any{"kind": kind, "message": p.secrets.Text(awsx.Explain(err))}
		if faults, ok := errors.AsType[template.Diagnostics](err); ok {
			failure["diagnostics"] = p.masked(faults)
		}
		document["error"] = failure
	}
	_, _ = os.Stdout.Write(view.JSON(document, true))
	return code
}

// reported is an error that its command has already shown.
type reported struct{ error }

func (e reported) Unwrap() error { return e.error }

func (p *program) masked(faults template.Diagnostics) template.Diagnostics {
	shown := append(template.Diagnostics{}, faults...)
	for i := range shown {
		shown[i].Message = p.secrets.Text(shown[i].Message)
	}
	return shown
}

// confirm gets consent: from --yes, or from a person at a terminal. It never waits where there is none.
func (p *program) confirm(c *cli.Context, what string, show func()) (err error) {
	if c.Bool("yes") {
		return nil
	}
	p.progress.Pause(func() {
		if show != nil {
			show()
		}
		if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stderr.Fd())) {
			err = usagef("%s; there is no terminal to ask at, so pass --yes to consent", what)
			return
		}
		p.log.Printf("%s. Go on? [y/N] ", strings.ToUpper(what[:1])+what[1:])
		answer := make(chan string, 1)
		go func() {
			line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
			answer <- strings.ToLower(strings.TrimSpace(line))
		}()
		select {
		case said := <-answer:
			if said != "y" && said != "yes" {
				err = errors.New("stopped, since consent was not given")
			}
		case <-c.Done():
			fmt.Fprintln(p.log)
			err = context.Cause(c.Context)
		}
	})
	return err
}
