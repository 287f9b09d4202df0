package cli

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// notRunStatuses has the status of cmd.exe for a command that is not found.
var notRunStatuses = []int{9009}

// newShellCommand passes commandLine unquoted, since cmd.exe has its own rules.
func newShellCommand(commandLine string) *exec.Cmd {
	cmd := exec.Command("cmd.exe")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /S /C "` + commandLine + `"`}
	return cmd
}

// stopProcessGroup kills the process tree, since Windows has no signal for a group.
func stopProcessGroup(leader *os.Process, exited <-chan struct{}) {
	select {
	case <-exited: // its id may be another process's by now
	default:
		exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run()
		leader.Kill()
	}
}
