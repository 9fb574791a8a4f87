//go:build unix

package child

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// The watchdog leads the process group, so the group's id cannot be reused by another process. It waits for
// the end of a pipe that only this process holds, which comes even after kill -9.
// It is first told the process's id, in case that makes a group of its own, as timeout does.
const watchdog = `trap '' TERM HUP INT; read -r pid; read -r _; kill -s TERM -- ${pid:+-$pid} 0; sleep 1; kill -s KILL -- ${pid:+-$pid} 0`

// A Group is a process with its descendants, except those that start a process group of their own.
type Group struct {
	watchdog      *exec.Cmd
	watchdogInput io.WriteCloser
	ids           []int // of process groups
}

// Start starts the command in a new group. The caller waits for the command, and kills the group.
func Start(command *exec.Cmd) (*Group, error) {
	group := &Group{watchdog: exec.Command("/bin/sh", "-c", watchdog, "vantage-mcp-watchdog")}
	group.watchdog.Env, group.watchdog.Dir = []string{"PATH=/usr/bin:/bin"}, "/"
	group.watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var err error
	if group.watchdogInput, err = group.watchdog.StdinPipe(); err != nil {
		return nil, err
	}
	if err := group.watchdog.Start(); err != nil {
		return nil, err
	}
	group.ids = []int{group.watchdog.Process.Pid}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group.watchdog.Process.Pid}
	if err := command.Start(); err != nil {
		group.Kill()
		return nil, err
	}
	group.ids = append(group.ids, command.Process.Pid)
	fmt.Fprintln(group.watchdogInput, command.Process.Pid)
	return group, nil
}

// Terminate asks the group's processes to exit. It must not follow Kill.
func (g *Group) Terminate() { g.signal(syscall.SIGTERM) }

// Kill ends the group's processes, and must be called once.
func (g *Group) Kill() {
	g.signal(syscall.SIGKILL)
	g.watchdog.Wait() //nolint:errcheck // it was killed
}

func (g *Group) signal(signal syscall.Signal) {
	for _, id := range g.ids {
		syscall.Kill(-id, signal) //nolint:errcheck // they may be gone
	}
}

// StartDetached starts a command that signals to this process's group or terminal do not reach.
func StartDetached(command func() *exec.Cmd) (*exec.Cmd, error) {
	detached := command()
	detached.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return detached, detached.Start()
}
