package project

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/unfold/unfold/cmd/unfold/internal/usage"
	"github.com/unfold/unfold/cmd/unfold/internal/view"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/lazyregexp"
	"github.com/unfold/unfold/internal/projectfile"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/template"
)

// Guide asks for the stack's name, region and parameters, and offers to save them.
func (p *Project) Guide(ctx context.Context) (err error) {
	if p.Template == "" {
		return usage.Errorf("--guided is for templates, and there is none here: give --template")
	}
	root, err := template.Load(p.Template)
	if err != nil {
		return err
	}
	declared, _ := template.DecodeUnexpanded(root) // The deploy reports any fault.
	given, _, err := p.Values()
	if err != nil {
		return err
	}
	if p.StackName, err = p.console.AskFor(ctx, "Stack name", cmp.Or(p.StackName, nameOfFolder(p.Template))); err != nil {
		return err
	}
	if _, err := synthesis.FromTemplate(p.Template, p.StackName, p.Output); err != nil {
		return err
	}
	if p.Region, err = p.console.AskFor(ctx, "Region", cmp.Or(p.Region, p.usualRegion(ctx), "us-east-1")); err != nil {
		return err
	}
	if !awsx.IsRegion(p.Region) {
		return usage.Errorf("%q is no region's name, such as eu-west-1", p.Region)
	}
	answers := projectfile.Answers{StackName: p.StackName, Region: p.Region, Parameters: map[string]string{}}
	if p.Given(&p.Profile) {
		answers.Profile = p.Profile
	}
	p.answered = map[string]string{}
	for _, parameter := range declared.Parameters {
		if err := p.askParameter(ctx, parameter, given, answers.Parameters); err != nil {
			return err
		}
	}
	return p.offerToSave(ctx, answers)
}

// askParameter notes a parameter's value for this run, and in toSave if it is no secret. It refuses a value that the template forbids.
func (p *Project) askParameter(ctx context.Context, parameter *template.Parameter, given, toSave map[string]string) error {
	if parameter.NoEcho {
		value, err := p.console.AskForSecret(ctx, "Parameter "+parameter.Name+" (not shown or saved; leave it empty to keep its value)")
		if err != nil || value == "" {
			return err
		}
		if saved, isSaved := p.Settings.Parameters[parameter.Name]; isSaved && saved != value {
			return usage.Errorf("%s gives %s another value, which the next deploy would put back: remove or change it there", p.Settings.File, parameter.Name)
		}
		p.answered[parameter.Name] = value
		return parameter.Check(value)
	}
	usual, hasUsual := parameter.Given(given)
	value, err := p.console.AskFor(ctx, "Parameter "+parameter.Name, usual)
	if err != nil || (value == "" && !hasUsual) {
		return err
	}
	p.answered[parameter.Name] = value
	if saved, isSaved := p.Settings.Parameters[parameter.Name]; !isSaved || saved != value {
		toSave[parameter.Name] = value
	}
	return parameter.Check(value)
}

func (p *Project) offerToSave(ctx context.Context, answers projectfile.Answers) error {
	path := p.SAMConfig()
	if p.DryRun || p.NoConfig {
		return nil
	}
	if filepath.Ext(path) != ".toml" {
		p.console.Events.Infof("", "these answers are for this run alone, since unfold does not edit %s", path)
		return nil
	}
	environment := cmp.Or(p.ConfigEnv, projectfile.DefaultEnvironment)
	save, err := p.console.AskFor(ctx, fmt.Sprintf("Save these in %s, under [%s]? (y or n)", path, environment), "y")
	if err != nil || !view.IsYes(save) {
		return err
	}
	if err := projectfile.SaveSAM(path, environment, answers); err != nil {
		return usage.Error{Err: err}
	}
	p.Settings.Inputs = append(p.Settings.Inputs, path)
	return nil
}

// usualRegion returns the region of the caller's AWS configuration, or "".
func (p *Project) usualRegion(ctx context.Context) string {
	if p.Sandbox {
		return regionOfShell()
	}
	session, err := p.loadSession(ctx)
	if err != nil {
		return "" // The deploy reports it.
	}
	return session.Region()
}

var notInNames = lazyregexp.New(`^[^A-Za-z]+|[^A-Za-z0-9]+`)

// nameOfFolder suggests a stack's name that other projects are unlikely to have.
func nameOfFolder(templatePath string) string {
	path, _ := filepath.Abs(templatePath)
	return strings.Trim(notInNames().ReplaceAllString(filepath.Base(filepath.Dir(path)), "-"), "-")
}
