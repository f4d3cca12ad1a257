package project

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/unfold/unfold/cmd/unfold/internal/usage"
	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
)

// This file gives a stack's name one meaning for every command. A name has two readings: the
// project's, which is what deploy would act on, and state's, which is the record of that name in
// the default account and region.

// Locate fills in a target's account and region.
func Locate(ctx context.Context, d *deployment.Deployer, t deployment.Target) (deployment.Target, error) {
	stacks, err := d.State(ctx, t)
	return deployment.Target{Name: t.Name, Account: stacks.Account, Region: stacks.Region}, err
}

// TargetsOf names some stacks.
func TargetsOf(stacks []*synthesis.Stack) (targets []deployment.Target) {
	for _, stack := range stacks {
		targets = append(targets, deployment.Target{Name: stack.Name, Account: stack.Account, Region: stack.Region})
	}
	return targets
}

// IsWildcard reports whether a pattern may match several stacks.
func IsWildcard(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// Names reads the project once, for no more than its stacks' names.
func (p *Project) Names(ctx context.Context) (*synthesis.Assembly, error) {
	if p.names == nil && p.namesErr == nil {
		if p.names, p.namesErr = p.Open(ctx, Reading{Online: true, namesOnly: true}); p.namesErr == nil {
			p.names.Close()
		}
	}
	return p.names, p.namesErr
}

// selectInProject returns what deploy would select, without the stacks that those depend on.
func (p *Project) selectInProject(ctx context.Context, patterns []string, all bool) ([]deployment.Target, error) {
	assembly, err := p.Names(ctx)
	if err != nil {
		return nil, err
	}
	if p.StagesByName && assembly.OnlyStages() {
		if len(patterns) == 0 {
			return nil, usage.Errorf("every stack of this app is in a stage, and those must be named: give a pattern such as 'Dev/*', or '**' for them all")
		}
		all = false // It stands for the top-level stacks, and there are none.
	}
	selected, err := assembly.Select(patterns, all, true)
	return TargetsOf(selected), err
}

// Targets finds the stacks that the command's arguments select. --all always means the project's
// stacks, never all that an account holds, and so does a wildcard in a project's folder.
func (p *Project) Targets(ctx context.Context, d *deployment.Deployer, patterns []string) ([]deployment.Target, error) {
	namesProject := p.App != "" || p.namesTemplate()
	switch name := p.StackName; {
	case len(patterns) == 0 && name != "" && !p.ReadsOnly && p.borrowsName():
		return nil, usage.Errorf("%s names the stack %s, but may be about another template than %s: pass --stack-name", p.Settings.File, name, p.Template)
	case len(patterns) == 0 && IsWildcard(name):
		return matchOrItself(ctx, d, name)
	case len(patterns) == 0 && name != "":
		return []deployment.Target{{Name: name}}, nil
	case namesProject || (len(patterns) == 0 && p.HasApp()):
		return p.selectInProject(ctx, patterns, p.All)
	case len(patterns) == 0:
		// A template that was only found has the default name, which any other project may have used.
		return nil, usage.Errorf("name a stack (`unfold state list` shows them), or give --stack-name, --app or --template")
	case p.All && p.HasApp():
		p.console.Events.Warnf("", "--all has no effect, since stacks are named")
	}
	var targets []deployment.Target
	for _, pattern := range patterns {
		found, err := p.resolve(ctx, d, pattern)
		if err != nil {
			return nil, err
		}
		targets = append(targets, slices.DeleteFunc(found, func(t deployment.Target) bool { return slices.Contains(targets, t) })...)
	}
	return targets, nil
}

// namesTemplate reports whether the user named a template, and it was not only found.
func (p *Project) namesTemplate() bool { return p.Template != "" && p.Given(&p.Template) }

// OneOf is Targets for a command that takes one stack.
func (p *Project) OneOf(ctx context.Context, d *deployment.Deployer, patterns []string) (deployment.Target, error) {
	return p.only(p.Targets(ctx, d, patterns))
}

func (p *Project) only(found []deployment.Target, err error) (deployment.Target, error) {
	if err != nil {
		return deployment.Target{}, err
	}
	if len(found) != 1 {
		return deployment.Target{}, usage.Errorf("%s takes one stack, and %d are selected", p.console.Command, len(found))
	}
	return found[0], nil
}

// Deployed returns a Deployer, and the stack that a command's first argument names. With no argument, that is the project's.
func (p *Project) Deployed(ctx context.Context, args []string) (*deployment.Deployer, deployment.Target, error) {
	d, err := p.Deployer("")
	if err != nil {
		return nil, deployment.Target{}, err
	}
	if len(args) == 0 {
		target, err := p.OneOf(ctx, d, nil)
		return d, target, err
	}
	target, err := p.only(p.resolve(ctx, d, args[0]))
	return d, target, err
}

// Record reads the state of the stack that [Project.Deployed] finds, and returns the session of its account and region.
func (p *Project) Record(ctx context.Context, args []string) (*state.Record, *awsx.Session, error) {
	d, target, err := p.Deployed(ctx, args)
	if err != nil {
		return nil, nil, err
	}
	record, err := d.Read(ctx, target)
	if err != nil {
		return nil, nil, err
	}
	session, err := d.Session(ctx, target)
	return record, session, err
}

// TargetsOrAll takes the project's stacks if none is named and there is a project, and otherwise all that state has.
// It is for a command that only reads.
func (p *Project) TargetsOrAll(ctx context.Context, d *deployment.Deployer, patterns []string) ([]deployment.Target, error) {
	if len(patterns) > 0 {
		return p.Targets(ctx, d, patterns)
	}
	if p.HasApp() || p.namesTemplate() || p.StackName != "" {
		p.All = true
		return p.Targets(ctx, d, nil)
	}
	stacks, targets, err := matchInState(ctx, d, "*")
	if err == nil && len(targets) == 0 {
		err = usage.Errorf("there are no stacks in account %s, region %s", stacks.Account, stacks.Region)
	}
	return targets, err
}

func (p *Project) resolve(ctx context.Context, d *deployment.Deployer, pattern string) ([]deployment.Target, error) {
	stackName := p.StackName
	choosesEnvironment := p.ConfigEnv != "" && stackName != "" && !p.Given(&p.StackName)
	switch {
	case len(p.Context) > 0 && !p.HasApp():
		return nil, usage.Errorf("--context is for apps, and there is none here: give --app, or leave it out to work from state alone")
	case pattern == stackName && !IsWildcard(pattern):
		return []deployment.Target{{Name: pattern}}, nil
	case stackName != "" && p.HasApp():
		return nil, usage.Errorf("%s and --stack-name %s could be two stacks; give one of them", pattern, stackName)
	case len(p.Context) > 0 || (IsWildcard(pattern) && (p.HasApp() || p.Template != "")):
		return p.selectInProject(ctx, []string{pattern}, false)
	case choosesEnvironment:
		return nil, usage.Errorf("%s names the stack %s, not %s; name that one, or pass --stack-name %[3]s too", p.Settings.File, stackName, pattern)
	case p.HasApp():
		return p.resolveBesideApp(ctx, d, pattern)
	case IsWildcard(pattern):
		return matchOrItself(ctx, d, pattern)
	}
	return []deployment.Target{{Name: pattern}}, nil
}

// matchOrItself selects from state. A pattern that matches nothing stands for itself.
func matchOrItself(ctx context.Context, d *deployment.Deployer, pattern string) ([]deployment.Target, error) {
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, usage.Errorf("%q is no pattern: %s", pattern, err)
	}
	if _, targets, err := matchInState(ctx, d, pattern); err != nil || len(targets) > 0 {
		return targets, err
	}
	return []deployment.Target{{Name: pattern}}, nil
}

// resolveBesideApp takes the app's reading of a name if it has one, and otherwise state's. If each
// has one, they differ, and the user did not name the app, it refuses.
func (p *Project) resolveBesideApp(ctx context.Context, d *deployment.Deployer, name string) ([]deployment.Target, error) {
	fromState := []deployment.Target{{Name: name}}
	if _, err := p.Names(ctx); err != nil {
		if _, busy := errors.AsType[*synthesis.BusyError](err); !p.ReadsOnly && !busy {
			return nil, usage.Errorf("the app's stacks cannot be listed, so %[1]s may not be the stack that the app means: %[2]s\n"+
				"mend the app, or pass --stack-name %[1]s for the recorded stack of that name", name, awsx.Explain(err))
		}
		return fromState, p.goOnWithoutApp(ctx, err)
	}
	fromApp, noMatch := p.selectInProject(ctx, []string{name}, false)
	switch {
	case noMatch != nil:
		return fromState, nil
	case p.App != "" || slices.Equal(fromApp, fromState):
		return fromApp, nil
	}
	stacks, err := d.State(ctx, deployment.Target{})
	if errors.Is(err, awsx.ErrNoRegion) {
		return fromApp, nil
	} else if err != nil {
		return nil, err
	}
	recorded := deployment.Target{Name: name, Account: stacks.Account, Region: stacks.Region}
	meant := deployment.Target{Name: fromApp[0].Name, Account: cmp.Or(fromApp[0].Account, stacks.Account), Region: cmp.Or(fromApp[0].Region, stacks.Region)}
	if len(fromApp) == 1 && meant == recorded {
		return fromApp, nil
	}
	names, err := stacks.Names(ctx)
	if err != nil || !slices.Contains(names, name) {
		return fromApp, err
	}
	return nil, usage.Errorf("%s could mean two stacks: the app's %s, which deploy would act on, or the recorded %s\n"+
		"for the first, pass the app's --context or --app; for the second, pass --stack-name %[1]s", name, meant.WithPlace(), recorded.WithPlace())
}

// goOnWithoutApp warns that the app gives no reading of names. A run that was interrupted, or that
// found the assembly in use, has not learnt that, and must stop.
func (p *Project) goOnWithoutApp(ctx context.Context, cause error) error {
	if _, busy := errors.AsType[*synthesis.BusyError](cause); busy || ctx.Err() != nil {
		return cause
	}
	p.console.Events.Warnf("", "working from state alone, since the app's stacks cannot be listed: %s", awsx.Explain(cause))
	return nil
}

// matchInState matches a pattern against the stacks that are recorded in the default account and region.
func matchInState(ctx context.Context, d *deployment.Deployer, pattern string) (stacks state.Stacks, targets []deployment.Target, err error) {
	if stacks, err = d.State(ctx, deployment.Target{}); err != nil {
		return stacks, nil, err
	}
	names, err := stacks.Names(ctx)
	for _, name := range names {
		if matched, _ := path.Match(pattern, name); matched {
			targets = append(targets, deployment.Target{Name: name})
		}
	}
	return stacks, targets, err
}

// SplitNested takes STACK[/NESTED] apart. The path of a stack in one of the app's stages has slashes of its own.
func (p *Project) SplitNested(ctx context.Context, argument string) (stack, nested string) {
	stack, nested, _ = strings.Cut(argument, "/")
	if nested == "" || !p.HasApp() || stack == p.StackName {
		return stack, nested
	}
	if assembly, err := p.Names(ctx); err == nil {
		for _, s := range assembly.Stacks {
			if rest, within := strings.CutPrefix(argument+"/", s.ID+"/"); within && len(s.ID) > len(stack) {
				stack = s.ID
				nested = strings.TrimSuffix(rest, "/")
			}
		}
	}
	return stack, nested
}
