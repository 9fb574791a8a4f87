//go:build unix

package gitrepo

import (
	"os/exec"
	"syscall"
)

// detach keeps ssh from asking on a terminal, and lets git finish if the hub is killed. A cancelled
// git can remove its lock files, and takes its helpers with it.
func detach(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
}
