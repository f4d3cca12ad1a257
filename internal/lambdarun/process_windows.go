package lambdarun

import "os/exec"

func inOwnGroup(*exec.Cmd) {}

// killGroup ends the runtime alone: Windows has no process groups to signal.
func killGroup(cmd *exec.Cmd) { _ = cmd.Process.Kill() }
