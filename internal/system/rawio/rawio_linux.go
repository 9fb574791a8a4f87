package rawio

import (
	"io"
	"io/fs"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

type stream struct{ conn syscall.RawConn }

// Wrap takes a socket or an os.Pipe, whose descriptor never blocks. Closing it and its deadlines still apply.
func Wrap(plain io.ReadWriter) io.ReadWriter {
	if descriptor, ok := plain.(syscall.Conn); ok {
		if conn, err := descriptor.SyscallConn(); err == nil {
			return stream{conn}
		}
	}
	return plain
}

// transfer makes one read or write, and leaves waiting for the descriptor to await.
func transfer(await func(func(uintptr) bool) error, call uintptr, data []byte) (int, error) {
	var count uintptr
	var errno syscall.Errno
	err := await(func(descriptor uintptr) (done bool) {
		for errno = syscall.EINTR; errno == syscall.EINTR; {
			count, _, errno = syscall.RawSyscall(call, descriptor, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
		}
		return errno != syscall.EAGAIN
	})
	if err != nil {
		return 0, err
	}
	if errno != 0 {
		return 0, errno
	}
	return int(count), nil
}

func (s stream) Read(into []byte) (int, error) {
	n, err := transfer(s.conn.Read, syscall.SYS_READ, into)
	if n == 0 && err == nil && len(into) > 0 {
		err = io.EOF
	}
	return n, err
}

func (s stream) Write(data []byte) (written int, err error) {
	for n := 0; written < len(data) && err == nil; written += n {
		n, err = transfer(s.conn.Write, syscall.SYS_WRITE, data[written:])
	}
	return written, err
}

// Stdio is for a process that does nothing but relay. If its stdin and stdout are pipes or sockets,
// they do not block until restore is called, and one thread serves both directions.
func Stdio() (in io.Reader, out io.Writer, restore func()) {
	var flags [2]int
	for descriptor, file := range []*os.File{os.Stdin, os.Stdout} {
		info, err := file.Stat()
		if err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
			return os.Stdin, os.Stdout, func() {}
		}
		flags[descriptor], _ = unix.FcntlInt(uintptr(descriptor), unix.F_GETFL, 0)
	}
	setFlags := func(more int) {
		for descriptor, original := range flags {
			unix.FcntlInt(uintptr(descriptor), unix.F_SETFL, original|more) //nolint:errcheck // it cannot fail on these
		}
	}
	setFlags(unix.O_NONBLOCK)
	runtime.GOMAXPROCS(1)
	// Copies, since a descriptor can join the poller only once, and may have already.
	open := func(descriptor uintptr) io.ReadWriter {
		duplicate, _ := unix.FcntlInt(descriptor, unix.F_DUPFD_CLOEXEC, 0)
		return Wrap(os.NewFile(uintptr(duplicate), "stdio"))
	}
	return open(0), open(1), func() { setFlags(0) }
}
