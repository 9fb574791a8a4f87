package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// Versions of Landlock.
const (
	oldestVersion = 3 // before it, any file could be truncated
	socketVersion = 9 // from it on, Landlock keeps a process from the Unix sockets of those outside its sandbox
)

// kernelVersion is replaced by tests, to imitate older kernels.
var kernelVersion = ll.LandlockGetABIVersion

// Check returns nil if this machine can enforce a policy.
func Check() error {
	switch version, err := kernelVersion(); {
	case auditArchitecture() == 0:
		return fmt.Errorf("%w: it needs an amd64 or arm64 processor", ErrUnavailable)
	case err != nil:
		return fmt.Errorf("%w: the kernel has no Landlock, or a container forbids it (%w)", ErrUnavailable, err)
	case version < oldestVersion:
		return fmt.Errorf("%w: it needs Linux 6.2 or later, and this kernel has only version %d of Landlock", ErrUnavailable, version)
	}
	return nil
}

// Restrict confines all threads of this process, for good.
func Restrict(policy Policy) error {
	if err := Check(); err != nil {
		return err
	}
	version, _ := kernelVersion()
	configs := []landlock.Config{landlock.V3, landlock.V4, landlock.V5, landlock.V6, landlock.V7, landlock.V8, landlock.V9}
	config := configs[min(version, socketVersion)-oldestVersion]
	config.HandledAccessNet = 0 // Landlock knows only some protocols, so the network is left to seccomp
	if err := config.Restrict(policy.rules()...); err != nil {
		return fmt.Errorf("landlock: %w", err)
	}
	if err := loadFilter(policy.Network, version >= socketVersion); err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	return nil
}

func (p Policy) rules() (rules []landlock.Rule) {
	var hidden []string
	for _, path := range p.Hidden {
		hidden = append(hidden, Resolve(path))
	}
	grant := func(paths []string, folder, file func(...string) landlock.FSRule) {
		for _, granted := range paths {
			for _, path := range without(Resolve(granted), hidden) {
				if info, err := os.Stat(path); err == nil && info.IsDir() {
					rules = append(rules, folder(path).IgnoreIfMissing())
				} else if err == nil {
					rules = append(rules, file(path).IgnoreIfMissing())
				}
			}
		}
	}
	grant(p.Read, landlock.RODirs, landlock.ROFiles)
	// Without "refer", a file could not be moved from one granted folder to another.
	grant(p.Write, func(path ...string) landlock.FSRule { return landlock.RWDirs(path...).WithRefer() }, landlock.RWFiles)
	return rules
}

func become(policy Policy, program string, arguments []string) error {
	runtime.LockOSThread() // capabilities belong to a thread
	policy.Read, policy.Write = slices.Concat(policy.Read, systemPaths, aboutTheMachine), slices.Concat(policy.Write, devices)
	if err := Restrict(policy); err != nil {
		return err
	}
	if err := dropCapabilities(); err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", program, unix.Exec(program, arguments, os.Environ()))
}

// dropCapabilities takes root's powers away, with which a process could load a module or make a device for the disk. It leaves
// the power to open other users' files, which Landlock bounds. Restrict has ruled out that a new program gets them back.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	kept := sets[0].Permitted & (1 << unix.CAP_DAC_OVERRIDE)
	sets = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return unix.Capset(&header, &sets[0])
}

var (
	// aboutTheMachine leaves out the folders of other processes, since their command lines can hold secrets.
	aboutTheMachine = []string{
		"/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/uptime", "/proc/version", "/proc/filesystems", "/proc/sys",
		"/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm",
	}
	devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}
)
