package deployment

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// planning is one pass over a tree of stacks. What the pass would have to wait
// for it notes and takes as unknown, so that all of it can be fetched at once
// and the pass run again: a plan costs one round trip, not one for each look-up.
type planning struct {
	*job
	ctx    context.Context
	record *state.Record
	taken  map[string]bool
	wanted []func()
	// schemas lists the types whose schemas the pass lacked, and doubted those
	// that it may not need, once the other answers show that nothing changes.
	schemas, doubted []string
}

// For implements [analyzer.Servers]. Until a schema is there, any change counts as a possible
// replacement, so that this one pass meets every type that the change could reach.
func (p *planning) For(typeName string, props map[string]any, prior *state.Resource) (analyzer.Server, error) {
	if p.site.tiers.Ready(typeName, props, existing(typeName, prior)) {
		return servers{p.ctx, p.site.tiers}.For(typeName, props, prior)
	}
	if prior != nil && template.HasUnknown(props) {
		p.doubted = append(p.doubted, typeName)
	} else {
		p.schemas = append(p.schemas, typeName)
	}
	return analyzer.Server{
		Replacement: func(old, props map[string]any) (_, maybe []string) {
			return nil, analyzer.ChangedProperties(old, props)
		},
		Claims: func(map[string]any) []string { return nil },
	}, nil
}

// Of implements [analyzer.Servers].
func (p *planning) Of(res *state.Resource) (analyzer.Server, error) {
	return servers{p.ctx, p.site.tiers}.Of(res)
}

// plan compares a unit, and the stacks nested in it, with a record.
func (j *job) plan(ctx context.Context, u *unit, record *state.Record) (*analyzer.Plan, error) {
	for {
		pass := &planning{job: j, ctx: ctx, record: record, taken: map[string]bool{}}
		plan, err := pass.planUnit(u)
		if len(pass.wanted) == 0 {
			pass.schemas = append(pass.schemas, pass.doubted...)
		}
		if len(pass.schemas) > 0 {
			pass.wanted = append(pass.wanted, func() { j.site.tiers.Prefetch(ctx, pass.schemas) })
		}
		if len(pass.wanted) == 0 {
			// What the parameters name may be made by an earlier stack, or for a nested one by its parent. Each is planned again after that.
			if err == nil && !plan.Empty() && !j.pending() {
				err = j.checkAccount(ctx, u)
			}
			return plan, err
		}
		var group errgroup.Group
		group.SetLimit(laneWidth)
		for _, fetch := range pass.wanted {
			group.Go(func() error { fetch(); return nil }) // the next pass meets any error, and knows its position
		}
		_ = group.Wait()
	}
}

func (p *planning) planUnit(u *unit) (*analyzer.Plan, error) {
	wantedBefore := len(p.wanted)
	ask := func(q state.Question) (any, error) {
		if value, ok := p.ownExport(u, q); ok {
			return value, nil
		}
		if u.answers.has(q) {
			return p.ask(p.ctx, u, q)
		}
		p.wanted = append(p.wanted, func() { _, _ = p.ask(p.ctx, u, q) })
		return template.Unknown{Text: "${" + q.Name + "}"}, nil
	}
	plan, err := analyzer.NewPlan(analyzer.Planning{
		Resolver: analyzer.Resolver{Stack: u.Stack, Path: u.Path, Tags: u.Tags, Ask: ask},
		Record:   p.record, Servers: p, Taken: p.taken, IgnoreUpdatePolicy: p.site.opts.IgnoreUpdatePolicy,
		Nest: func(s *analyzer.Step) (*analyzer.Plan, string, error) {
			plan, err := p.planNested(u, s)
			if reason, deferred := errors.AsType[deferredError](err); deferred {
				plan, err = &analyzer.Plan{Deferred: string(reason)}, nil
			}
			return plan, p.site.stackEnv(p.Name, s.Address.Child()).StackID, err
		},
	})
	if err != nil || len(p.wanted) > wantedBefore {
		return plan, err
	}
	p.offer(u.Path, plan.Outputs)
	plan.Settings = p.settings(u, plan)
	return plan, p.checkSignals(u, plan)
}

// ownExport answers from a stack of the same tree that has gone before.
func (j *job) ownExport(u *unit, q state.Question) (any, bool) {
	if q.Kind != state.AskExport {
		return nil, false
	}
	for path, outputs := range j.offers() {
		for _, out := range outputs {
			if out.Export == q.Name && !u.Path.Within(path) {
				return out.Value, true
			}
		}
	}
	return nil, false
}

func (p *planning) planNested(parent *unit, s *analyzer.Step) (*analyzer.Plan, error) {
	in, known, err := nestedInputs(parent, s)
	if err != nil {
		return nil, err
	}
	if !known {
		return nil, deferredError("its template, tags or topics depend on a resource")
	}
	if !p.units.has(in.key()) {
		p.wanted = append(p.wanted, func() { _, _ = p.loadNested(p.ctx, parent, in) })
		return nil, deferredError("it is not loaded yet")
	}
	u, err := p.loadNested(p.ctx, parent, in)
	if err != nil {
		return nil, err
	}
	return p.planUnit(u)
}

// settings describes the changes that no step shows.
func (p *planning) settings(u *unit, plan *analyzer.Plan) (notes []string) {
	old, now := p.record.Frames[u.Path], u.frame(&p.secrets)
	if u.Path == state.Root && p.record.Change != nil {
		notes = append(notes, "finishes a deploy that was left partly applied")
	}
	if u.Path == state.Root && p.record.Protected != p.stack.TerminationProtection {
		notes = append(notes, fmt.Sprintf("termination protection: %t → %t", p.record.Protected, p.stack.TerminationProtection))
	}
	if old == nil {
		return append(notes, "new stack")
	}
	compare := func(kind string, old, now map[string]string) {
		both := maps.Clone(now)
		if both == nil {
			both = map[string]string{}
		}
		maps.Copy(both, old)
		for _, name := range slices.Sorted(maps.Keys(both)) {
			if slices.Contains(u.Unknown, name) {
				notes = append(notes, fmt.Sprintf("%s %s may change", kind, name))
			} else if old[name] != now[name] {
				mask := p.site.opts.Secrets.Text
				notes = append(notes, fmt.Sprintf("%s %s: %q → %q", kind, name, mask(old[name]), mask(now[name])))
			}
		}
	}
	if old.ID != now.ID {
		notes = append(notes, "was moved, and so gets a new name and ID")
	}
	compare("parameter", old.Parameters, now.Parameters)
	compare("tag", old.Tags, now.Tags)
	if !slices.Equal(old.NotificationARNs, now.NotificationARNs) {
		notes = append(notes, fmt.Sprintf("notification topics: %v → %v", old.NotificationARNs, now.NotificationARNs))
	}
	switch {
	case len(notes) > 0 || !plan.Empty():
	case !sameTemplate(old.Template, u):
		notes = append(notes, "the template changed in a part that sets no property, such as Description, Metadata or DependsOn")
	case !slices.Equal(old.Lookups, now.Lookups):
		notes = append(notes, "a value read from outside the stack changed, with no effect on any property")
	case u.Path == state.Root && len(p.record.Lingering) > 0:
		notes = append(notes, "withdraws exports that were still in use")
	}
	return notes
}

// sameTemplate ignores the order of keys.
func sameTemplate(stored []byte, u *unit) bool {
	if bytes.Equal(stored, u.expanded) {
		return true
	}
	old, err := template.Parse("", stored)
	return err == nil && analyzer.Same(old.Value(), u.Scope.Template().Root.Value())
}

// preview loads and plans the job's stack against its record, and checks all that can be checked beforehand.
func (j *job) preview(ctx context.Context) (*analyzer.Plan, error) {
	record := j.record()
	err := j.loadRoot(ctx, record)
	if reason, deferred := errors.AsType[deferredError](err); deferred {
		given := template.NewList(j.prepared.Root, template.FromValue(j.stack.Parameters), template.FromValue(j.stack.Tags))
		return &analyzer.Plan{Deferred: string(reason), Source: given}, nil
	} else if err != nil {
		return nil, err
	}
	defer j.clock.stage("plan")()
	var doubtful []*state.Resource
	if j.site.opts.Refresh {
		doubtful = record.Sorted(state.Live)
	}
	for checked := map[string]bool{}; ; {
		gone, err := j.site.vanished(ctx, j.Name, doubtful)
		if err != nil {
			return nil, err
		}
		if len(gone) > 0 {
			if record, err = j.forget(record, gone); err != nil {
				return nil, err
			}
		}
		j.mu.Lock()
		j.offered = nil
		j.mu.Unlock()
		plan, err := j.plan(ctx, j.root, record)
		if err != nil {
			return nil, asRefusal(err)
		}
		// What a step takes back from outside the stack may have been deleted since.
		doubtful = nil
		for s := range plan.All() {
			if s.TakesOver() && s.Prior.Phase != state.Live && !checked[s.Prior.Token] {
				doubtful, checked[s.Prior.Token] = append(doubtful, s.Prior), true
			}
		}
		if len(doubtful) == 0 {
			_, err := j.checkExports(ctx, record, plan)
			return plan, err
		}
	}
}

// asRefusal marks a plan's fault as the input's, unless AWS or a macro is to blame.
func asRefusal(err error) error {
	if unsettled(err) || isMacroError(err) {
		return err
	}
	return &RefusedError{err}
}

func (j *job) forget(record *state.Record, gone []string) (*state.Record, error) {
	for _, token := range gone {
		j.site.opts.Events.Infof(j.Name, "%s no longer exists", record.Resources[token].Address)
	}
	record = record.Clone()
	record.Apply(state.Entry{Forget: gone})
	if j.run == nil {
		return record, nil
	}
	return record, j.run.writer.Save(false, func(stored *state.Record) { stored.Apply(state.Entry{Forget: gone}) })
}

// vanished returns the tokens of the resources that no longer exist.
func (s *site) vanished(ctx context.Context, stack string, resources []*state.Resource) ([]string, error) {
	isGone := make([]bool, len(resources))
	var nodes []node
	for i, res := range resources {
		if res.Type == analyzer.NestedStack {
			continue
		}
		nodes = append(nodes, node{lane: laneOf(res.Type), run: func() error {
			c, err := s.prepare(ctx, stack, res, false)
			if err == nil {
				_, err = c.Read(ctx, c.Request)
			}
			if isGone[i] = errors.Is(err, provider.ErrNotFound); err == nil || isGone[i] {
				return nil
			}
			return &ResourceError{Stack: stack, Address: res.Address, Type: res.Type, Action: "check", Err: err}
		}})
	}
	if err := firstOf(s.pool.walk(nodes)); err != nil {
		return nil, err
	}
	var gone []string
	for i, res := range resources {
		if isGone[i] {
			gone = append(gone, res.Token)
		}
	}
	return gone, nil
}
