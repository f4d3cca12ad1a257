package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/unfold/unfold/deployment"
)

// pipedCodeWait bounds the wait for an MFA code that no person can type. A CI job's input may stay open for ever.
const pipedCodeWait = 15 * time.Second

func atTerminal() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

// ask writes a question and returns the line that answers it. The caller has paused the live view.
func (p *program) ask(ctx context.Context, question string) (string, error) {
	p.asking.Lock()
	defer p.asking.Unlock()
	p.errors.Ask(question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // The end of the input is an empty answer.
		answer <- strings.TrimSpace(line)
	}()
	select {
	case said := <-answer:
		return said, nil
	case <-ctx.Done():
		fmt.Fprintln(p.errors)
		return "", context.Cause(ctx)
	}
}

// confirm gets consent: from --yes, or from a person at a terminal. It never waits where there is none.
func (p *program) confirm(c *cli.Context, what string, show func()) error {
	if c.Bool("yes") {
		return nil
	}
	return p.askConsent(c.Context, what, "there is no terminal to ask at, so pass --yes to consent", show)
}

// askConsent asks a person at a terminal. With none it fails, and gives the advice. show may be nil.
func (p *program) askConsent(ctx context.Context, what, advice string, show func()) (err error) {
	p.progress.Pause(func() {
		if show != nil {
			show()
		}
		if !atTerminal() {
			err = usagef("%s; %s", what, advice)
			return
		}
		var said string
		said, err = p.ask(ctx, strings.ToUpper(what[:1])+what[1:]+". Go on? [y/N]")
		if err == nil && !strings.EqualFold(said, "y") && !strings.EqualFold(said, "yes") {
			err = errors.New("stopped, since consent was not given")
		}
	})
	return err
}

// placesOf names the stacks that a run is about to change, for its prompt.
func placesOf(reports []*deployment.Report) string {
	var places []string
	for _, r := range reports {
		if r.Outcome == deployment.Planned {
			places = append(places, placeOf(r.Target))
		}
	}
	return strings.Join(places, ", ")
}

// askMFACode gets the code for a profile that has mfa_serial, from a person or from a pipe.
func (p *program) askMFACode(ctx context.Context, serial string) (code string, err error) {
	if !atTerminal() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, pipedCodeWait)
		defer cancel()
	}
	p.progress.Pause(func() {
		if code, err = p.ask(ctx, "MFA code for "+serial+":"); err == nil && !atTerminal() {
			fmt.Fprintln(p.errors)
		}
	})
	if code == "" && !errors.Is(err, context.Canceled) {
		return "", usagef("the profile needs an MFA code for %s: run at a terminal, or pass the code on standard input", serial)
	}
	return code, err
}
