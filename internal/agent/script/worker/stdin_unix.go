//go:build unix

package worker

import (
	"os"
	"syscall"
)

// stdin is read through Go's poller, so that the thread which reads a reply can go on to run its script.
func stdin() *os.File {
	_ = syscall.SetNonblock(syscall.Stdin, true)
	return os.NewFile(uintptr(syscall.Stdin), "stdin")
}
