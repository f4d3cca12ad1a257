package deployment

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/internal/tree"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// applying is the forward part of a deploy, over a whole tree of stacks.
type applying struct {
	*job
	// halt ends at the first failure or interrupt. No step starts after it.
	halt context.Context
	stop context.CancelCauseFunc

	awaited   memo[string, *state.Resource] // by token
	walked    sync.Map                      // state.Path to *unit
	skipped   sync.Map                      // state.Path of the nested stacks that had nothing to do
	deadlines sync.Map                      // state.Path to the context of its TimeoutInMinutes
}

// task is one step with what became of it.
type task struct {
	*analyzer.Step
	token string // announced, or empty
	deps  []*task

	// surprised says that the resource's values are not those that the plan took for known.
	surprised  bool
	start, end time.Duration
	inner      []Timing
}

// cause prefers the first failure to its consequences.
func (a *applying) cause(err error) error {
	if first := context.Cause(a.halt); first != nil {
		return first
	}
	return err
}

// holds reports whether the deployed tree has a resource at the address.
func (a *applying) holds(address state.Address) bool {
	if u, ok := a.walked.Load(address.Stack); ok {
		return u.(*unit).Scope.Resource(address.LogicalID) != nil
	}
	return a.untouched(address.Stack)
}

// untouched reports whether a stack lies within a nested one that needed no change.
func (a *applying) untouched(path state.Path) bool {
	for ; path != state.Root; path = path.Owner().Stack {
		if _, ok := a.skipped.Load(path); ok {
			return true
		}
	}
	return false
}

// announce draws the tokens of a stack's steps. One entry then tells recovery
// all that may happen, so that steps need not wait for the journal one by one.
func (a *applying) announce(u *unit, plan *analyzer.Plan) (map[state.Address]string, state.Entry) {
	e := state.Entry{Frames: map[state.Path]*state.Frame{u.Path: u.frame(&a.secrets)}, Planned: map[state.Address]string{}}
	for _, s := range plan.Steps {
		if s.Displaces != nil {
			e.Put = append(e.Put, edited(s.Displaces, func(res *state.Resource) { res.Phase, res.Disposal = state.Displaced, s.UpdateReplacePolicy }))
		}
		if s.TakesOver() {
			e.Put = append(e.Put, edited(s.Prior, func(res *state.Resource) { res.Address, res.Phase, res.Disposal = s.Address, state.Live, "" }))
		}
		if makesCalls(s) && s.Type != analyzer.NestedStack {
			e.Planned[s.Address] = state.NewToken()
		}
	}
	return e.Planned, e
}

// walkUnit applies one stack's steps and resolves its outputs. It returns the critical path.
func (a *applying) walkUnit(u *unit, plan *analyzer.Plan, tokens map[state.Address]string, waits context.Context) ([]Timing, error) {
	a.walked.Store(u.Path, u)
	announced := u.answers.values()
	var tasks []*task
	var nodes []node
	index := map[state.Address]int{}
	for _, s := range plan.Steps {
		if s.Action == analyzer.Delete || s.Action == analyzer.Retain {
			continue
		}
		t := &task{Step: s, token: tokens[s.Address]}
		n := node{lane: laneOf(s.Type), run: func() error { return a.perform(u, t, announced, waits) }}
		if makesCalls(s) {
			n.cost = costOf(s.Type)
		}
		for _, dep := range s.DependsOn {
			t.deps, n.deps = append(t.deps, tasks[index[dep]]), append(n.deps, index[dep])
		}
		index[s.Address] = len(tasks)
		tasks, nodes = append(tasks, t), append(nodes, n)
		a.run.sources.Store(s.Address, a.sourceOf(u, s))
	}
	err := firstOf(append(a.site.pool.walk(nodes), context.Cause(waits)))
	if err != nil {
		return criticalPath(tasks), err
	}

	outputs, err := a.resolver(u, nil, nil).Outputs()
	if err != nil {
		return criticalPath(tasks), err
	}
	frame := u.frame(&a.secrets)
	frame.Outputs = map[string]state.Output{}
	for _, out := range outputs {
		value, _ := out.Value.(string)
		frame.Outputs[out.Name] = state.Output{Value: value, Export: out.Export, Description: out.Description}
	}
	a.offer(u.Path, outputs)
	a.run.writer.Append(state.Entry{Frames: map[state.Path]*state.Frame{u.Path: frame}})
	return criticalPath(tasks), nil
}

func (a *applying) sourceOf(u *unit, s *analyzer.Step) string {
	if path, ok := u.Scope.Resource(s.Address.LogicalID).Metadata.Get("aws:cdk:path").Scalar(); ok {
		return path
	}
	if path := a.stack.ConstructPaths[s.Address.LogicalID]; path != "" && u.Path == state.Root {
		return path
	}
	return s.Pos.String()
}

// resolver resolves against the live record. It sets novel on reading anything that is not in announced.
func (a *applying) resolver(u *unit, announced map[state.Question]any, novel *atomic.Bool) analyzer.Resolver {
	return analyzer.Resolver{Stack: u.Stack, Path: u.Path, Tags: u.Tags,
		Ask: func(q state.Question) (any, error) {
			if _, known := announced[q]; !known && novel != nil {
				novel.Store(true)
			}
			if value, ok := a.ownExport(u, q); ok {
				return value, nil
			}
			return a.ask(a.run.calls, u, q)
		},
		Value: func(id, attribute string) (any, error) {
			res := a.run.live(state.Address{Stack: u.Path, LogicalID: id})
			if _, has := res.Attributes[attribute]; !has && attribute != "" && res.Type != analyzer.NestedStack {
				var err error
				if res, err = a.awaited.get(res.Token, func() (*state.Resource, error) { return a.run.await(res) }); err != nil {
					return nil, err
				}
			}
			if res.NoEcho {
				tree.EachString(res.Attributes, u.Scope.AddSecret)
			}
			return analyzer.ValueOf(res, attribute)
		},
	}
}

// perform takes one step, now that all that it depends on is done.
func (a *applying) perform(u *unit, t *task, announced map[state.Question]any, waits context.Context) (err error) {
	r := a.run
	if err := r.stopped(); err != nil {
		a.stop(err)
	}
	if waits.Err() != nil {
		return errSkipped
	}
	defer func() {
		if err != nil {
			a.stop(err)
		}
	}()

	prior, planned := r.live(t.Address), makesCalls(t.Step)
	s := t.Step
	var novel atomic.Bool
	if planned || slices.ContainsFunc(t.deps, func(dep *task) bool { return dep.surprised }) {
		if s, err = a.decide(u, t, a.resolver(u, announced, &novel), prior); err != nil {
			action := analyzer.Update
			if planned {
				action = t.Action
			}
			return r.observe(string(action), t.Address, t.Type, func() error { return err })
		}
	}
	if !makesCalls(s) {
		if s.Type == analyzer.NestedStack {
			a.skipped.Store(s.Address.Child(), true)
		}
		if noted := declared(prior, s); s.Action == analyzer.Record || !slices.Equal(prior.DependsOn, s.DependsOn) {
			r.put(noted)
		}
		if planned {
			r.phase("deploy", -1)
		}
		return nil
	}
	if !planned {
		r.phase("deploy", 1)
	}

	t.start = time.Since(a.clock.began)
	defer func() { t.end = time.Since(a.clock.began) }()
	return r.observe(string(s.Action), s.Address, s.Type, func() error {
		var res *state.Resource
		if s.Type == analyzer.NestedStack {
			res, err = a.deployNested(u, t, s, waits)
		} else {
			res, err = a.change(u, t, s, t.token != "" && !novel.Load(), waits)
		}
		if err != nil {
			return err
		}
		t.surprised = prior == nil || prior.Ref != res.Ref || !analyzer.Same(prior.Attributes, res.Attributes)
		// Recovery can find a new resource again, but not the values that an update gave.
		if len(u.Graph.Dependents(s.Address.LogicalID)) > 0 && t.surprised && (s.Action == analyzer.Update || !a.recoverable(res)) {
			return r.writer.Sync()
		}
		return nil
	})
}

// decide resolves a step afresh and checks it as the planner did.
func (a *applying) decide(u *unit, t *task, resolver analyzer.Resolver, prior *state.Resource) (*analyzer.Step, error) {
	s, err := resolver.Step(t.Address.LogicalID)
	if err != nil {
		return nil, err
	}
	if template.HasUnknown(s.Properties) {
		return nil, errors.New("a property's value is still unknown")
	}
	s.Prior, s.Clears, s.Secrets = prior, t.Clears, a.secrets.within(s.Properties)
	if s.Type == analyzer.NestedStack {
		err := s.Decide(analyzer.NestedServer())
		if !makesCalls(s) && makesCalls(t.Step) {
			s.Action = analyzer.Update
		}
		return s, err
	}
	sv := servers{a.run.calls, a.site.tiers}
	server, err := sv.For(s.Type, s.Properties, prior)
	if err == nil {
		err = s.Decide(server)
	}
	if err == nil && !a.site.opts.IgnoreUpdatePolicy {
		err = s.CheckUpdatePolicy(server)
	}
	if err == nil {
		err = s.CheckSnapshot(sv.Of)
	}
	if err == nil {
		err = a.approve(a.halt, &analyzer.Plan{Steps: []*analyzer.Step{s}})
	}
	return s, err
}

func (a *applying) recoverable(res *state.Resource) bool {
	server, err := servers{a.run.calls, a.site.tiers}.Of(res)
	return err == nil && !server.WriteAhead && res.Type != analyzer.NestedStack
}
