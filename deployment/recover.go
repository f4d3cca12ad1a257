package deployment

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// recover makes the record true again after a run that was killed or cut off.
// It finds what that run may have made, and finishes the deletes that it began.
func (r *run) recover() error {
	record := r.writer.Record()
	if record.Journal == "" && !slices.ContainsFunc(record.Sorted(), func(res *state.Resource) bool { return res.Phase == state.Creating || res.Deleting || updating(res) }) {
		return nil
	}
	done := r.opts.Events.Task(r.name, "recover an interrupted run")
	err := r.writer.Save(true, nil)
	if err == nil {
		err = r.settle(record)
	}
	if err == nil {
		err = r.writer.Save(false, func(record *state.Record) {
			if record.Change != nil {
				record.Change.Planned = nil
			}
		})
	}
	if err != nil {
		done("failed")
		return partlyApplied(r.name, errors.Join(err, r.writer.Sync()))
	}
	done("done")
	return nil
}

func (r *run) settle(record *state.Record) error {
	deleting := slices.DeleteFunc(record.Sorted(), func(res *state.Resource) bool { return !res.Deleting })
	if err := r.walk(inOrder(deleting, true, func(res *state.Resource) error {
		if err := r.resumeDelete(res); unsettled(err) {
			return r.blame("delete", res.Address, res.Type, err)
		}
		return nil // one that AWS refuses stays on record, for the run itself to try and report
	})); err != nil {
		return err
	}
	if err := r.probeCreating(); err != nil || record.Change == nil {
		return err
	}
	return errors.Join(each(slices.Collect(maps.Keys(record.Change.Frames)), func(path state.Path) error {
		return r.replayPlanned(path, record.Change)
	})...)
}

// probeCreating finds out about each create, and each noted update, that has no known result.
func (r *run) probeCreating() error {
	var nodes []node
	for _, res := range r.writer.Record().Sorted() {
		if res.Phase == state.Creating {
			nodes = append(nodes, node{lane: laneOf(res.Type), run: func() error { return r.probe(res) }})
		} else if updating(res) {
			nodes = append(nodes, node{lane: laneOf(res.Type), run: func() error { return r.resumeUpdate(res) }})
		}
	}
	return r.walk(nodes)
}

// probe records the resource that a create made, if it made one.
func (r *run) probe(res *state.Resource) error {
	c, err := r.creation(res, false)
	if err != nil {
		return r.blame("check", res.Address, res.Type, err)
	}
	r.takeNotes(c, &res)
	result, err := c.Find(r.calls, c.Request)
	broken := err != nil && result.ID != ""
	if err == nil && !c.Traits().WriteAhead {
		// Only for the attributes that dependents were given: the next deploy finishes it in any case.
		if result, err = finish(r.calls, c, result); !unsettled(err) {
			err = nil
		}
	}
	switch {
	case unsettled(err) || awsx.Denied(err) && !broken:
		return r.blame("check", res.Address, res.Type, err)
	case err != nil && !broken:
		if !errors.Is(err, provider.ErrNotFound) { // AWS refuses the very name, so it would have refused the create
			r.opts.Events.Infof(r.name, "%s was not created: %s", res.Address, awsx.Explain(err))
		}
		r.writer.Append(state.Entry{Settled: &res.Address, Drop: []string{res.Token}})
		return nil
	}
	r.opts.Events.Infof(r.name, "found %s, which an earlier attempt created", res.Address)
	r.install(edited(r.record(res, c, result), func(res *state.Resource) { res.Broken, res.Incomplete = broken, !broken }), res.UpdateReplacePolicy)
	return nil
}

// replayPlanned works out each announced step of one stack from the template
// that the killed run recorded, as that run would have, and looks for its effect.
func (r *run) replayPlanned(path state.Path, change *state.Change) error {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(change.Planned)), func(a state.Address) bool { return a.Stack == path }) {
		return nil
	}
	var secrets noEcho
	resolver, err := r.rebind(path, change.Frames[path], &secrets)
	if err != nil {
		return fmt.Errorf("reading the template that the interrupted run recorded: %w", err)
	}
	order := resolver.Graph.Order()
	nodes, index := make([]node, len(order)), map[string]int{}
	for i, id := range order {
		index[id] = i
		for _, dep := range resolver.Graph.Dependencies(id) {
			nodes[i].deps = append(nodes[i].deps, index[dep])
		}
		nodes[i].lane = laneOf(resolver.Scope.Resource(id).Type)
		nodes[i].run = func() error {
			token, planned := change.Planned[state.Address{Stack: path, LogicalID: id}]
			if !planned {
				return nil
			}
			s, err := resolver.Step(id)
			if err != nil || slices.ContainsFunc(s.DependsOn, func(dep state.Address) bool { return r.live(dep) == nil }) {
				return nil // the step cannot have started
			}
			s.Prior, s.Secrets = r.live(s.Address), secrets.within(s.Properties)
			return r.replayStep(s, token)
		}
	}
	return r.walk(nodes)
}

func (r *run) replayStep(s *analyzer.Step, token string) error {
	server, err := servers{r.calls, r.tiers}.For(s.Type, s.Properties, s.Prior)
	if unsettled(err) || awsx.Denied(err) {
		return r.blame("check", s.Address, s.Type, err)
	}
	if err != nil || server.WriteAhead || s.Decide(server) != nil {
		return nil // it was refused, or would have journaled its own start
	}
	switch {
	case s.Action == analyzer.Create || s.Action == analyzer.Replace && !s.DeleteFirst || s.Action == analyzer.Replace && analyzer.Retains(s.Disposal):
		return r.probe(newResource(s, token))
	case s.Action == analyzer.Update && s.Prior.Attempted == nil && !s.Prior.Imported && !sameConfig(s.Prior.Config, s.Config):
		r.writer.Append(state.Entry{Settled: &s.Address, Put: []*state.Resource{
			edited(s.Prior, func(res *state.Resource) { res.Attempted = &s.Config })}})
	}
	return nil
}

// rebind returns a resolver for a recorded frame. It reads nothing from outside.
func (r *run) rebind(path state.Path, frame *state.Frame, secrets *noEcho) (analyzer.Resolver, error) {
	resolver := analyzer.Resolver{Path: path, Tags: frame.Tags, Stack: &analyzer.Stack{}}
	answers := map[state.Question]string{}
	for _, l := range frame.Lookups {
		answers[l.Question] = l.Value
	}
	recorded := func(q state.Question) (string, error) {
		if value, ok := answers[q]; ok {
			return value, nil
		}
		return "", missing("%s was not recorded", q.Name)
	}
	resolver.Ask = func(q state.Question) (any, error) { return recorded(q) }
	resolver.Value = func(id, attribute string) (any, error) {
		if res := r.live(state.Address{Stack: path, LogicalID: id}); res != nil {
			return analyzer.ValueOf(res, attribute)
		}
		return nil, missing("%s was not created", id)
	}

	root, err := template.Parse(frame.Name, frame.Template)
	if err != nil {
		return resolver, err
	}
	env := r.stackEnv(r.name, path)
	env.NotificationARNs = frame.NotificationARNs
	// The template passed every check when it was recorded; a later release's new checks must not stop recovery.
	decoded, _ := template.Decode(root)
	resolver.Scope, _ = template.Bind(decoded, env, template.Inputs{
		Values: frame.Parameters,
		SSM:    func(name string) (string, error) { return recorded(state.Question{Kind: state.AskSSM, Name: name}) },
		OnSecret: func(value string) {
			secrets.add(value)
			r.opts.Secrets.Add(value)
		},
	})
	for _, secret := range frame.Secrets {
		resolver.Scope.AddSecret(secret)
	}
	resolver.Graph, err = analyzer.NewGraph(resolver.Scope)
	return resolver, err
}
