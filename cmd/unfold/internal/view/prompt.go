package view

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/unfold/unfold/cmd/unfold/internal/usage"
	"github.com/unfold/unfold/deployment"
)

// pipedCodeWait bounds the wait for an MFA code that no person can type. A CI job's input may stay open for ever.
const pipedCodeWait = 15 * time.Second

func atTerminal() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

// errNoAnswer means that the input ended before an answer.
var errNoAnswer = usage.Errorf("the input ended before every question was answered")

// ask writes a question and returns the line that answers it. The caller has paused the live view.
func (c *Console) ask(ctx context.Context, question string, readLine func() (string, error)) (string, error) {
	c.asking.Lock()
	defer c.asking.Unlock()
	c.Errors.Ask(question)
	answer := make(chan string, 1)
	go func() {
		defer close(answer)
		if line, err := readLine(); err == nil || line != "" {
			answer <- strings.TrimRight(line, "\r\n")
		}
	}()
	select {
	case said, answered := <-answer:
		if !answered || !atTerminal() {
			fmt.Fprintln(c.Errors) // Nothing has echoed the end of the line.
		}
		if !answered {
			return "", errNoAnswer
		}
		return said, nil
	case <-ctx.Done():
		fmt.Fprintln(c.Errors)
		return "", context.Cause(ctx)
	}
}

func (c *Console) readLine() (string, error) { return c.answers.ReadString('\n') }

// AskFor gets a value from a person or from a pipe. An empty answer takes the usual one.
func (c *Console) AskFor(ctx context.Context, what, usual string) (said string, err error) {
	if usual != "" {
		what += " [" + usual + "]"
	}
	c.Live.Pause(func() { said, err = c.ask(ctx, what+":", c.readLine) })
	return cmp.Or(strings.TrimSpace(said), usual), err
}

// AskForSecret is AskFor for a value that a terminal must not echo.
func (c *Console) AskForSecret(ctx context.Context, what string) (said string, err error) {
	read := c.readLine
	terminal := int(os.Stdin.Fd())
	if before, err := term.GetState(terminal); err == nil {
		defer func() { _ = term.Restore(terminal, before) }() // An interruption would leave the echo off.
		read = func() (string, error) {
			secret, err := term.ReadPassword(terminal)
			fmt.Fprintln(c.Errors)
			return string(secret), err
		}
	}
	c.Live.Pause(func() { said, err = c.ask(ctx, what+":", read) })
	c.Secrets.Add(said)
	return said, err
}

// IsYes reports whether an answer gives consent.
func IsYes(said string) bool {
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(said)))
}

// Confirm gets consent: from --yes, or from a person at a terminal. It never waits where there is none.
func (c *Console) Confirm(ctx context.Context, what string, show func()) error {
	if c.Yes {
		return nil
	}
	return c.AskConsent(ctx, what, "there is no terminal to ask at, so pass --yes to consent", show)
}

// AskConsent asks a person at a terminal. With none it fails, and gives the advice. show may be nil.
func (c *Console) AskConsent(ctx context.Context, what, advice string, show func()) (err error) {
	c.Live.Pause(func() {
		if show != nil {
			show()
		}
		if !atTerminal() {
			err = usage.Errorf("%s; %s", what, advice)
			return
		}
		var said string
		said, err = c.ask(ctx, strings.ToUpper(what[:1])+what[1:]+". Go on? [y/N]", c.readLine)
		if errors.Is(err, errNoAnswer) || (err == nil && !IsYes(said)) {
			err = errors.New("stopped, since consent was not given")
		}
	})
	return err
}

// PlacesOf names the stacks that a run is about to change, for its prompt.
func PlacesOf(reports []*deployment.Report) string {
	var places []string
	for _, r := range reports {
		if r.Outcome == deployment.Planned {
			places = append(places, r.WithPlace())
		}
	}
	return strings.Join(places, ", ")
}

// AskMFACode gets the code for a profile that has mfa_serial, from a person or from a pipe.
func (c *Console) AskMFACode(ctx context.Context, serial string) (code string, err error) {
	if !atTerminal() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, pipedCodeWait)
		defer cancel()
	}
	code, err = c.AskFor(ctx, "MFA code for "+serial, "")
	if code == "" && !errors.Is(err, context.Canceled) {
		return "", usage.Errorf("the profile needs an MFA code for %s: run at a terminal, or pass the code on standard input", serial)
	}
	return code, err
}
