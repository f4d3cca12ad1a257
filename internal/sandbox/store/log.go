package store

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/rogpeppe/go-internal/robustio"
)

type change struct {
	Table string
	Key   string
	Value json.RawMessage `json:",omitempty"`
}

// log is a file whose first line is a random generation, and whose other lines are transactions.
// Compaction starts a new generation, which tells other processes to read from the start.
type log struct {
	path       string
	lock       *flock.Flock
	file       *os.File // open only while locked, as Windows cannot rename over an open file
	generation string
	offset     int64
	changes    int
}

func openLog(dir string) (*log, error) {
	if err := os.MkdirAll(filepath.Join(dir, "blobs"), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"), flock.SetPermissions(0o600))
	return &log{path: filepath.Join(dir, "records.jsonl"), lock: lock}, nil
}

// acquire takes the folder's lock and brings s up to date.
func (l *log) acquire(s *Store) (release func(), err error) {
	if err := l.lock.Lock(); err != nil {
		return nil, err
	}
	release = func() {
		_ = l.file.Close()
		_ = l.lock.Unlock()
	}
	if l.file, err = os.OpenFile(l.path, os.O_RDWR|os.O_CREATE, 0o600); err == nil {
		err = l.replay(s)
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (l *log) replay(s *Store) error {
	head, err := bufio.NewReaderSize(l.file, 64).ReadString('\n')
	if errors.Is(err, io.EOF) {
		head = rand.Text() + "\n"
		_, err = l.file.WriteAt([]byte(head), 0)
	}
	if err != nil {
		return err
	}
	if head != l.generation {
		clear(s.tables)
		l.generation, l.offset, l.changes = head, int64(len(head)), 0
	}
	if _, err := l.file.Seek(l.offset, io.SeekStart); err != nil {
		return err
	}
	for r := bufio.NewReader(l.file); ; {
		line, err := r.ReadBytes('\n')
		switch {
		case errors.Is(err, io.EOF) && len(line) > 0: // The writer was killed in mid-line.
			return l.file.Truncate(l.offset)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		var changes []change
		if err := json.Unmarshal(line, &changes); err != nil {
			return fmt.Errorf("%s is damaged at byte %d; delete its folder to start afresh: %w", l.path, l.offset, err)
		}
		for _, c := range changes {
			s.apply(c)
		}
		l.offset += int64(len(line))
		l.changes += len(changes)
	}
}

func (l *log) append(changes []change) error {
	line, err := json.Marshal(changes)
	if err != nil {
		return err
	}
	if _, err := l.file.WriteAt(append(line, '\n'), l.offset); err != nil {
		return errors.Join(err, l.file.Truncate(l.offset))
	}
	l.offset += int64(len(line)) + 1
	l.changes += len(changes)
	return nil
}

// compact rewrites a log that is mostly history. It must end its transaction.
func (l *log) compact(s *Store) error {
	var live []change
	for name, t := range s.tables {
		for _, key := range t.keys {
			live = append(live, change{name, key, t.rows[key]})
		}
	}
	if l.changes < 2*len(live)+1000 {
		return nil
	}
	next := bytes.NewBufferString(rand.Text() + "\n")
	if err := json.NewEncoder(next).Encode(live); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(l.path+".new", next.Bytes(), 0o600), l.file.Close()); err != nil {
		return err
	}
	return robustio.Rename(l.path+".new", l.path)
}
