package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/synthesis/macro"
)

func (p *program) sweep(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	session, err := p.caller(c)
	if err != nil {
		return err
	}
	var where string
	opts := macro.SweepOptions{OlderThan: macro.DefaultSweepAge, DryRun: c.Bool("dry-run"), StateBucket: c.String("state-bucket"), Confirm: func(stacks []macro.SweptStack) error {
		return p.confirm(c, fmt.Sprintf("this deletes what %d stranded expansions left in %s", len(stacks), where), func() {
			for _, stack := range stacks {
				p.log.Printf("%s %s\n", stack.Region, stack.Name)
			}
		})
	}}
	if c.IsSet("older-than") {
		opts.OlderThan = c.Duration("older-than")
	}
	for _, list := range c.StringSlice("regions") {
		for region := range strings.SplitSeq(list, ",") {
			if region = strings.TrimSpace(region); !regionForm().MatchString(region) {
				return usagef("--regions: %q is no region's name, such as eu-west-1", region)
			}
			opts.Regions = append(opts.Regions, region)
		}
	}
	if len(opts.Regions) > 0 && session.Region() == "" {
		session = session.InRegion(opts.Regions[0])
	}
	id, err := session.Identity(c.Context)
	if err != nil {
		return err
	}
	where = fmt.Sprintf("account %s, region %s", id.Account, cmp.Or(strings.Join(opts.Regions, ", "), session.Region()))
	p.events.Infof("", "sweeping %s", where)
	report, err := macro.Sweep(c.Context, session, opts)
	if len(report.Unlisted) > 0 {
		p.result("unlistedRegions", report.Unlisted, nil)
	}
	p.result("uploads", append([]macro.SweptUpload{}, report.Uploads...), nil)
	p.result("stacks", append([]macro.SweptStack{}, report.Stacks...), func() {
		var rows [][]string
		for _, stack := range report.Stacks {
			rows = append(rows, []string{stack.Region, stack.Name, string(stack.Outcome), stack.Reason})
		}
		for _, upload := range report.Uploads {
			rows = append(rows, []string{upload.Region, upload.Name + " (upload in " + upload.Bucket + ")", string(upload.Outcome), upload.Reason})
		}
		if len(rows) > 0 {
			p.out.Table([]string{"REGION", "STACK", "OUTCOME", "REASON"}, rows)
		} else if err == nil {
			p.log.Printf("no stranded expansion stacks\n")
		}
	})
	return err
}
