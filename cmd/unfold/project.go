package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/internal/projectfile"
)

func inCDKProject() bool {
	_, err := os.Stat(projectfile.CDKFile)
	return err == nil
}

// readProject gives the flags that were not set the values of the project's own settings. It runs
// before every command, so that all of them mean the same account, region and stack.
func (p *program) readProject(c *cli.Context) (err error) {
	p.settings = &projectfile.Settings{}
	namesConfig := c.String("config-env") != "" || c.String("config-file") != ""
	switch {
	case flagsByName(c.Command)["template"] == nil:
		return nil
	case namesConfig && c.String("app") != "":
		return usagef("--config-env and --config-file are for SAM templates, not for --app")
	case namesConfig:
		err = p.readSAMProject(c)
	case c.String("template") != "":
		if path := findSAMConfig(c); path != "" {
			p.events.Infof("", "%s is not being read, since --template was given; --config-env %s reads it", path, projectfile.DefaultEnvironment)
		}
	case c.String("app") != "" || inCDKProject():
		p.settings, err = projectfile.ReadCDK(".")
	default:
		err = p.readSAMProject(c)
	}
	if err != nil {
		return usageError{err}
	}
	if slices.Contains([]string{"deploy", "diff", "watch", "adopt"}, p.command) {
		for _, warning := range p.settings.Warnings {
			p.events.Warnf("", "%s", warning)
		}
	}
	return p.applySettings(c)
}

// findSAMConfig looks beside the template that was named, and then in the working folder.
func findSAMConfig(c *cli.Context) string {
	return cmp.Or(projectfile.FindSAMConfig(filepath.Dir(c.String("template"))), projectfile.FindSAMConfig("."))
}

func (p *program) readSAMProject(c *cli.Context) (err error) {
	path := cmp.Or(c.String("config-file"), findSAMConfig(c))
	if besideTemplate := filepath.Join(filepath.Dir(c.String("template")), path); c.String("config-file") != "" && !filepath.IsAbs(path) {
		if _, err := os.Stat(besideTemplate); err == nil {
			path = besideTemplate
		}
	}
	switch environment := c.String("config-env"); {
	case path != "":
		if p.settings, err = projectfile.ReadSAM(path, cmp.Or(environment, projectfile.DefaultEnvironment)); err != nil {
			return err
		}
	case environment != "":
		return usagef("--config-env %s needs a samconfig.toml, and there is none here", environment)
	}
	p.settings.Template = cmp.Or(p.settings.Template, projectfile.FindTemplate())
	return nil
}

func (p *program) applySettings(c *cli.Context) error {
	s := p.settings
	ifOn := func(on bool) string {
		if on {
			return "true"
		}
		return ""
	}
	if s.Region != "" && !c.IsSet("region") && !regionForm().MatchString(s.Region) {
		return usagef("%s: %q is no region's name, such as eu-west-1", s.File, s.Region)
	}
	own := flagsByName(c.Command)
	p.fromProject = map[string]bool{}
	var steering []string
	for _, setting := range [][2]string{
		{"stack-name", s.StackName}, {"region", s.Region}, {"profile", s.Profile}, {"template", s.Template},
		{"require-approval", string(s.Approval)}, {"outputs-file", s.OutputsFile},
		{"no-rollback", ifOn(s.NoRollback)}, {"no-lookups", ifOn(s.NoLookups)}, {"dry-run", ifOn(s.DryRun && p.command == "deploy")},
	} {
		flag := setting[0]
		value := setting[1]
		if value == "" || own[flag] == nil || c.IsSet(flag) {
			continue
		}
		if err := c.Set(flag, value); err != nil {
			return err
		}
		p.fromProject[flag] = true
		if slices.Contains([]string{"stack-name", "region", "profile", "dry-run"}, flag) {
			steering = append(steering, strings.TrimSuffix("--"+flag+" "+value, " true"))
		}
	}
	if len(steering) > 0 {
		p.events.Infof("", "from %s: %s", s.File, strings.Join(steering, " "))
	}
	return nil
}

// given returns a flag's value if the user set it, and "" if it is unset or came from the project's settings.
func (p *program) given(c *cli.Context, flag string) string {
	if p.fromProject[flag] {
		return ""
	}
	return c.String(flag)
}
