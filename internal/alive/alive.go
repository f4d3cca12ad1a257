// Package alive lets a later run on this host see at once that an earlier one
// has died: the system frees a file lock when its process ends. A process ID
// would not do, since IDs are reused and containers share host names.
//
// A name becomes part of a path, so check one that was read from outside.
package alive

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Mark is a locked file in the temporary folder.
type Mark struct{ file *flock.Flock }

func path(name string) string { return filepath.Join(os.TempDir(), name+".alive") }

// Announce holds a mark until it is freed or the process ends.
func Announce(name string) *Mark {
	file := flock.New(path(name))
	if held, _ := file.TryLock(); !held {
		Forget(name) // an unlocked file would say that we are dead; with none, others wait for the lease
	}
	return &Mark{file}
}

// Free unlocks the file. It stays behind, as proof of death, until [Forget].
func (m *Mark) Free() { _ = m.file.Close() }

// Probe reports whether a mark's owner is dead. That is not known if it ran on another host.
func Probe(name string) (dead, known bool) {
	file := flock.New(path(name), flock.SetFlag(os.O_RDONLY))
	defer file.Close()
	free, err := file.TryRLock()
	return free, err == nil
}

// Forget removes a mark's file.
func Forget(name string) { _ = os.Remove(path(name)) }
