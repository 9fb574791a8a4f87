package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const versionVariable = "TEST_LANDLOCK_VERSION"

// The test binary plays both the launcher and the confined program, which prints the steps that succeed.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) > 1 && os.Args[1] == Argument:
		kernelVersion = func() (int, error) { return strconv.Atoi(os.Getenv(versionVariable)) }
		fmt.Println(Exec(os.Args[2:]))
	case len(os.Args) > 1 && os.Args[1] == "try":
		for _, step := range os.Args[2:] {
			if verb, object, _ := strings.Cut(step, " "); try(verb, object) == nil {
				fmt.Println(step)
			}
		}
	default:
		os.Exit(m.Run())
	}
}

func try(verb, object string) (err error) {
	switch verb {
	case "read":
		_, err = os.ReadFile(object)
	case "list":
		_, err = os.ReadDir(object)
	case "write":
		err = os.WriteFile(object, nil, 0o600)
	case "truncate":
		err = os.Truncate(object, 0)
	case "rename":
		from, to, _ := strings.Cut(object, " ")
		err = os.Rename(from, to)
	case "link":
		from, to, _ := strings.Cut(object, " ")
		err = os.Link(from, to)
	case "tcp", "udp", "unix", "unixgram":
		_, err = net.Dial(verb, object)
	case "listen":
		if _, err = net.Listen("unix", object); err == nil {
			_, err = net.Dial("unix", object)
		}
	case "multipath":
		_, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP)
	case "pair":
		_, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	case "sendto":
		var pair [2]int
		if pair, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0); err == nil {
			err = unix.Sendto(pair[0], []byte("a"), 0, &unix.SockaddrUnix{Name: object})
		}
	case "uring":
		if _, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 0, 0, 0); errno == unix.EPERM {
			err = errno
		}
	case "signal":
		err = unix.Kill(os.Getppid(), 0)
	case "device":
		err = unix.Mknod(object, unix.S_IFCHR|0o600, int(unix.Mkdev(1, 3)))
	}
	return err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestWhatAConfinedProgramCanDo(t *testing.T) {
	if err := Check(); err != nil {
		t.Skip(err)
	}
	t.Chdir(t.TempDir())
	top, self := must(os.Getwd()), must(os.Executable())
	for _, name := range []string{"private/a", "docs/a", "user/work/a", "user/deep/hub/a", "user/deep/hub-old/a", "cache/a"} {
		must(0, errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte("a"), 0o600)))
	}
	must(0, errors.Join(os.Symlink("deep/hub", "user/to-hub"), os.Symlink("../private", "user/to-private")))
	web, abstract := must(net.Listen("tcp", "127.0.0.1:0")), fmt.Sprint("@sandbox-test-", os.Getpid())
	defer web.Close()
	for _, path := range []string{"user/deep/hub/sock", "user/work/sock", abstract} {
		defer must(net.Listen("unix", path)).Close()
	}
	defer must(net.ListenPacket("unixgram", "private/gram")).Close()

	always := []string{"read docs/a", "list docs", "write user/work/b", "rename user/work/b cache/b", "read user/deep/hub-old/a", "read /etc/passwd", "write /dev/null", "pair"}
	never := []string{
		"read private/a", "list private", "write private/b", "truncate private/a", "write docs/a", "link private/a cache/c", "link docs/a cache/d",
		"read user/deep/hub/a", "list user/deep/hub", "write user/deep/hub/b", "read user/to-hub/a", "read user/to-private/a", "rename user/deep user/other",
		"unix user/deep/hub/sock", "unix user/work/sock", "unix " + abstract, "unixgram private/gram", "sendto private/gram", "uring", "device cache/null",
		fmt.Sprintf("read /proc/%d/environ", os.Getpid()), fmt.Sprintf("read /proc/%d/cmdline", os.Getpid()),
	}
	online := []string{"tcp " + web.Addr().String(), "udp " + web.Addr().String()}
	for version := oldestVersion; version <= min(must(kernelVersion()), socketVersion); version++ {
		for _, network := range []bool{false, true} {
			os.Remove("cache/sock")
			steps, want := slices.Concat(always, never, online, []string{"signal", "listen cache/sock"}), slices.Clone(always)
			if network {
				want = append(want, online...)
			} else {
				steps = append(steps, "multipath")
			}
			if version < 6 {
				want = append(want, "signal")
			}
			if version >= socketVersion {
				want = append(want, "listen cache/sock")
			}
			command := exec.Command(self, append([]string{"try"}, steps...)...)
			command.Env = []string{fmt.Sprint(versionVariable, "=", version), "GORACE=atexit_sleep_ms=0"}
			must(0, Wrap(command, Policy{
				Read: []string{self, top + "/docs", top + "/missing"}, Write: []string{top + "/user", top + "/cache"},
				Hidden: []string{top + "/user/deep/hub"}, Network: network,
			}))
			if got, err := command.CombinedOutput(); err != nil || string(got) != strings.Join(want, "\n")+"\n" {
				t.Errorf("version %d, network %t: %v; it could:\n%s", version, network, err, got)
			}
		}
	}
}

func TestAnOldKernelIsRefused(t *testing.T) {
	defer func(real func() (int, error)) { kernelVersion = real }(kernelVersion)
	kernelVersion = func() (int, error) { return 2, nil }
	if err := Wrap(exec.Command("true"), Policy{}); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "6.2") {
		t.Errorf("got %v", err)
	}
}

func TestAnInstallationIsOpenedAndNothingBesideIt(t *testing.T) {
	top := Resolve(t.TempDir())
	t.Chdir(top)
	for name, text := range map[string]string{
		"venv/bin/server": "#!" + top + "/venv/bin/python\n", "venv/lib/a": "", "base/bin/python": "", "base/lib/a": "", "base/credentials": "",
		"local/share/keys": "", "local/bin/other": "", "nvm/bin/node": "", "nvm/lib/node_modules/npm/bin/npx": "#!/usr/bin/env -S node --quiet\n",
	} {
		must(0, errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o700)))
	}
	for link, target := range map[string]string{"local/bin/server": "../../venv/bin/server", "venv/bin/python": top + "/base/bin/python", "venv/libexec": "../local/share"} {
		must(0, os.Symlink(target, link))
	}
	for program, want := range map[string]string{
		"local/bin/server":                 "base/bin base/bin/python base/lib local/bin venv/bin venv/bin/server venv/lib",
		"nvm/lib/node_modules/npm/bin/npx": "nvm/bin nvm/bin/node nvm/lib nvm/lib/node_modules nvm/lib/node_modules/npm/bin/npx",
	} {
		paths := slices.DeleteFunc(Installation(filepath.Join(top, program), top+"/nvm/bin"), func(path string) bool { return !Contains(top, path) })
		if got := strings.ReplaceAll(strings.Join(slices.Compact(slices.Sorted(slices.Values(paths))), " "), top+"/", ""); got != want {
			t.Errorf("%s: got %s", program, got)
		}
	}
}
