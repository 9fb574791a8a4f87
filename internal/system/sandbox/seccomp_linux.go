package sandbox

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets in the kernel's struct seccomp_data. An argument's offset is that of its low half, which is all of an int.
const (
	atNumber, atArchitecture = 0, 4
	atFamily, atType         = 16, 24
)

// x32Calls is where the numbers of amd64's second set of system calls start.
const x32Calls = 0x40000000

// closedCalls would get around the rest: io_uring makes sockets without calling socket, and the others
// reach keys, memory and queues that all of a user's processes share.
var closedCalls = []uint32{
	unix.SYS_IO_URING_SETUP, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SHMAT, unix.SYS_MSGSND, unix.SYS_MSGRCV,
}

func auditArchitecture() uint32 {
	return map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
}

type program = []bpf.Instruction

// filter returns the seccomp program. Unless Landlock guards Unix sockets, only connected pairs of them can be made.
func filter(network, landlockGuardsSockets bool) program {
	load := func(offset uint32) program { return program{bpf.LoadAbsolute{Off: offset, Size: 4}} }
	when := func(test bpf.JumpTest, value uint32, then ...program) program {
		body := slices.Concat(then...)
		return append(program{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(body))}}, body...)
	}
	allow := program{bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}}
	refuse := program{bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}}

	var families []uint32
	if network {
		families = []uint32{unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK} // the last lists the machine's addresses
	}
	var pairs, sockets, closed program
	if landlockGuardsSockets {
		families = append(families, unix.AF_UNIX)
	} else { // a datagram socket can send to any path, even as one of a pair
		pairs = append(load(atType), when(bpf.JumpBitsSet, unix.SOCK_DGRAM, refuse)...)
	}
	for _, family := range families {
		sockets = append(sockets, when(bpf.JumpEqual, family, allow)...)
	}
	for _, call := range closedCalls {
		closed = append(closed, when(bpf.JumpEqual, call, refuse)...)
	}
	return slices.Concat(
		// Other sets of system calls, such as i386's, have other numbers.
		load(atArchitecture), when(bpf.JumpNotEqual, auditArchitecture(), refuse),
		load(atNumber), when(bpf.JumpGreaterOrEqual, x32Calls, refuse),
		closed,
		when(bpf.JumpEqual, unix.SYS_SOCKET, load(atFamily), sockets, refuse),
		when(bpf.JumpEqual, unix.SYS_SOCKETPAIR, load(atFamily), when(bpf.JumpNotEqual, unix.AF_UNIX, refuse), pairs),
		allow,
	)
}

// loadFilter applies the filter to all threads. It needs no_new_privs, which Landlock has set.
func loadFilter(network, landlockGuardsSockets bool) error {
	assembled, err := bpf.Assemble(filter(network, landlockGuardsSockets))
	if err != nil {
		return err
	}
	var instructions []unix.SockFilter
	for _, raw := range assembled {
		instructions = append(instructions, unix.SockFilter{Code: raw.Op, Jt: raw.Jt, Jf: raw.Jf, K: raw.K})
	}
	whole := unix.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&whole)))
	if errno != 0 {
		return errno
	} else if thread != 0 {
		return fmt.Errorf("thread %d cannot take the filter", thread)
	}
	return nil
}
