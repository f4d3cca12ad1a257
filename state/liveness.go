package state

import (
	"encoding/hex"

	"github.com/unfold/unfold/internal/alive"
)

// liveness shows other runs on this host whether a lock's holder has died.
type liveness struct {
	mark  *alive.Mark
	nonce string
}

func markName(nonce string) string { return "unfold-" + nonce }

func announceAlive(nonce string) *liveness { return &liveness{alive.Announce(markName(nonce)), nonce} }

// end frees the mark. It stays behind, as proof of death, unless the stack's lock is surely not ours.
func (l *liveness) end(released bool) {
	l.mark.Free()
	if released {
		alive.Forget(markName(l.nonce))
	}
}

func knownDead(nonce string) bool {
	if _, err := hex.DecodeString(nonce); err != nil {
		return false
	}
	dead, _ := alive.Probe(markName(nonce))
	return dead
}

func forgetDead(nonce string) {
	if knownDead(nonce) {
		alive.Forget(markName(nonce))
	}
}
