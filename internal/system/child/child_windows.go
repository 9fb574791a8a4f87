package child

import (
	"errors"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A Group is a process with its descendants: a job object, which the system ends with its last handle.
type Group struct{ job windows.Handle }

// Start starts the command in a new group. The caller waits for the command, and kills the group.
func Start(command *exec.Cmd) (*Group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	group := &Group{job}
	// Suspended, it cannot start a child before it is in the job.
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NO_WINDOW}
	if err = runBatchFileThroughCmd(command); err == nil {
		err = command.Start()
	}
	if err == nil {
		if err = group.adopt(command.Process.Pid); err != nil {
			err = errors.Join(err, command.Process.Kill(), command.Process.Release())
		}
	}
	if err != nil {
		group.Kill()
		return nil, err
	}
	return group, nil
}

func (g *Group) adopt(pid int) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE|windows.PROCESS_SUSPEND_RESUME, false, uint32(pid))
	if err != nil {
		return err
	}
	defer windows.CloseHandle(process) //nolint:errcheck // nothing to do about it
	if err := windows.AssignProcessToJobObject(g.job, process); err != nil {
		return err
	}
	if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(uintptr(process)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

// Terminate does nothing: Windows has no signal that asks a process without a console to exit.
func (g *Group) Terminate() {}

// Kill ends the group's processes, and must be called once.
func (g *Group) Kill() {
	windows.CloseHandle(g.job) //nolint:errcheck // nothing to do about it
}

// StartDetached starts a command outside this process's console and, if that is allowed, outside its
// job: some MCP clients run their servers in one that ends with them.
func StartDetached(command func() *exec.Cmd) (detached *exec.Cmd, err error) {
	for _, breakaway := range []uint32{windows.CREATE_BREAKAWAY_FROM_JOB, 0} {
		detached = command()
		detached.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP | breakaway}
		if err = detached.Start(); !errors.Is(err, windows.ERROR_ACCESS_DENIED) {
			break
		}
	}
	return detached, err
}
