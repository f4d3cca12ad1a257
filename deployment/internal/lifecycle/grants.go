package lifecycle

import (
	"context"
	"sync"
	"time"

	"github.com/unfold/unfold/deployment/internal/facts"
	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/state"
)

// freshGrants remembers when this run last wrote a role, a policy or a profile that each resource depends on.
type freshGrants struct {
	mu sync.Mutex
	// behind holds, for each address, the time of the last grant among that resource and all that it depends on.
	behind map[state.Address]time.Time
	// inStack holds the latest of those times for each stack, with those nested in it.
	inStack map[state.Path]time.Time
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// lastBehind returns the time of the last grant that a resource depends on, or zero.
func (g *freshGrants) lastBehind(res *state.Resource) (last time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, dep := range res.DependsOn {
		last = later(last, g.behind[dep])
	}
	if res.Address.Stack != state.Root {
		last = later(last, g.behind[res.Address.Stack.Owner()])
	}
	return later(last, g.behind[res.Address])
}

// raise says that a grant of that time is behind the resource at an address.
func (g *freshGrants) raise(address state.Address, at time.Time) {
	if at.IsZero() {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.behind == nil {
		g.behind = map[state.Address]time.Time{}
		g.inStack = map[state.Path]time.Time{}
	}
	g.behind[address] = later(g.behind[address], at)
	for path := address.Stack; path != state.Root; path = path.Owner().Stack {
		g.inStack[path] = later(g.inStack[path], at)
	}
	g.inStack[state.Root] = later(g.inStack[state.Root], at)
}

// passOn makes the grants behind a resource count for its dependents.
func (g *freshGrants) passOn(res *state.Resource) { g.raise(res.Address, g.lastBehind(res)) }

// wrote is passOn for a resource that has just been created or updated. live looks up its dependencies.
func (g *freshGrants) wrote(res *state.Resource, live func(state.Address) *state.Resource) {
	g.passOn(res)
	if !facts.Of(res.Type).Grant {
		return
	}
	now := time.Now()
	g.raise(res.Address, now)
	// A policy counts for all who use its role, whether or not they depend on the policy.
	for _, dep := range res.DependsOn {
		if role := live(dep); role != nil && facts.Of(role.Type).Grant {
			g.raise(dep, now)
		}
	}
}

// within returns the time of the last grant behind anything in a nested stack.
func (g *freshGrants) within(path state.Path) time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.inStack[path]
}

// tell sets what a request says of fresh grants.
func (g *freshGrants) tell(r *provider.Request, res *state.Resource, holdBack bool) {
	last := g.lastBehind(res)
	r.FreshGrant = isFresh(last, time.Now())
	r.LastGrant = last
	if r.FreshGrant && holdBack {
		r.GrantsReadyAt = last.Add(r.AWS.Scaled(facts.GrantSpread))
	}
}

func isFresh(grant, at time.Time) bool { return !grant.IsZero() && at.Sub(grant) < facts.GrantPatience }

// retry repeats a call for as long as its refusal may be due to a grant that has yet to spread. With no fresh grant behind it, it fails at once.
func (g *freshGrants) retry(ctx context.Context, r *provider.Request, res *state.Resource, call func() error) error {
	var began time.Time
	var refusal error
	backoff := func(err error, tries int, slept time.Duration) (time.Duration, bool) {
		again := facts.GrantMayExplain(err) && isFresh(g.lastBehind(res), began) && slept < facts.GrantPatience
		if again && tries == 1 {
			r.Waiting("a new role or policy to be seen")
		}
		return min(max(500*time.Millisecond, slept/10), awsx.LongestInterval), again
	}
	_ = r.AWS.Retry(ctx, backoff, func() error { // An interruption leaves the refusal standing.
		began = time.Now()
		refusal = call()
		return refusal
	})
	return refusal
}
