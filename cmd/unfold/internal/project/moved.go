package project

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/unfold/unfold/cmd/unfold/internal/usage"
	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/projectfile"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
)

// readsConfigUnasked reports whether any samconfig.toml that is read was only found beside a template that the user named.
func (p *Project) readsConfigUnasked() bool {
	return p.namesTemplate() && p.ConfigEnv == "" && p.ConfigFile == "" && !p.Guided
}

// borrowsName reports whether such a file gives its stack's name to another template than its own.
func (p *Project) borrowsName() bool {
	own := filepath.Base(cmp.Or(p.Settings.Template, "template.yaml"))
	named := filepath.Base(p.Template)
	isOwn := strings.TrimSuffix(own, filepath.Ext(own)) == strings.TrimSuffix(named, filepath.Ext(named))
	return p.readsConfigUnasked() && p.Settings.StackName != "" && !p.Given(&p.StackName) && !isOwn
}

// refuseIfMoved stops a script that names its template, and has so far deployed it without the
// samconfig.toml beside it. That file is read now, and may name another stack, region or account.
func (p *Project) refuseIfMoved(ctx context.Context, session *awsx.Session) error {
	without := *p.Options
	for _, field := range []struct{ now, before *string }{
		{now: &p.StackName, before: &without.StackName}, {now: &p.Region, before: &without.Region}, {now: &p.Profile, before: &without.Profile},
	} {
		if !p.Given(field.now) {
			*field.before = ""
		}
	}
	fileSteers := (p.Settings.StackName != "" && without.StackName == "") || without.Region != p.Region || without.Profile != p.Profile
	if !p.readsConfigUnasked() || !fileSteers {
		return nil
	}
	unnamed, err := synthesis.FromTemplate(p.Template, "", p.Output)
	if err != nil {
		return nil //nolint:nilerr // Nothing was deployed under a name that this template cannot have.
	}
	defaultName := unnamed.Stacks[0].Name
	earlier, err := p.sessionWithout(ctx, without, session)
	var before, now deployment.Target
	if err == nil {
		before, err = p.locateWith(ctx, earlier, cmp.Or(without.StackName, defaultName), true)
	}
	if err != nil {
		// If these credentials cannot read that stack, the script has not been deploying it.
		if awsx.Passing(err) || ctx.Err() != nil {
			return err
		}
		return nil
	}
	if now, err = p.locateWith(ctx, session, cmp.Or(p.StackName, defaultName), false); err != nil || now == before {
		return err
	}
	return usage.Errorf("this could mean two stacks: %s, which %s names, or the deployed %s, which the template means by itself\n"+
		"for the first, pass --config-env %s; for the second, pass --no-config",
		now.WithPlace(), p.Settings.File, before.WithPlace(), projectfile.DefaultEnvironment)
}

// sessionWithout returns the session that the run would have with only the region and the profile of some options.
func (p *Project) sessionWithout(ctx context.Context, opts Options, session *awsx.Session) (*awsx.Session, error) {
	if p.Sandbox {
		return session.InRegion(cmp.Or(opts.Region, regionOfShell(), "us-east-1")), nil
	}
	noCode := func(string) (string, error) { return "", errors.New("a script has no MFA code") }
	earlier, err := awsx.LoadWith(ctx, awsx.LoadOptions{Profile: opts.Profile, Region: opts.Region, MFAToken: noCode})
	if err == nil && opts.Profile == p.Profile && earlier.Region() != "" {
		return session.InRegion(earlier.Region()), nil // Its credentials have been found already.
	}
	return earlier, err
}

// locateWith fills in a stack's account and region. If it must be deployed and is not, the error is [state.ErrNotFound].
func (p *Project) locateWith(ctx context.Context, session *awsx.Session, name string, mustBeDeployed bool) (deployment.Target, error) {
	d := deployment.New(deployment.Options{Session: session, Roles: p.Engine.Roles, ExternalID: p.Engine.ExternalID, StateBucket: p.Engine.StateBucket})
	defer d.Close()
	stacks, err := d.State(ctx, deployment.Target{})
	target := deployment.Target{Name: name, Account: stacks.Account, Region: stacks.Region}
	if err != nil || !mustBeDeployed {
		return target, err
	}
	snap, err := stacks.Read(ctx, name)
	if err == nil && (!snap.Exists() || snap.Status() == state.StatusDestroyed) {
		err = state.ErrNotFound
	}
	return target, err
}
