package python

import (
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

func reserve() ([]byte, error) {
	address, err := windows.VirtualAlloc(0, addressSpace, windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), addressSpace), nil
}

func commit(part []byte) error {
	_, err := windows.VirtualAlloc(uintptr(unsafe.Pointer(&part[0])), uintptr(len(part)), windows.MEM_COMMIT, windows.PAGE_READWRITE)
	return err
}

func release(space []byte) {
	_ = windows.VirtualFree(uintptr(unsafe.Pointer(&space[0])), 0, windows.MEM_RELEASE)
}

// loadImage copies, since a view of a file cannot be laid over reserved memory.
func loadImage(to []byte, from *bundle) error { return copyImage(to, from) }

var getThreadTimes = sync.OnceValue(func() *windows.LazyProc {
	return windows.NewLazySystemDLL("kernel32.dll").NewProc("GetThreadTimes")
})

// threadTime is the CPU time that the calling thread has used.
func threadTime() time.Duration {
	var created, exited, kernel, user int64 // in units of 100 ns
	_, _, _ = getThreadTimes().Call(uintptr(windows.CurrentThread()), uintptr(unsafe.Pointer(&created)),
		uintptr(unsafe.Pointer(&exited)), uintptr(unsafe.Pointer(&kernel)), uintptr(unsafe.Pointer(&user)))
	return time.Duration(kernel+user) * 100
}
