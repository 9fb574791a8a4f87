package meaning

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// releasePages takes a part of the program's own file out of its resident memory. It is read again when it is next used.
func releasePages(part []byte) {
	page := os.Getpagesize()
	if len(part) < 2*page {
		return
	}
	part = part[page-int(uintptr(unsafe.Pointer(&part[0]))%uintptr(page)):]
	_ = unix.Madvise(part[:len(part)/page*page], unix.MADV_DONTNEED) // The system also takes such pages back when it needs them.
}
