package synthesis

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"syscall"
)

// shellCommand sets the command line whole, as cmd.exe does not follow the usual rules for quotes.
func shellCommand(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, cmp.Or(os.Getenv("ComSpec"), "cmd.exe"))
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + command + `"`}
	return cmd
}

func quote(word string) string { return `"` + word + `"` }
