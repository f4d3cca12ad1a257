package state

import (
	"encoding/hex"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// liveness lets a later run on this host see at once that a lock's holder has
// died: the system frees a file lock when its process ends. A process ID would
// not do, since IDs are reused and containers share host names.
type liveness struct{ file *flock.Flock }

func livenessPath(nonce string) string { return filepath.Join(os.TempDir(), "unfold-"+nonce+".alive") }

func announceAlive(nonce string) *liveness {
	file := flock.New(livenessPath(nonce))
	if held, _ := file.TryLock(); !held {
		_ = os.Remove(file.Path()) // an unlocked file would say that we are dead; with none, others wait for the lease
	}
	return &liveness{file}
}

// end frees the file. It stays behind, as proof of death, unless the stack's lock is surely not ours.
func (l *liveness) end(released bool) {
	_ = l.file.Close()
	if released {
		_ = os.Remove(l.file.Path())
	}
}

func knownDead(nonce string) bool {
	if _, err := hex.DecodeString(nonce); err != nil {
		return false
	}
	file := flock.New(livenessPath(nonce), flock.SetFlag(os.O_RDONLY))
	defer file.Close()
	free, _ := file.TryRLock()
	return free
}

func forgetDead(nonce string) {
	if knownDead(nonce) {
		_ = os.Remove(livenessPath(nonce))
	}
}
