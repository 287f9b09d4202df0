//go:build unix

package cli

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

// notRunStatuses are the shell's for a command that is not executable or not found.
var notRunStatuses = []int{126, 127}

func newShellCommand(commandLine string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", commandLine)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// stopProcessGroup sends SIGTERM, and then SIGKILL to whatever is left of the group.
func stopProcessGroup(leader *os.Process, exited <-chan struct{}) {
	syscall.Kill(-leader.Pid, syscall.SIGTERM)
	select {
	case <-exited:
	case <-time.After(stopTimeout):
	}
	syscall.Kill(-leader.Pid, syscall.SIGKILL)
}
