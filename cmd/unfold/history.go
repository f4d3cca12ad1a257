package main

import (
	"cmp"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/state"
)

// recordedVersion is one version of a stack's record, in JSON.
type recordedVersion struct {
	Version  string    `json:"version"`
	Modified time.Time `json:"modified"`
	// Stack is null if the version cannot be read.
	Stack *recordedStack `json:"stack"`
	// Removed says that the run went on to remove the record.
	Removed bool `json:"removed,omitempty"`
}

func (p *program) stateHistory(c *cli.Context) error {
	d, target, err := p.oneStack(c, 0, 1)
	if err != nil {
		return err
	}
	if version := c.String("restore"); version != "" {
		return p.restore(c, d, target, version)
	}
	stacks, err := d.State(c.Context, target)
	if err != nil {
		return err
	}
	revisions, err := stacks.History(c.Context, target.Name, c.Int("limit"))
	if err != nil {
		return err
	}
	if len(revisions) == 0 {
		return usagef("%s has no history in account %s, region %s", target.Name, stacks.Account, stacks.Region)
	}
	endings, err := stacks.Endings(c.Context, target.Name, revisions)
	if err != nil {
		return err
	}
	var list []recordedVersion
	var rows [][]string
	for i, rev := range revisions {
		v := recordedVersion{Version: rev.Version, Modified: rev.Modified, Removed: endings[i].Removed}
		if rev.Record != nil {
			v.Stack = new(summary(rev.Record))
			v.Stack.Outcome = endings[i].Outcome
		}
		list = append(list, v)
		if !v.isMidway() || c.Bool("verbose") {
			rows = append(rows, v.row())
		}
	}
	p.result("versions", list, func() {
		p.out.Table([]string{"VERSION", "WRITTEN", "OPERATION", "STATUS", "RESOURCES", "OUTCOME", "BY", "PRINCIPAL"}, rows)
	})
	return nil
}

// isMidway reports whether the version's run went on to write another.
func (v recordedVersion) isMidway() bool {
	return v.Stack != nil && v.Stack.Status == state.StatusInProgress && v.Stack.Outcome == ""
}

func (v recordedVersion) row() []string {
	written := v.Modified.Format(time.RFC3339)
	s := v.Stack
	if s == nil {
		return []string{v.Version, written, "", "unreadable", "", "", "", ""}
	}
	status := string(s.Status)
	resources := s.Resources
	if v.Removed {
		status = "gone"
		resources = 0
	}
	return []string{v.Version, written, s.Operation, status, strconv.Itoa(resources), cmp.Or(s.Outcome, "-"), s.UpdatedBy, cmp.Or(s.Principal, "-")}
}
