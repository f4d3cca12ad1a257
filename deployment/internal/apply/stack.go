package apply

import (
	"context"
	"slices"
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/calls"
	"github.com/unfold/unfold/deployment/internal/facts"
	"github.com/unfold/unfold/deployment/internal/lifecycle"
	"github.com/unfold/unfold/deployment/internal/progress"
	"github.com/unfold/unfold/deployment/internal/walk"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/internal/parallel"
	"github.com/unfold/unfold/internal/value"
	"github.com/unfold/unfold/state"
)

// limits is the pair of contexts that bound a stack's steps. It is only ever an argument.
type limits struct {
	// work ends on an interrupt, or at a nested stack's time-out. It ends the waits of steps that have started.
	work context.Context
	// starting also ends at the first failure anywhere in the tree. No step starts after it.
	starting context.Context
}

// task is one step with what became of it.
type task struct {
	step *analyzer.Step
	// token is the one that was announced, or empty.
	token string
	deps  []*task

	// namedEarly says that some dependent may start once the resource exists.
	namedEarly bool
	// precedesCalls says that the plan has calls for a resource that depends on this one, however indirectly.
	precedesCalls bool
	// isWayOut says that it is a route which a function needs only once it is invoked.
	isWayOut bool
	// early is the resource as it was recorded before it was ready, if its dependents were released then.
	early *state.Resource
	// release lets the dependents start. It is set when the task starts.
	release func()
	// behind holds what may not be ready, of the resource and all that it depends on. It does not change once dependents have started.
	behind    unready
	succeeded chan struct{}

	// valuesChanged says that the resource's values are not those that the plan took for known.
	valuesChanged bool
	start, end    time.Duration
	// inner is the critical path of a nested stack.
	inner []progress.Timing
}

// stackWalk takes the steps of one stack.
type stackWalk struct {
	tree  *tree
	stack *loader.Stack
	tasks []*task
	byID  map[string]*task
	// inherited is what may not be ready behind a nested stack. Any of its resources may need it.
	inherited unready
	// allExist, if set, is told what is not ready once the outputs of a nested stack are known.
	allExist func(unready) error
	// hasUsers says that something depends on this nested stack, or on one that holds it.
	hasUsers bool
	// announced holds the answers that were in the announcement. Recovery knows no others.
	announced map[state.Question]any
}

func newStackWalk(t *tree, stack *loader.Stack, plan *analyzer.Plan, tokens lifecycle.Tokens) *stackWalk {
	w := &stackWalk{tree: t, stack: stack, announced: stack.Answers(), byID: map[string]*task{}}
	for _, s := range plan.Steps {
		if s.Removes() {
			continue
		}
		next := &task{step: s, token: tokens[s.Address], behind: unready{}, succeeded: make(chan struct{})}
		for _, address := range s.DependsOn {
			if dep, planned := w.byID[address.LogicalID]; planned {
				next.deps = append(next.deps, dep)
			}
		}
		w.byID[s.Address.LogicalID] = next
		w.tasks = append(w.tasks, next)
		if s.MakesCalls() && facts.IsWayOut(s.Type) {
			t.addWayOut(next)
		}
		t.opts.Stack.Reporter.Declared(s.Address, w.sourceOf(s))
	}
	for _, user := range slices.Backward(w.tasks) {
		for _, dep := range user.deps {
			dep.precedesCalls = dep.precedesCalls || user.precedesCalls || user.step.MakesCalls()
		}
	}
	return w
}

func (w *stackWalk) sourceOf(s *analyzer.Step) string {
	if s.ConstructPath != "" {
		return s.ConstructPath
	}
	if path := w.tree.opts.ConstructPaths[s.Address.LogicalID]; path != "" && s.Address.Stack == state.Root {
		return path
	}
	return s.Pos.String()
}

// run takes the steps and resolves the outputs. It returns the critical path.
func (w *stackWalk) run(limit limits) ([]progress.Timing, error) {
	opts := w.tree.opts
	path := w.stack.Inputs.Path
	w.tree.result.note(func() { w.tree.result.walked[path] = w.stack })
	failures := opts.Pool.Walk(w.graph(limit))
	critical := criticalPath(w.tasks)
	if err := parallel.First(append(failures, context.Cause(limit.starting))); err != nil {
		return critical, err
	}
	return critical, w.resolveOutputs(limit)
}

func (w *stackWalk) resolveOutputs(limit limits) error {
	outputs, err := w.resolver(limit, &reads{}).Outputs()
	if err != nil {
		return err
	}
	w.tree.opts.Planner.Links.SetOutputs(w.stack.Inputs.Path, outputs)
	w.tree.opts.Stack.RecordFrame(w.stack.Inputs.Path, w.stack.Frame(outputs))
	return nil
}

// isUsed reports whether any step comes after that of a resource.
func (w *stackWalk) isUsed(s *analyzer.Step) bool {
	return w.hasUsers || len(w.stack.Graph.Dependents(s.Address.LogicalID)) > 0
}

// start takes a step unless the deploy has stopped, and stops the deploy if the step fails.
func (w *stackWalk) start(limit limits, t *task, release func()) error {
	if err := w.tree.opts.Stack.Stopped(limit.starting); err != nil {
		w.tree.halt(err)
		return walk.ErrSkipped
	}
	t.release = release
	if err := w.take(limit, t); err != nil {
		return w.halting(err)
	}
	close(t.succeeded)
	return nil
}

// reads says what resolving a step has read.
type reads struct {
	// unannounced says that it read something that recovery could not read again.
	unannounced bool
	// otherStack says that it read an export or an output.
	otherStack bool
}

// resolver resolves against the live record, and notes in seen what it reads.
func (w *stackWalk) resolver(limit limits, seen *reads) analyzer.Resolver {
	opts := w.tree.opts
	ask := func(q state.Question) (any, error) {
		if _, known := w.announced[q]; !known {
			seen.unannounced = true
		}
		seen.otherStack = seen.otherStack || q.Kind == state.AskExport || q.Kind == state.AskOutput
		if value, ok := opts.Planner.Links.Answer(w.stack.Inputs.Path, q); ok {
			return value, nil
		}
		return w.stack.Ask(opts.Stack.Calls(limit.work), q)
	}
	value := func(id, attribute string) (any, error) {
		res, err := w.current(limit, id, attribute, seen)
		if err != nil {
			return nil, err
		}
		return w.stack.ValuesOf(func(state.Address) *state.Resource { return res })(id, attribute)
	}
	return w.stack.Resolver(ask, value)
}

// current returns a resource once it has an up-to-date value for an attribute, if it will ever have one.
func (w *stackWalk) current(limit limits, id, attribute string, seen *reads) (*state.Resource, error) {
	stack := w.tree.opts.Stack
	res := stack.Live(state.Address{Stack: w.stack.Inputs.Path, LogicalID: id})
	if res == nil || attribute == "" || res.Type == analyzer.NestedStack {
		return res, nil
	}
	if late := facts.Of(res.Type).Late; slices.Contains(late, attribute) && !calls.LeftUnready(res) {
		seen.unannounced = true
		return stack.Reread(limit.work, res, late)
	}
	if _, has := res.Attributes[attribute]; !has && w.byID[id].namedEarly {
		if err := w.byID[id].awaitEnd(limit.starting); err != nil {
			return nil, err
		}
		res = stack.Live(res.Address)
	}
	if now, has := res.Attributes[attribute]; has {
		// Recovery may have only the early record, and does not read a recorded resource again.
		if early := w.byID[id].early; early != nil && !value.Equal(early.Attributes[attribute], now) {
			seen.unannounced = true
		}
		return res, nil
	}
	return w.tree.await(limit.work, res)
}
