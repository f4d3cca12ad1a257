// Package translator runs AWS's own SAM translator, a Python library, if it is installed.
package translator

import (
	"bytes"
	"context"
	_ "embed" // for the script
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

//go:embed translate.py
var script string

// The script's exit codes.
const (
	exitMissing = 3
	exitRefused = 4
)

// Translator is the translator of one Python. If there is none, its methods return an error
// that wraps [expand.ErrUnavailable] and says how to install it.
type Translator struct {
	// Python is the interpreter. If it is empty, UNFOLD_PYTHON, python3 and python are tried.
	Python string
}

// MissingError says that no Python has the translator.
type MissingError struct{ pythons []string }

func (e *MissingError) Error() string {
	return "AWS's SAM translator is not installed for " + strings.Join(e.pythons, " or ") + " (pip install aws-sam-translator)"
}

// Version returns the translator's version, without the cost of loading it.
func (t Translator) Version(ctx context.Context) (string, error) {
	output, err := t.run(ctx, nil, "version")
	return string(output), err
}

// Translate expands a SAM template, given the values of its parameters. It makes no network
// call, and so refuses a template that needs one. The result has no positions.
func (t Translator) Translate(ctx context.Context, root *template.Node, parameters map[string]any, region string) (*template.Node, error) {
	if UsesRepositoryApp(root) {
		return nil, fmt.Errorf("%w: the template uses an application from the Serverless Application Repository", expand.ErrUnavailable)
	}
	input, err := json.Marshal(map[string]any{"template": root, "parameters": parameters, "region": region})
	if err != nil {
		return nil, err
	}
	output, err := t.run(ctx, input)
	if err != nil {
		return nil, err
	}
	var result template.Node
	if err := json.Unmarshal(output, &result); err != nil {
		return nil, fmt.Errorf("reading the SAM translator's output: %w", err)
	}
	return &result, nil
}

func (t Translator) pythons() []string {
	if t.Python != "" {
		return []string{t.Python}
	}
	if python := os.Getenv("UNFOLD_PYTHON"); python != "" {
		return []string{python}
	}
	return []string{"python3", "python"}
}

func (t Translator) run(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	for _, python := range t.pythons() {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, python, append([]string{"-W", "ignore", "-c", script}, args...)...)
		cmd.Stdin = bytes.NewReader(input)
		cmd.Stderr = &stderr
		output, err := cmd.Output()
		exit, ran := errors.AsType[*exec.ExitError](err)
		switch {
		case err == nil:
			return output, nil
		case ctx.Err() != nil:
			return nil, fmt.Errorf("the SAM translator did not finish: %w", context.Cause(ctx))
		case ran && exit.ExitCode() == exitRefused:
			return nil, errors.New(string(output))
		case ran && exit.ExitCode() != exitMissing && bytes.Contains(stderr.Bytes(), []byte("Traceback")):
			lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
			return nil, fmt.Errorf("the SAM translator crashed: %s", lines[len(lines)-1])
		}
	}
	return nil, fmt.Errorf("%w: %w", expand.ErrUnavailable, &MissingError{t.pythons()})
}

// UsesRepositoryApp reports whether n names an application of the Serverless Application Repository.
func UsesRepositoryApp(n *template.Node) bool {
	found := false
	n.Walk(func(n *template.Node) bool {
		found = found || n.Get("Location", "ApplicationId") != nil
		return !found
	})
	return found
}
