package deployment

import (
	"slices"
	"sync"
	"time"

	"github.com/unfold/unfold/deployment/internal/account"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// future is a value that is set once, and that others wait for.
type future[T any] struct {
	once  sync.Once
	done  chan struct{}
	value T
}

func newFuture[T any]() *future[T] { return &future[T]{done: make(chan struct{})} }

// set has no effect after the first call.
func (f *future[T]) set(value T) {
	f.once.Do(func() {
		f.value = value
		close(f.done)
	})
}

func (f *future[T]) wait() T {
	<-f.done
	return f.value
}

// peer is all that a stack shows the other stacks of its run. Each future is set when the stack is past that stage, however it ended.
type peer struct {
	name  string
	place account.Place
	// formerExports holds what it exported when the run began.
	formerExports map[string]string
	// formerReads holds the outputs of other stacks that it was using then.
	formerReads []outputRead

	// hasUsers says that a later stack of the run depends on it.
	hasUsers bool

	planned, committed *future[stageResult]
	cleanedUp          *future[struct{}]
}

func newPeer(name string) *peer {
	return &peer{name: name, planned: newFuture[stageResult](), committed: newFuture[stageResult](), cleanedUp: newFuture[struct{}]()}
}

// stageResult is a stack as planned, or as committed. It is never changed.
type stageResult struct {
	succeeded bool
	// changes says that the stack has changes to make or, once committed, has made some.
	changes bool
	// deferred says that the stack could not be planned yet, so that its outputs are unknown.
	deferred bool
	outputs  []template.Output
	exports  map[string]any
	// imports names the exports that it will import.
	imports []string
	// lastGrant is when it last wrote a role or a policy.
	lastGrant time.Time
}

// earlierStacks are those that must commit before a stack, at any remove.
type earlierStacks struct {
	peers []*peer
	// deployed says that they have committed. Until then their plans speak for them.
	deployed bool
}

func (e earlierStacks) resultOf(p *peer) stageResult {
	if e.deployed {
		return p.committed.wait()
	}
	return p.planned.wait()
}

// pending reports whether one of them has changes that are not yet deployed. It waits for their plans.
func (e earlierStacks) pending() bool {
	return !e.deployed && slices.ContainsFunc(e.peers, func(p *peer) bool { return p.planned.wait().changes })
}

// find returns the earlier stack of that name in a place, or nil.
func (e earlierStacks) find(name string, there account.Place) *peer {
	for _, p := range e.peers {
		if p.name == name && p.place == there {
			return p
		}
	}
	return nil
}

// answer serves a question about a stack in the place there, if that is one of them: its stored state may be out of date. Otherwise it returns nil.
func (e earlierStacks) answer(q state.Question, there account.Place, asker string) (any, error) {
	switch q.Kind {
	case state.AskOutput:
		if p := e.find(q.Stack, there); p != nil {
			return outputOf(e.resultOf(p), q)
		}
	case state.AskExport:
		return e.export(q.Name, there, asker)
	}
	return nil, nil
}

func outputOf(result stageResult, q state.Question) (any, error) {
	if !result.succeeded || result.deferred {
		return template.UnknownAttr(q.Stack, q.Name), nil
	}
	for _, out := range result.outputs {
		if out.Name == q.Name {
			return out.Value, nil
		}
	}
	return nil, account.NoSuchOutput(q)
}

func (e earlierStacks) export(name string, there account.Place, asker string) (any, error) {
	var droppedBy string
	for _, p := range e.peers {
		result := e.resultOf(p)
		if p.place != there || !result.succeeded || result.deferred {
			continue
		}
		if value, ok := result.exports[name]; ok {
			return value, nil
		}
		if _, had := p.formerExports[name]; had {
			droppedBy = p.name
		}
	}
	if droppedBy != "" {
		return nil, loader.Missing("Export %s cannot be deleted as it is in use by %s: this run removes it from %s, so remove the import too", name, asker, droppedBy)
	}
	return nil, nil
}

// peerSet is all the stacks of a run.
type peerSet struct {
	all []*peer

	mu sync.Mutex
	// waiting maps each stack to the one whose clean-up it waits for.
	waiting map[*peer]*peer
}

func (s *peerSet) find(name string, there account.Place) *peer {
	return earlierStacks{peers: s.all}.find(name, there)
}

func (s *peerSet) has(t Target) bool {
	return s.find(t.Name, account.Place{Account: t.Account, Region: t.Region}) != nil
}

// awaitCleanUp waits until other has cleaned up. It reports false, at once, if other is itself waiting for waiter.
func (s *peerSet) awaitCleanUp(waiter, other *peer) bool {
	s.mu.Lock()
	for p := other; p != nil; p = s.waiting[p] {
		if p == waiter {
			s.mu.Unlock()
			return false
		}
	}
	s.waiting[waiter] = other
	s.mu.Unlock()

	other.cleanedUp.wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.waiting, waiter)
	return true
}

// neighbours are the other stacks of a run in one stack's account and region. It is an [exports.Run].
type neighbours struct {
	self    *peer
	earlier earlierStacks
	run     *peerSet
}

func (n neighbours) Earlier() map[string]map[string]any {
	exported := map[string]map[string]any{}
	for _, first := range n.earlier.peers {
		if first.place == n.self.place {
			exported[first.name] = n.earlier.resultOf(first).exports
		}
	}
	return exported
}

func (n neighbours) PlannedImports(stack string) (names []string, inRun bool) {
	other := n.run.find(stack, n.self.place)
	if other == nil {
		return nil, false
	}
	return other.planned.wait().imports, true
}

func (n neighbours) AwaitCleanUp(stack string) (imports []string, mutual bool) {
	other := n.run.find(stack, n.self.place)
	if other == nil || n.run.awaitCleanUp(n.self, other) {
		return nil, false
	}
	return other.committed.wait().imports, true
}
