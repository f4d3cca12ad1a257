package main

import (
	"cmp"
	"errors"
	"maps"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/view"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/synthesis/macro"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

// local is a template as far as it can be taken with no account.
type local struct {
	prepared *synthesis.Prepared
	root     *template.Node
	env      template.Env
	inputs   template.Inputs
	// skipped holds the macros that cannot run here.
	skipped *expand.IncompleteError
}

// loadLocal reads a stack and expands it by the local route. Its error is the macro's if one was skipped.
func (p *program) loadLocal(c *cli.Context, stack deployment.Stack, allowMissing bool) (*local, error) {
	env := template.NewEnv(cmp.Or(c.String("account"), stack.Account),
		cmp.Or(c.String("region"), stack.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")), cmp.Or(c.String("stack-name"), stack.Name))
	env.NotificationARNs = stack.NotificationARNs
	prepared, err := stack.Prepare(c.Context, env)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	maps.Copy(values, stack.Stack.Parameters)
	maps.Copy(values, stack.Parameters)
	return p.expandLocal(c, prepared, env, template.Inputs{Values: values, AllowMissing: allowMissing, OnSecret: p.secrets.Add})
}

func (p *program) expandLocal(c *cli.Context, prepared *synthesis.Prepared, env template.Env, in template.Inputs) (*local, error) {
	expander := macro.New(macro.Options{LocalOnly: true})
	defer expander.Close()
	l := &local{prepared: prepared, env: env, inputs: in}
	var err error
	l.root, err = expander.Expand(c.Context, macro.Request{Root: prepared.Root, Env: env, Parameters: in.Values, Unknown: in.Unknown,
		AllowMissing: in.AllowMissing, OnSecret: in.OnSecret, ReadLocal: prepared.ReadLocal})
	l.skipped, _ = errors.AsType[*expand.IncompleteError](err)
	return l, err
}

func (l *local) check() (*analyzer.Stack, template.Diagnostics) {
	return analyzer.Validate(l.root, analyzer.ValidateOptions{Env: l.env, Inputs: l.inputs, Unexpanded: l.skipped != nil})
}

// checked loads the one stack that a command shows.
func (p *program) checked(c *cli.Context, allowMissing bool) (*analyzer.Stack, error) {
	_, stack, err := p.chooseOne(c, false)
	if err != nil {
		return nil, err
	}
	l, err := p.loadLocal(c, stack, allowMissing)
	if err != nil {
		return nil, err
	}
	checked, faults := l.check()
	if faults.HasErrors() {
		return nil, faults.Err()
	}
	for _, warning := range faults {
		p.events.Warnf("", "%s: %s", warning.Pos, warning.Message)
	}
	return checked, nil
}

func (p *program) render(c *cli.Context) error {
	stack, err := p.checked(c, false)
	if err != nil {
		return err
	}
	rendering, err := analyzer.Render(stack.Scope)
	if err != nil {
		return err
	}
	for id, res := range rendering.Resources {
		res.Properties = p.secrets.Value(res.Properties).(map[string]any)
		rendering.Resources[id] = res
	}
	p.result("Resources", rendering.Resources, nil)
	p.result("Outputs", rendering.Outputs, func() { _, _ = p.out.Write(view.JSON(rendering, true)) })
	return nil
}

func (p *program) graph(c *cli.Context) error {
	format, err := oneOf(c, "format", "mermaid", "dot")
	if err != nil {
		return err
	}
	stack, err := p.checked(c, true)
	if err != nil {
		return err
	}
	text, needs := stack.Graph.Mermaid(), map[string][]string{}
	if format == "dot" {
		text = stack.Graph.DOT()
	}
	for _, id := range stack.Graph.Order() {
		needs[id] = append([]string{}, stack.Graph.Dependencies(id)...)
	}
	p.result("dependencies", needs, nil)
	p.result("graph", text, func() { p.out.Printf("%s", text) })
	return nil
}
