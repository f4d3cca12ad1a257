package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// WithBinary builds the command, puts it first on PATH, and runs a package's tests. Call it from TestMain.
func WithBinary(m *testing.M) (exitCode int) {
	return InOwnTempDir(func() int { return withBinaryIn(filepath.Join(os.TempDir(), "bin"), m) })
}

func withBinaryIn(dir string, m *testing.M) (exitCode int) {
	name := "unfold"
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(dir, name), "github.com/unfold/unfold/cmd/unfold")
	if out, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "building the command: %v\n%s", err, out)
		return 1
	}
	_ = os.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return m.Run()
}

// InOwnTempDir runs a package's tests with a temporary folder of their own, and then removes it. Call it from
// TestMain where tests kill runs, since each of those leaves a file behind as proof of its death.
func InOwnTempDir(run func() int) (exitCode int) {
	dir, err := os.MkdirTemp("", "unfold-test-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	for _, name := range []string{"TMPDIR", "TMP"} {
		_ = os.Setenv(name, dir)
	}
	return run()
}
