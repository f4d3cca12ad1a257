//go:build !windows

package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func tree(t *testing.T, umask fs.FileMode, modified time.Time) string {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	if err := errors.Join(
		os.Mkdir(at("lib"), 0o755), os.WriteFile(at("lib/.é"), []byte("data"), 0o666&^umask), os.WriteFile(at("run"), []byte("#!"), 0o777&^umask),
		os.Symlink("lib", at("alias")), os.Symlink("run", at("start")), os.Chtimes(at("run"), modified, modified),
	); err != nil {
		t.Fatal(err)
	}
	return dir
}

func zipped(t *testing.T, dir string) (data []byte, digest string) {
	var b bytes.Buffer
	s, err := Zip(dir)
	if err == nil {
		digest, err = s.Write(&b)
	}
	if err != nil {
		t.Fatal(err)
	}
	return b.Bytes(), digest
}

func TestTheSameContentGivesTheSameZip(t *testing.T) {
	dir := tree(t, 0o022, time.Now())
	data, digest := zipped(t, dir)
	if other, _ := zipped(t, tree(t, 0o077, time.Unix(1e9, 0))); !bytes.Equal(data, other) {
		t.Error("times or the umask changed the zip")
	}
	z, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	var got string
	for _, f := range z.File {
		got += fmt.Sprintf("%s %o %d %d; ", f.Name, f.Mode(), f.UncompressedSize64, f.Modified.Year())
	}
	if want := "alias/.é 644 4 1980; lib/.é 644 4 1980; run 755 2 1980; start 755 2 1980; "; got != want {
		t.Errorf("got %s", got)
	}
	if err := os.Chmod(filepath.Join(dir, "run"), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, changed := zipped(t, dir); changed == digest {
		t.Error("the digest ignores modes")
	}
}

func TestBadLinksAreNamed(t *testing.T) {
	for target, want := range map[string]string{"..": "bad is a link to a folder that holds it", "nowhere": "bad is a broken link to nowhere"} {
		dir := tree(t, 0, time.Now())
		if err := os.Symlink(target, filepath.Join(dir, "lib", "bad")); err != nil {
			t.Fatal(err)
		}
		if _, err := Zip(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func write(t *testing.T, dir string, files map[string]string) {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestIgnoreFilesReadAsGitReadsThem(t *testing.T) {
	root := t.TempDir()
	write(t, root, map[string]string{
		IgnoreFile:              "\ufeff# a comment\r\n*.log\r\n!keep.log\r\nsrc/top\r\ntests/\r\n/docs\r\nenv\r\n",
		"src/" + IgnoreFile:     "/secret\n",
		"src/sub/" + IgnoreFile: "*\n!wanted\n",
	})
	kept := []string{"a/secret", "a/tests", "a/top", "docs/x", "keep.log", "main.py", "sub/wanted", "venv"}
	for _, name := range append([]string{"x.log", "a/y.log", "top", "tests/t.py", "secret", "sub/other", "a/env/x"}, kept...) {
		write(t, root, map[string]string{"src/" + name: ""})
	}
	s, err := Select(filepath.Join(root, "src"), Filter{Ignore: true, IgnoreRoot: root, Names: []string{IgnoreFile}})
	if err != nil || !slices.Equal(s.Names(), kept) {
		t.Errorf("got %v, %v", s.Names(), err)
	}
}

// diamond makes folders that each hold two links to the next, so that the last is reached by 2^depth paths.
func diamond(t *testing.T, depth int, leafSize int64) string {
	root := t.TempDir()
	level := func(n int) string { return filepath.Join(root, fmt.Sprint(n)) }
	write(t, level(depth), map[string]string{"leaf": ""})
	err := os.Truncate(filepath.Join(level(depth), "leaf"), leafSize)
	for n := range depth {
		err = errors.Join(err, os.Mkdir(level(n), 0o755), os.Symlink(level(n+1), filepath.Join(level(n), "a")), os.Symlink(level(n+1), filepath.Join(level(n), "b")))
	}
	if err != nil {
		t.Fatal(err)
	}
	return level(0)
}

func TestADiamondOfLinksHasALimit(t *testing.T) {
	if s, err := Zip(diamond(t, 8, 1)); err != nil || len(s.Names()) != 256 {
		t.Errorf("a shallow diamond gave %v", err)
	}
	for _, dir := range []string{diamond(t, 60, 1), diamond(t, 8, 16<<20)} {
		if _, err := Zip(dir); err == nil || !strings.Contains(err.Error(), "the limit of 250000 entries or 2 GiB") {
			t.Errorf("got %v", err)
		}
	}
}
