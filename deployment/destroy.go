package deployment

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/state"
)

// demolition is the destroy of one stack.
type demolition struct {
	*Report
	site   *site
	run    *run
	record *state.Record
}

// Destroy deletes stacks from their state alone, each after the stacks that
// use it. With dryRun it only plans, and takes no lock.
func (d *Deployer) Destroy(ctx context.Context, targets []Target, dryRun bool) ([]*Report, error) {
	began := time.Now()
	all, reports := make([]*demolition, len(targets)), make([]*Report, len(targets))
	for i, t := range targets {
		reports[i] = &Report{Target: t, Outcome: Skipped}
		all[i] = &demolition{Report: reports[i]}
	}
	defer each(all, func(m *demolition) error {
		if m.run != nil {
			m.run.release()
		}
		m.Elapsed = time.Since(began)
		return nil
	})
	err := joinDistinct(each(all, func(m *demolition) error {
		if m.Err = m.plan(ctx, d, dryRun); m.Err != nil {
			m.Outcome = Failed
		}
		return m.Err
	}))
	if err == nil {
		err = joinDistinct(each(all, func(m *demolition) error { return m.checkUnused(ctx, all) }))
	}
	work := slices.DeleteFunc(slices.Clone(all), func(m *demolition) bool { return m.Outcome != Planned })
	if err == nil {
		for _, m := range work {
			m.warnOfDependents(ctx, all)
		}
	}
	if err != nil || dryRun || len(work) == 0 {
		return reports, err
	}
	if err := d.confirm(ctx, reports); err != nil {
		return reports, err
	}

	nodes := make([]node, len(work))
	for i, m := range work {
		m.Outcome = Skipped
		nodes[i].run = func() error {
			if m.Outcome, m.Err = Destroyed, m.run.destroy(); m.Err != nil {
				m.Outcome = Partial
			}
			return m.Err
		}
		for k, other := range work {
			if other != m && other.uses(m) {
				nodes[i].deps = append(nodes[i].deps, k)
			}
		}
	}
	return reports, joinDistinct(d.pool.walk(acyclic(nodes)))
}

func (m *demolition) plan(ctx context.Context, d *Deployer, dryRun bool) (err error) {
	if m.site, err = d.site(ctx, m.Target); err != nil {
		return err
	}
	m.Account, m.Region = m.site.account, m.site.region
	if !dryRun {
		m.site.expander() // it clears up after killed runs in the background
		m.run, err = m.site.resume(ctx, m.Name, "destroy")
	}
	switch {
	case errors.Is(err, state.ErrNoBucket):
		m.record = &state.Record{}
	case err != nil:
		return err
	case dryRun:
		snap, err := m.site.stacks.Read(ctx, m.Name)
		if err != nil {
			return err
		}
		m.record = snap.Record
		m.site.learnSecrets(m.record)
	default:
		m.record = m.run.writer.Record()
	}
	if m.record.Protected {
		return refuse("%s has termination protection on; deploy it with the protection off first", m.Name)
	}

	m.Plan, m.Outcome = &analyzer.Plan{Steps: everything(m.record), OldOutputs: m.record.Outputs()}, Planned
	if len(m.Plan.Steps) == 0 && len(m.record.Frames) == 0 && m.record.Change == nil {
		m.Outcome = Unchanged
		d.opts.Events.Warnf(m.Name, "there is nothing to destroy in account %s, region %s", m.Account, m.Region)
	}
	for _, s := range m.Plan.Steps {
		if err := s.CheckSnapshot(servers{ctx, m.site.tiers}.Of); err != nil {
			return asRefusal(&ResourceError{Stack: m.Name, Address: s.Address, Type: s.Type, Action: "delete", Err: err})
		}
	}
	return nil
}

// resume locks a stack and recovers its state. It returns the run, to be released, even beside an error.
func (s *site) resume(ctx context.Context, name, operation string) (*run, error) {
	r, err := s.hold(ctx, name, state.LockOptions{Operation: operation, NoCreate: true})
	if err != nil {
		return nil, err
	}
	if _, err := r.open(nil); err != nil {
		return r, err
	}
	return r, r.recover()
}

func everything(record *state.Record) []*analyzer.Step {
	return analyzer.Removals(record, record.Sorted(state.Live, state.Displaced, state.Obsolete))
}

// uses reports whether m's stack depends on other's.
func (m *demolition) uses(other *demolition) bool {
	exports := other.exports()
	return slices.Contains(m.record.DependsOn, other.Name) || slices.ContainsFunc(m.record.AllFrames(), func(f *state.Frame) bool {
		return slices.ContainsFunc(f.Lookups, func(l state.Lookup) bool {
			return l.Kind == state.AskExport && m.site == other.site && slices.Contains(exports, l.Name) ||
				l.Kind == state.AskOutput && l.Stack == other.Name
		})
	})
}

func (m *demolition) exports() []string {
	exports := exportsOf(m.record.Frames)
	maps.Copy(exports, m.record.Lingering)
	return slices.Sorted(maps.Keys(exports))
}

// checkUnused refuses to destroy a stack whose export another, which stays, imports.
func (m *demolition) checkUnused(ctx context.Context, all []*demolition) error {
	for _, name := range m.exports() {
		records, err := m.site.allRecords(ctx)
		if err != nil {
			return err
		}
		users := slices.DeleteFunc(importers(records, name, m.Name), func(user string) bool {
			return slices.ContainsFunc(all, func(other *demolition) bool { return other.site == m.site && other.Name == user })
		})
		if len(users) > 0 {
			m.Outcome, m.Err = Failed, refuse("Export %s cannot be deleted as it is in use by %s", name, strings.Join(users, ", "))
			return m.Err
		}
	}
	return nil
}

// warnOfDependents names the stacks that stay, and use this one in a way that
// does not forbid its end: by Fn::GetStackOutput, or by the assembly's order.
func (m *demolition) warnOfDependents(ctx context.Context, all []*demolition) {
	if len(m.record.Outputs()) == 0 {
		return
	}
	records, _ := m.site.allRecords(ctx) // a warning is no reason to need the other stacks' state
	for _, record := range records {
		goes := slices.ContainsFunc(all, func(other *demolition) bool { return other.site == m.site && other.Name == record.Name })
		if !goes && len(record.Frames) > 0 && (&demolition{site: m.site, record: record}).uses(m) {
			m.site.opts.Events.Warnf(m.Name, "%s depends on this stack, and is not being destroyed", record.Name)
		}
	}
}

// destroy is a commit of the empty template, and the clean-up that follows it.
func (r *run) destroy() error {
	if err := r.stopped(); err != nil {
		return err
	}
	var obsolete []*state.Resource
	for _, s := range everything(r.writer.Record()) {
		obsolete = append(obsolete, edited(s.Prior, func(res *state.Resource) { res.Phase, res.Disposal = state.Obsolete, s.Disposal }))
	}
	if err := r.writer.Save(true, func(record *state.Record) {
		record.Change, record.Frames, record.Lingering = nil, nil, nil
		record.Apply(state.Entry{Put: obsolete})
	}); err != nil {
		return err
	}
	failed := r.cleanUp(obsolete)
	if failed == nil {
		r.pruneRetained()
	}
	if err := joinDistinct([]error{failed, r.writer.Save(false, nil)}); err != nil {
		return leftovers(r.name, err)
	}
	return nil
}

// Rollback returns a partly applied stack to its last good state.
func (d *Deployer) Rollback(ctx context.Context, t Target) (*Report, error) {
	report, began := &Report{Target: t, Outcome: Failed}, time.Now()
	report.Err = d.locked(ctx, t, "rollback", func(r *run) error {
		report.Account, report.Region = r.account, r.region
		r.expander() // it clears up after killed runs in the background
		if err := r.recover(); err != nil {
			return err
		}
		defer func() { report.Outputs = outputValues(r.writer.Record()) }()
		record := r.writer.Record()
		if record.Empty() {
			return r.noSuchStack(t.Name)
		}
		if record.Change == nil {
			report.Outcome = Unchanged
			d.opts.Events.Infof(t.Name, "no deploy is left partly applied, so there is nothing to roll back")
			return nil
		}
		if err := r.rollBack(); err != nil {
			report.Outcome = Partial
			return err
		}
		report.Outcome = RolledBack
		return nil
	})
	report.Elapsed = time.Since(began)
	return report, report.Err
}

// locked runs do with a stack's lock held and its state open.
func (d *Deployer) locked(ctx context.Context, t Target, operation string, do func(*run) error) error {
	s, err := d.site(ctx, t)
	if err != nil {
		return err
	}
	r, err := s.hold(ctx, t.Name, state.LockOptions{Operation: operation, NoCreate: operation != "import"})
	if errors.Is(err, state.ErrNoBucket) {
		return s.noSuchStack(t.Name)
	} else if err != nil {
		return err
	}
	defer r.release()
	if _, err := r.open(nil); err != nil {
		return err
	}
	return do(r)
}
