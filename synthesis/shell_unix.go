//go:build !windows

package synthesis

import (
	"context"
	"os/exec"
	"strings"
	"syscall"
)

// shellCommand leaves the app in our process group, so that it can prompt and a terminal's Ctrl-C reaches all of it.
func shellCommand(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
