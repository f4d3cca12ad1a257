package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/unfold/unfold/cmd/unfold/internal/project"
	"github.com/unfold/unfold/cmd/unfold/internal/usage"
	"github.com/unfold/unfold/cmd/unfold/internal/view"
	"github.com/unfold/unfold/deployment"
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
	// Changes is what the run did to the resources. It is absent midway through a run, and where the run's start was not read.
	Changes *state.Changes `json:"changes,omitempty"`
}

type historyOptions struct {
	restore string
	limit   int
}

var stateHistoryCommand = command{
	name:    "history",
	args:    "[STACK]",
	usage:   "show how each run on a stack ended, or bring an earlier state back",
	example: "unfold state history Api",
	setup: func(f *flags) action {
		o := historyOptions{limit: 20}
		f.NoVariable().Text(&o.restore, "restore", "make this `VERSION` the current one; no resource changes")
		f.Count(&o.limit, "limit", "read the newest `N` versions of the state (default: 20)")
		f.changesState()
		return o.run
	},
}

func (o *historyOptions) run(ctx context.Context, p *project.Project, out *view.Console, args []string) error {
	p.ReadsOnly = o.restore == ""
	d, target, err := p.Deployed(ctx, args)
	if err != nil {
		return err
	}
	if o.restore != "" {
		return restore(ctx, out, d, target, o.restore)
	}
	stacks, err := d.State(ctx, target)
	if err != nil {
		return err
	}
	revisions, err := stacks.History(ctx, target.Name, o.limit)
	if err != nil {
		return err
	}
	if len(revisions) == 0 {
		return usage.Errorf("%s has no history in account %s, region %s", target.Name, stacks.Account, stacks.Region)
	}
	endings, err := stacks.Endings(ctx, target.Name, revisions)
	if err != nil {
		return err
	}
	var list []recordedVersion
	for i, rev := range revisions {
		v := recordedVersion{Version: rev.Version, Modified: rev.Modified, Removed: endings[i].Removed}
		if rev.Record != nil {
			v.Stack = new(summary(rev.Record))
			v.Stack.Outcome = endings[i].Outcome
		}
		list = append(list, v)
	}
	addChanges(list, revisions, len(revisions) < o.limit)
	var rows [][]string
	for _, v := range list {
		if !v.isMidway() || out.Verbose {
			rows = append(rows, v.row())
		}
	}
	out.Result("versions", list, func() {
		out.Out.Table([]string{"VERSION", "WRITTEN", "OPERATION", "STATUS", "RESOURCES", "OUTCOME", "BY", "PRINCIPAL", "ACCEPTED RISKS", "COMMIT", "CHANGES"}, rows)
	})
	return nil
}

// addChanges compares each run's last version with the run's before it. isWhole says that the list reaches back to the first.
func addChanges(list []recordedVersion, revisions []state.Revision, isWhole bool) {
	var before []*state.Resource
	isKnown := isWhole
	for i, v := range slices.Backward(list) {
		record := revisions[i].Record
		switch {
		case record == nil:
			isKnown = false
		case v.isMidway() && !isKnown && record.Change != nil:
			before = record.Committed()
			isKnown = true
		case !v.isMidway():
			after := record.Sorted(state.Live)
			if v.Removed {
				after = nil
			}
			if isKnown {
				list[i].Changes = new(state.Compare(before, after))
			}
			before = after
			isKnown = true
		}
	}
}

// describeChanges names the first few resources, each after its sign in a plan.
func describeChanges(changes *state.Changes) string {
	if changes == nil {
		return "-"
	}
	var all []string
	for i, addresses := range [][]string{changes.Removed, changes.Replaced, changes.Updated, changes.Added} {
		for _, address := range addresses {
			all = append(all, []string{"-", "±", "~", "+"}[i]+address)
		}
	}
	const shown = 2
	if len(all) > shown {
		all = append(all[:shown], fmt.Sprintf("and %d more", len(all)-shown))
	}
	return cmp.Or(strings.Join(all, " "), "none")
}

func shortCommit(commit string) string {
	hash, state, isDirty := strings.Cut(commit, "-")
	if isDirty {
		return fmt.Sprintf("%.7s-%s", hash, state)
	}
	return fmt.Sprintf("%.7s", hash)
}

// isMidway reports whether the version's run went on to write another.
func (v recordedVersion) isMidway() bool {
	return v.Stack != nil && v.Stack.Status == state.StatusInProgress && v.Stack.Outcome == ""
}

func (v recordedVersion) row() []string {
	written := v.Modified.Format(time.RFC3339)
	s := v.Stack
	if s == nil {
		return []string{v.Version, written, "", "unreadable", "", "", "", "", "", "", ""}
	}
	status := string(s.Status)
	resources := s.Resources
	if v.Removed {
		status = "gone"
		resources = 0
	}
	return []string{
		v.Version, written, s.Operation, status, strconv.Itoa(resources),
		cmp.Or(s.Outcome, "-"), s.UpdatedBy, cmp.Or(s.Principal, "-"), cmp.Or(strings.Join(s.AcceptedRisks, ","), "-"),
		cmp.Or(shortCommit(s.Commit), "-"), describeChanges(v.Changes),
	}
}

// restore makes an earlier version of a stack's record the current one.
func restore(ctx context.Context, out *view.Console, d *deployment.Deployer, target deployment.Target, version string) error {
	where, err := project.Locate(ctx, d, target)
	if err != nil {
		return err
	}
	what := fmt.Sprintf("this replaces the state of %s with version %s, which knows nothing of later updates", where.WithPlace(), version)
	if err := out.Confirm(ctx, what, nil); err != nil {
		return err
	}
	if err := d.Restore(ctx, target, version); err != nil {
		return err
	}
	out.Result("restored", version, func() {
		out.Out.Printf("restored version %s; `unfold deploy --refresh` finds what has gone since\n", version)
	})
	return nil
}
