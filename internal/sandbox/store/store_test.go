package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func put(t *testing.T, s *Store, value string, keys ...string) {
	t.Helper()
	if err := s.Update(func(tx *Tx) error {
		for _, key := range keys {
			tx.Put("t", key, []byte(value))
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
}

func want(t *testing.T, s *Store, content string) {
	t.Helper()
	var got []string
	err := s.Update(func(tx *Tx) error {
		for key := range tx.Keys("t", "") {
			got = append(got, fmt.Sprintf("%s=%s", key, tx.Get("t", key)))
		}
		return nil
	})
	if err != nil || strings.Join(got, " ") != content {
		t.Fatalf("got %q (%v), want %q", got, err, content)
	}
}

func TestAFailedTransactionChangesNothing(t *testing.T) {
	s := open(t, "")
	put(t, s, "1", "b", "a")
	_ = s.Update(func(tx *Tx) error {
		tx.Put("t", "a", nil)
		tx.Put("t", "b", []byte("2"))
		tx.Put("t", "c", []byte("2"))
		return errors.ErrUnsupported
	})
	want(t, s, "a=1 b=1")
}

// A kill can cut the log at any byte.
func TestEveryCutOfTheLogOpens(t *testing.T) {
	dir := t.TempDir()
	put(t, open(t, dir), "1", "a", "b")
	path := filepath.Join(dir, "records.jsonl")
	whole, _ := os.ReadFile(path)
	for n := range len(whole) {
		if err := os.WriteFile(path, whole[:n], 0o600); err != nil {
			t.Fatal(err)
		}
		put(t, open(t, dir), "2", "c")
		want(t, open(t, dir), "c=2")
	}
}

func TestCompactionReachesOtherProcesses(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	put(t, first, "1", slices.Repeat([]string{"a"}, 2000)...)
	put(t, open(t, dir), "2", "b")
	want(t, first, "a=1 b=2")
	if _, _, err := first.Write(strings.NewReader("blob")); err != nil {
		t.Fatal(err)
	}
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, _ error) error {
		if info.Mode().IsRegular() && (info.Size() > 200 || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600) {
			t.Errorf("%s has %d bytes and mode %v", path, info.Size(), info.Mode())
		}
		return nil
	})
}
