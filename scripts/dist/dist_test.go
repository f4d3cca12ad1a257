package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"strings"
	"testing"
)

// CI unpacks a real tar archive; it builds for no platform that takes a zip.
func TestZipKeepsContentAndMode(t *testing.T) {
	data, err := packZip([]file{{"folder/unfold.exe", 0o755, []byte("program")}})
	if err != nil {
		t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := fs.ReadFile(archive, "folder/unfold.exe"); err != nil || string(got) != "program" || archive.File[0].Mode() != 0o755 {
		t.Errorf("got %q with mode %v: %v", got, archive.File[0].Mode(), err)
	}
}

func TestBadInputIsRefusedBeforeAnyBuild(t *testing.T) {
	for _, c := range []struct{ version, target, want string }{
		{"", "linux/amd64", "-version must read like"},
		{"v1.0.0 -X other=1", "linux/amd64", "-version must read like"},
		{"v1.0.0", "plan9/386", `"plan9/386" is not one of`},
		{"v1.0.0", "linux/amd64", "from the module's root"},
	} {
		out := t.TempDir()
		err := release(c.version, out, []string{c.target})
		if made, _ := os.ReadDir(out); err == nil || !strings.Contains(err.Error(), c.want) || len(made) > 0 {
			t.Errorf("%q for %s: made %v, and failed with %v; want %q", c.version, c.target, made, err, c.want)
		}
	}
}
