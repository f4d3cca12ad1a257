package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/projectfile"
	"github.com/unfold/unfold/internal/view"
	"github.com/unfold/unfold/state"
)

// stacks reads the app or the template, and returns the selected stacks with a deployer for them.
func (p *program) stacks(c *cli.Context, adjust func(*deployment.Options)) (*deployment.Deployer, []deployment.Stack, error) {
	assembly, err := p.assembly(c, true)
	if err != nil {
		return nil, nil, err
	}
	coversAll := p.command == "diff" || p.command == "refactor"
	all := c.Bool("all") || (coversAll && c.NArg() == 0)
	stacks, err := p.choose(c, assembly, all, c.Bool("exclusively"))
	if err != nil {
		return nil, nil, err
	}
	d, err := p.deployer(c, assembly.Dir, adjust)
	return d, stacks, err
}

func (p *program) deploy(c *cli.Context) error { return p.deployWith(c, func(*deployment.Options) {}) }

// deployWith deploys with options that adjust has had the last word on.
func (p *program) deployWith(c *cli.Context, adjust func(*deployment.Options)) error {
	if c.Bool("dry-run") {
		return p.diff(c)
	}
	outputsFile := c.String("outputs-file")
	if info, err := os.Stat(outputsFile); err == nil && info.IsDir() {
		return usagef("--outputs-file: %s is a folder", outputsFile)
	}
	level, err := oneOf(c, "require-approval", string(projectfile.Broadening), string(projectfile.AnyChange), string(projectfile.Never))
	if err != nil {
		return err
	}
	gate := &approval{program: p, flags: c, level: projectfile.Approval(level)}
	d, stacks, err := p.stacks(c, func(opts *deployment.Options) {
		gate.install(opts)
		adjust(opts)
	})
	if err != nil {
		return err
	}
	gate.deployer = d
	reports, err := d.Deploy(c.Context, stacks, c.String("plan-digest"))
	if err == nil && c.Bool("force") {
		err = d.PublishAssets(c.Context, stacks)
	}
	p.summarise(c, reports)

	outputs := map[string]map[string]string{}
	for _, r := range reports {
		if r.Outcome == deployment.Deployed || (r.Outcome == deployment.Unchanged && err == nil) {
			outputs[r.Name] = r.Outputs
		}
	}
	if outputsFile != "" && (err == nil || len(outputs) > 0) {
		if failed := writeFile(outputsFile, view.JSON(outputs, true)); failed != nil && err == nil {
			return fmt.Errorf("the deploy succeeded, but --outputs-file cannot be written: %w", failed)
		}
	}
	return err
}

// writeFile writes in place, since the path may be a link, a pipe or /dev/stdout.
func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600) // an output may hold a secret
}

func (p *program) diff(c *cli.Context) error {
	format, err := oneOf(c, "format", "text", "markdown")
	if err != nil {
		return err
	}
	d, stacks, err := p.stacks(c, nil)
	if err != nil {
		return err
	}
	reports, err := d.Diff(c.Context, stacks)
	if err != nil {
		return err
	}
	shown := p.describe(c, d, reports)
	digest := deployment.Digest(reports, p.secrets)
	p.result("digest", digest, nil)
	p.result("stacks", shown, func() {
		if c.Bool("timings") {
			p.log.Timings(shown)
		}
		if format == "markdown" {
			_, _ = io.WriteString(p.out, view.Markdown(shown, digest))
			return
		}
		p.out.Plan(shown)
		p.out.Printf("Plan digest: %s\n", digest)
	})
	if approved := c.String("plan-digest"); approved != "" && approved != digest {
		applied, err := hasApplied(c.Context, d, reports, approved)
		if err != nil {
			return err
		}
		if !applied {
			return usagef("the plan's digest is %s, not the approved %s", digest, approved)
		}
		p.result("digest", approved, nil)
		p.events.Infof("", "the plan %s has been applied already", approved)
	}
	if c.Bool("fail") && slices.ContainsFunc(shown, func(s view.Stack) bool { return !s.Empty() }) {
		return errChanges
	}
	return nil
}

// hasApplied reports whether an earlier deploy applied a digest, and left nothing to do.
func hasApplied(ctx context.Context, d *deployment.Deployer, reports []*deployment.Report, digest string) (bool, error) {
	if slices.ContainsFunc(reports, func(r *deployment.Report) bool { return !r.Plan.Empty() }) {
		return false, nil
	}
	for _, r := range reports {
		record, err := d.Read(ctx, r.Target)
		if err != nil || record.Digest == digest {
			return err == nil, err
		}
	}
	return false, nil
}

func (p *program) publishAssets(c *cli.Context) error {
	d, stacks, err := p.stacks(c, nil)
	if err != nil {
		return err
	}
	if err := d.PublishAssets(c.Context, stacks); err != nil {
		return err
	}
	var names []string
	for _, stack := range stacks {
		names = append(names, stack.Name)
	}
	p.result("published", names, func() {
		for _, name := range names {
			p.out.Printf("%s: assets are published\n", name)
		}
	})
	return nil
}

// plainDeployer checks the number of arguments of a command that reads no app.
func (p *program) plainDeployer(c *cli.Context, least, most int) (*deployment.Deployer, error) {
	if err := wantArgs(c, least, most); err != nil {
		return nil, err
	}
	return p.deployer(c, "", nil)
}

func (p *program) signal(c *cli.Context) error {
	status, err := oneOf(c, "status", "SUCCESS", "FAILURE")
	if err != nil {
		return err
	}
	d, target, err := p.oneStack(c, 2, 2)
	if err != nil {
		return err
	}
	where, err := locate(c.Context, d, target)
	if err != nil {
		return err
	}
	p.announce(where)
	host, _ := os.Hostname()
	signal := deployment.Signal{UniqueID: cmp.Or(c.String("unique-id"), host), Success: status == "SUCCESS", Reason: c.String("reason"), Data: c.String("data")}
	if err := d.Signal(c.Context, target, state.ParseAddress(c.Args().Get(1)), signal); err != nil {
		return err
	}
	p.result("uniqueId", signal.UniqueID, func() { p.out.Printf("sent %s as %s\n", status, signal.UniqueID) })
	return nil
}
