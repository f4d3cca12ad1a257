package deployment

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/failure"
	"github.com/unfold/unfold/state"
)

// risk is a reason to ask before a step.
type risk int

const (
	mayDestroyData risk = iota
	destroysData
	changesAccess
	takesBack
)

func risksOf(s *analyzer.Step) (risks []risk) {
	access, network := s.Security()
	for r, applies := range []bool{mayDestroyData: s.DestroysData(), destroysData: s.SurelyDestroysData(), changesAccess: access || network, takesBack: s.TakesBack()} {
		if applies {
			risks = append(risks, risk(r))
		}
	}
	return risks
}

// consent remembers what the user has allowed for one stack. Allowing a replacement
// that is only possible is not allowing one that is certain.
type consent struct {
	// pinned says that a digest approved the plan, so that nothing beyond it can be allowed midway.
	pinned bool
	// unplanned lists the stacks of the tree that the plan showed as waiting for earlier work.
	unplanned []state.Path

	mu      sync.Mutex
	allowed map[allowance]bool
}

type allowance struct {
	address state.Address
	risk    risk
}

// beyond returns the steps of a plan that do more than has been allowed, and counts them as asked for.
func (c *consent) beyond(plan *analyzer.Plan) (steps []*analyzer.Step) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.allowed == nil {
		c.allowed = map[allowance]bool{}
	}
	for s := range plan.All() {
		isNew := false
		for _, r := range risksOf(s) {
			isNew = isNew || !c.allowed[allowance{s.Address, r}]
			c.allowed[allowance{s.Address, r}] = true
		}
		if isNew {
			steps = append(steps, s)
		}
	}
	return steps
}

// pin says that a digest approved the plan.
func (c *consent) pin(plan *analyzer.Plan) {
	c.pinned = true
	if plan.Deferred != "" {
		c.unplanned = append(c.unplanned, state.Root)
	}
	for s := range plan.All() {
		if s.Nested != nil && s.Nested.Deferred != "" {
			c.unplanned = append(c.unplanned, s.Address.Child())
		}
	}
}

// mayAsk reports whether a step that the plan did not show may still be put to the user. A digest covers
// the template and inputs of a stack that could not be planned, so its steps may be, unless they destroy data.
func (c *consent) mayAsk(s *analyzer.Step) bool {
	return !c.pinned || (slices.ContainsFunc(c.unplanned, s.Address.Stack.Within) && !s.SurelyDestroysData())
}

// approve asks about the steps that a plan made midway has beyond those already allowed.
func (c *consent) approve(ctx context.Context, t Target, plan *analyzer.Plan, confirm func(context.Context, []*Report) error) error {
	steps := c.beyond(plan)
	if len(steps) == 0 {
		return nil
	}
	for _, s := range steps {
		if !c.mayAsk(s) {
			return failure.Advise(fmt.Errorf("%s now needs to %s %s, which the approved plan did not show as certain", t.Name, s.Action, s.Address),
				"to allow it, deploy without --plan-digest, and give consent when asked or with --yes")
		}
	}
	err := confirm(ctx, []*Report{{Target: t, Outcome: Planned, Plan: &analyzer.Plan{Steps: steps}}})
	return failure.Advise(err, "to allow it, deploy again, and give consent when asked or with --yes")
}

// confirm asks one question at a time.
func (d *Deployer) confirm(ctx context.Context, reports []*Report) error {
	if d.opts.Confirm == nil {
		return refuse("these changes need consent")
	}
	d.asking.Lock()
	defer d.asking.Unlock()
	return d.opts.Confirm(ctx, reports)
}
