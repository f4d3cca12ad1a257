package deployment

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

func exportsOf(frames map[state.Path]*state.Frame) map[string]string {
	exports := map[string]string{}
	for _, frame := range frames {
		for _, out := range frame.Outputs {
			if out.Export != "" {
				exports[out.Export] = out.Value
			}
		}
	}
	return exports
}

// importers names the stacks, but for self, that import an export or are about to.
func importers(records []*state.Record, export, self string) (names []string) {
	for _, record := range records {
		if record.Name != self && slices.ContainsFunc(record.AllFrames(), func(f *state.Frame) bool {
			return slices.ContainsFunc(f.Lookups, func(l state.Lookup) bool { return l.Kind == state.AskExport && l.Name == export })
		}) {
			names = append(names, record.Name)
		}
	}
	return names
}

// checkExports refuses a duplicate export, and a change to one that is in use.
// It returns the dropped exports whose only users this run also frees of them.
//
// It runs on the plan, and again, with plan nil, on the final values and a
// fresh reading of the other stacks. By then our exports are in the journal, so
// of two runs that race for a name at least one sees the other.
func (j *job) checkExports(ctx context.Context, record *state.Record, plan *analyzer.Plan) (lingering map[string]string, err error) {
	old, now := exportsOf(record.Frames), map[string]any{}
	maps.Copy(old, record.Lingering)
	for _, outputs := range j.offers() {
		for _, out := range outputs {
			if _, twice := now[out.Export]; twice && !strings.Contains(out.Export, "${") {
				return nil, refuse("%s exports %s twice", j.Name, out.Export)
			} else if out.Export != "" {
				now[out.Export] = out.Value
			}
		}
	}
	var added, changed []string
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if was, had := old[name]; !had {
			added = append(added, name)
		} else if !template.HasUnknown(now[name]) && was != now[name] {
			changed = append(changed, name)
		}
	}
	incomplete := plan != nil && slices.ContainsFunc(slices.Collect(plan.All()), func(s *analyzer.Step) bool {
		return s.Nested != nil && (s.Nested.Deferred != "" || slices.ContainsFunc(s.Nested.Outputs, func(out template.Output) bool { return strings.Contains(out.Export, "${") }))
	})
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if _, stays := now[name]; !stays && !incomplete {
			changed = append(changed, name)
		}
	}
	if len(added)+len(changed) == 0 {
		return nil, nil
	}

	var records []*state.Record
	if plan != nil {
		err = together(func() (err error) { records, err = j.site.allRecords(ctx); return err },
			func() error { return j.checkForeignExports(ctx, added) })
	} else {
		records, err = j.site.stacks.All(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range added {
		if owner := j.exporter(records, name); owner != "" {
			return nil, refuse("Export with name %s is already exported by stack %s", name, owner)
		}
	}
	lingering = map[string]string{}
	for _, name := range changed {
		users := importers(records, name, j.Name)
		if len(users) == 0 {
			continue
		}
		if _, stays := now[name]; stays {
			return nil, refuse("Export %s cannot be updated as it is in use by %s", name, strings.Join(users, ", "))
		}
		if _, already := record.Lingering[name]; !already && slices.ContainsFunc(users, func(user string) bool { return !j.frees(user, name) }) {
			return nil, refuse("Export %s cannot be deleted as it is in use by %s; remove the import too, and deploy both stacks in one run", name, strings.Join(users, ", "))
		}
		lingering[name] = old[name]
	}
	return lingering, nil
}

func (j *job) checkForeignExports(ctx context.Context, added []string) error {
	if len(added) == 0 || j.site.opts.Macros.LocalOnly {
		return nil
	}
	foreign, err := j.site.foreignExports(ctx)
	if awsx.Denied(err) {
		j.warn("cannot tell whether a CloudFormation stack has the same export names: " + awsx.Explain(err))
		return nil
	}
	for _, name := range added {
		if _, taken := foreign[name]; taken {
			return refuse("Export with name %s is already exported by a CloudFormation stack", name)
		}
	}
	return err
}

// exporter names the other stack that has an export. For one that this run deploys first, its plan counts.
func (j *job) exporter(records []*state.Record, name string) string {
	for _, first := range j.after {
		if _, has := first.exports()[name]; has && first.site == j.site {
			return first.Name
		}
	}
	for _, record := range records {
		if record.Name == j.Name || slices.ContainsFunc(j.after, func(first *job) bool { return first.site == j.site && first.Name == record.Name }) {
			continue
		}
		_, has := exportsOf(record.Frames)[name]
		if record.Change != nil && !has {
			_, has = exportsOf(record.Change.Frames)[name]
		}
		if _, lingers := record.Lingering[name]; has || lingers {
			return record.Name
		}
	}
	return ""
}

// frees reports whether this run deploys a stack with a template that no longer names an export.
func (j *job) frees(stack, export string) bool {
	return slices.ContainsFunc(j.peers, func(peer *job) bool {
		return peer.site == j.site && peer.Name == stack && !slices.Contains(literals(peer.prepared.Root, "Fn::ImportValue"), export)
	})
}

// withdraw ends the lingering exports once the run's other stacks are done with them.
func (j *job) withdraw(ctx context.Context, lingering map[string]string) error {
	for _, peer := range j.peers {
		<-peer.committed
	}
	records, err := j.site.stacks.All(context.WithoutCancel(ctx))
	for name := range lingering {
		if users := importers(records, name, j.Name); len(users) > 0 {
			err = errors.Join(err, missing("Export %s is still in use by %s, so the resources that %s dropped are kept", name, strings.Join(users, ", "), j.Name))
		}
	}
	if err != nil {
		return err
	}
	return j.run.writer.Save(true, func(record *state.Record) { record.Lingering = nil })
}
