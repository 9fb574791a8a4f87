//go:build unix

package python

import (
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func reserve() ([]byte, error) {
	space, err := unix.Mmap(-1, 0, addressSpace, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err == nil && runtime.GOOS == "linux" {
		// Only a hungry script gets past the first step, and page faults would be most of its time.
		const hugePages = 14 // MADV_HUGEPAGE, which other systems do not define
		_ = unix.Madvise(space[commitStep:], hugePages)
	}
	return space, err
}

func commit(part []byte) error { return unix.Mprotect(part, unix.PROT_READ|unix.PROT_WRITE) }

func release(space []byte) { _ = unix.Munmap(space) }

// loadImage maps the image copy-on-write.
func loadImage(to []byte, from *bundle) error {
	if from.file == nil {
		return copyImage(to, from)
	}
	_, err := unix.MmapPtr(int(from.file.Fd()), 0, unsafe.Pointer(&to[0]), uintptr(len(to)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED)
	return err
}

// threadTime is the CPU time that the calling thread has used.
func threadTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used)
	return time.Duration(used.Nano())
}
