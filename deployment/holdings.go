package deployment

import (
	"slices"
	"sync"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/state"
)

// holdings indexes which entries hold which physical things, so that a thing
// that a live entry holds is never deleted on behalf of another entry.
type holdings struct {
	once   sync.Once
	mu     sync.Mutex
	tokens map[holding][]string
}

// holding is a claim or a physical ID.
type holding struct{ typeName, claim, id string }

// index notes what a resource holds. Stale notes are harmless: holders checks each against the record.
func (r *run) index(res *state.Resource) {
	h := &r.holdings
	keys := r.holdingsOf(res)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tokens == nil {
		h.tokens = map[holding][]string{}
	}
	for _, key := range keys {
		if !slices.Contains(h.tokens[key], res.Token) {
			h.tokens[key] = append(h.tokens[key], res.Token)
		}
	}
}

func (r *run) holdingsOf(res *state.Resource) (keys []holding) {
	if res.Type == analyzer.NestedStack {
		return nil
	}
	p, err := r.tiers.Of(r.calls, res.Type, provider.Tier(res.Tier))
	if err != nil {
		return []holding{{typeName: res.Type, id: res.ID}}
	}
	// A custom resource's ID is any text that its handler likes, so two may share one and be different things.
	if res.ID != "" && !analyzer.IsCustom(res.Type) {
		keys = append(keys, holding{typeName: res.Type, id: res.ID})
	}
	for _, claim := range p.Claims(res.Properties) {
		keys = append(keys, holding{typeName: res.Type, claim: claim})
	}
	return keys
}

// others returns the tokens, but for self, that were ever noted as holding key.
func (r *run) others(key holding, self string) []string {
	h := &r.holdings
	h.once.Do(func() {
		for _, res := range r.writer.Record().Resources {
			r.index(res)
		}
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.tokens[key]), func(token string) bool { return token == self })
}

// holders returns the recorded resources, but for self, that hold key now.
func (r *run) holders(key holding, self string) (found []*state.Resource) {
	for _, token := range r.others(key, self) {
		if res := r.byToken(token); res != nil && slices.Contains(r.holdingsOf(res), key) {
			found = append(found, res)
		}
	}
	return found
}

// kept reports whether a resource that is staying holds key.
func (r *run) kept(key holding, self string) bool {
	return slices.ContainsFunc(r.holders(key, self), func(res *state.Resource) bool {
		return res.Phase == state.Live || res.Phase == state.Retained
	})
}

// heldByAnother reports whether an entry that stays holds the same physical thing as res.
func (r *run) heldByAnother(res *state.Resource) bool {
	if !analyzer.IsCustom(res.Type) {
		return r.kept(holding{typeName: res.Type, id: res.ID}, res.Token)
	}
	// A handler may go back to an ID that it gave before.
	live := r.live(res.Address)
	return live != nil && live.Token != res.Token && live.Type == res.Type && live.ID == res.ID &&
		analyzer.Same(live.Properties["ServiceToken"], res.Properties["ServiceToken"])
}

func (r *run) shareClaim(a, b *state.Resource) bool {
	theirs := r.holdingsOf(b)
	return slices.ContainsFunc(r.holdingsOf(a), func(key holding) bool { return slices.Contains(theirs, key) })
}
