package macro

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

func (j *job) localOptions() expand.Options {
	return expand.Options{
		Env: j.req.Env, Parameters: j.req.Parameters, Unknown: j.req.Unknown, Kept: j.req.Kept, AllowMissing: j.req.AllowMissing,
		SSM: j.req.SSM, OnSecret: j.req.OnSecret,
		Include: func(location string) ([]byte, error) {
			s := j.snippets[location]
			if s == nil {
				return nil, expand.ErrUnavailable
			}
			return s.data, s.err
		},
	}
}

func (j *job) expandLocally(ctx context.Context) (*template.Node, error) {
	opts := j.localOptions()
	opts.Run = func(call expand.Call) (*template.Node, error) {
		if call.Macro.Name != expand.Serverless || !call.Macro.TopLevel {
			return nil, fmt.Errorf("%w: only CloudFormation can run it", expand.ErrUnavailable)
		}
		return j.translateSAM(ctx, call)
	}
	result, err := expand.Template(j.root, opts)
	if err != nil {
		return result, err
	}
	if err := refuseMacros(result); err != nil {
		return nil, err
	}
	return result, nil
}

//go:embed sam.py
var samScript string

// The script's exit codes.
const (
	samMissing = 3
	samRefused = 4
)

// translateSAM runs AWS's own translator, which makes no call for the templates that reach it.
func (j *job) translateSAM(ctx context.Context, call expand.Call) (*template.Node, error) {
	region := j.req.Env.Region
	if region == "" && j.req.AllowMissing {
		region = "us-east-1" // the result will only be checked, and any region serves for that
	}
	switch {
	case region == "":
		return nil, fmt.Errorf("%w: its output depends on the region; pass --region", expand.ErrUnavailable)
	case usesRepositoryApp(call.Fragment):
		return nil, fmt.Errorf("%w: the template uses an application from the Serverless Application Repository", expand.ErrUnavailable)
	}
	fragment := call.Fragment.Clone()
	pinStackIdentity(fragment, j.req.Env) // as on the round trip, so that both give the same logical IDs
	values, unknowns := map[string]any{}, false
	for name, v := range call.TemplateParameters {
		if template.HasUnknown(v) {
			unknowns = true
		} else {
			values[name] = v
		}
	}
	input, err := json.Marshal(map[string]any{"template": fragment, "parameters": values, "region": region})
	if err != nil {
		return nil, err
	}
	output, err := j.runTranslator(ctx, input)
	if err != nil && unknowns && !errors.Is(err, expand.ErrUnavailable) && strings.Contains(strings.ToLower(err.Error()), "parameter") {
		return nil, fmt.Errorf("%w without every parameter's value: %w", expand.ErrUnavailable, err)
	} else if err != nil {
		return nil, err
	}
	var result template.Node
	if err := json.Unmarshal(output, &result); err != nil {
		return nil, fmt.Errorf("reading the SAM translator's output: %w", err)
	}
	return keepPositions(&result, call.Fragment), nil
}

func (j *job) runTranslator(ctx context.Context, input []byte) ([]byte, error) {
	candidates := []string{"python3", "python"}
	if j.opts.Python != "" {
		candidates = []string{j.opts.Python}
	} else if python := os.Getenv("UNFOLD_PYTHON"); python != "" {
		candidates = []string{python}
	}
	ctx, cancel := context.WithTimeout(ctx, j.opts.Timeout)
	defer cancel()
	for _, python := range candidates {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, python, "-W", "ignore", "-c", samScript)
		cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
		output, err := cmd.Output()
		exit, ran := errors.AsType[*exec.ExitError](err)
		switch {
		case err == nil:
			return output, nil
		case ctx.Err() != nil:
			return nil, fmt.Errorf("the SAM translator did not finish: %w", context.Cause(ctx))
		case ran && exit.ExitCode() == samRefused:
			return nil, errors.New(string(output))
		case ran && exit.ExitCode() != samMissing && bytes.Contains(stderr.Bytes(), []byte("Traceback")):
			lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
			return nil, fmt.Errorf("the SAM translator crashed: %s", lines[len(lines)-1])
		}
	}
	return nil, fmt.Errorf("%w: AWS's SAM translator is not installed for %s (pip install aws-sam-translator)",
		expand.ErrUnavailable, strings.Join(candidates, " or "))
}

// usesRepositoryApp reports whether n names an application of the Serverless Application Repository.
func usesRepositoryApp(n *template.Node) bool {
	return holds(n, func(n *template.Node) bool { return n.Get("Location", "ApplicationId") != nil })
}

// holds reports whether any part of n matches.
func holds(n *template.Node, match func(*template.Node) bool) bool {
	found := false
	n.Walk(func(n *template.Node) bool {
		found = found || match(n)
		return !found
	})
	return found
}
