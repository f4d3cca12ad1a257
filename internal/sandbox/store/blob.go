package store

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write stores all of r as a new blob. On a folder it streams. It needs no transaction.
func (s *Store) Write(r io.Reader) (id string, size int64, err error) {
	id = rand.Text()
	if s.dir == "" {
		b, err := io.ReadAll(r)
		if err != nil {
			return "", 0, err
		}
		s.blobs.Store(id, b)
		return id, int64(len(b)), nil
	}
	f, err := os.OpenFile(s.blobPath(id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", 0, err
	}
	size, err = io.Copy(f, r)
	if err = errors.Join(err, f.Close()); err != nil {
		s.Discard(id)
		return "", 0, err
	}
	return id, size, nil
}

// Read opens blobs as one stream. Call it within a transaction, so that none is dropped meanwhile.
func (s *Store) Read(ids ...string) (io.ReadCloser, error) {
	var (
		joined stream
		parts  []io.Reader
	)
	for _, id := range ids {
		if s.dir == "" {
			b, ok := s.blobs.Load(id)
			if !ok {
				return nil, fs.ErrNotExist
			}
			parts = append(parts, bytes.NewReader(b.([]byte)))
			continue
		}
		f, err := os.Open(s.blobPath(id))
		if err != nil {
			return nil, errors.Join(err, joined.Close())
		}
		joined.files, parts = append(joined.files, f), append(parts, f)
	}
	joined.Reader = io.MultiReader(parts...)
	return joined, nil
}

// Discard deletes blobs that no record names.
func (s *Store) Discard(ids ...string) {
	for _, id := range ids {
		if s.dir == "" {
			s.blobs.Delete(id)
		} else {
			_ = os.Remove(s.blobPath(id)) // A stray file wastes only space.
		}
	}
}

func (s *Store) blobPath(id string) string { return filepath.Join(s.dir, "blobs", id) }

type stream struct {
	io.Reader
	files []*os.File
}

func (s stream) Close() (err error) {
	for _, f := range s.files {
		err = errors.Join(err, f.Close())
	}
	return err
}
