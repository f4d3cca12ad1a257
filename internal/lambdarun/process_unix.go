//go:build !windows

package lambdarun

import (
	"os/exec"
	"syscall"
)

// inOwnGroup lets killGroup reach the processes that the function starts.
func inOwnGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func killGroup(cmd *exec.Cmd) { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
