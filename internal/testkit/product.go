package testkit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	module = "github.com/vantage-mcp/vantage-mcp"
	// Passphrase is the owner's in every scratch home that has one.
	Passphrase = "correct horse battery"
	// Patience is how long anything is waited for. It is long, as tests share busy machines.
	Patience = 2 * time.Minute
)

// T is the part of testing.TB that a benchmark program can provide too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Root returns the folder of the checkout.
var Root = sync.OnceValue(func() string {
	file, _ := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(file)))
})

var built sync.Map

// Build compiles a program of this module, as in "cmd/vantage-mcp", or of one that it requires, once for all who ask.
// Under -short the test is skipped.
func Build(t T, folder string, flags ...string) string {
	t.Helper()
	SkipIfShort(t, "builds "+folder)
	key := fmt.Sprint(Root(), folder, flags)
	build, _ := built.LoadOrStore(key, sync.OnceValues(func() (string, error) {
		// In one place per checkout, so that the go command can leave it alone when it is up to date.
		place := filepath.Join(ToolsDir(), "built", fmt.Sprintf("%.6x", sha256.Sum256([]byte(key))))
		if err := os.MkdirAll(place, 0o755); err != nil {
			return "", err
		}
		lock := flock.New(filepath.Join(place, "lock"))
		if err := lock.Lock(); err != nil {
			return "", err
		}
		defer lock.Close()
		program := filepath.Join(place, filepath.Base(folder))
		if runtime.GOOS == "windows" {
			program += ".exe"
		}
		path := folder
		if !strings.HasPrefix(folder, "github.com/") {
			path = module + "/" + folder
		}
		command := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-o", program}, flags, []string{path})...)
		if !slices.Contains(flags, "-race") {
			command.Env = append(os.Environ(), "CGO_ENABLED=0")
		}
		if output, err := command.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w\n%s", err, output)
		}
		return program, nil
	}))
	program, err := build.(func() (string, error))()
	if err != nil {
		t.Fatalf("building %s: %v", folder, err)
	}
	return program
}

// A Product is the built program with a scratch home and a clean environment.
type Product struct {
	T       T
	Program string
	User    string // $HOME, and the working folder
	Home    string // $VANTAGE_HOME
	Env     []string
}

// NewProduct builds the program as users get it. Its hub is stopped when the test ends.
func NewProduct(t T) *Product {
	t.Helper()
	return NewProductOf(t, Build(t, "cmd/vantage-mcp"))
}

// NewProductOf is NewProduct for another build, such as one with the race detector.
func NewProductOf(t T, program string) *Product {
	user, _ := filepath.EvalSymlinks(t.TempDir())
	p := &Product{T: t, Program: program, User: user, Home: filepath.Join(user, ".vantage-mcp")}
	p.Env = []string{
		// These keep import from the settings that an administrator has put on this machine.
		"CLAUDE_CODE_MANAGED_SETTINGS_PATH=" + filepath.Join(p.User, "managed", "claude"),
		"GEMINI_CLI_SYSTEM_SETTINGS_PATH=" + filepath.Join(p.User, "managed", "gemini", "settings.json"),
		"HOME=" + user, "USERPROFILE=" + user, "VANTAGE_KEYCHAIN=off", "VANTAGE_DESKTOP=off", "VANTAGE_PORT=0", "VANTAGE_MEANING=off", "SYSTEMROOT=" + os.Getenv("SYSTEMROOT"),
		"PATH=" + strings.Join([]string{filepath.Join(ToolsDir(), "node", "bin"), "/usr/local/bin", "/usr/bin", "/bin"}, string(filepath.ListSeparator)),
		"VANTAGE_PYTHON_CACHE=" + filepath.Join(ToolsDir(), "python"),
		"GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(user, "race"),
	}
	t.Cleanup(func() {
		p.Try("", "stop")
		reports, _ := filepath.Glob(filepath.Join(user, "race.*"))
		for _, path := range append(reports, filepath.Join(p.Home, "logs", "crash.log")) {
			if report, _ := os.ReadFile(path); len(report) > 0 {
				t.Fatalf("%s:\n%s", filepath.Base(path), report)
			}
		}
	})
	return p
}

// Command prepares any program to run in the product's environment.
func (p *Product) Command(program string, arguments ...string) *exec.Cmd {
	ctx, cancel := context.WithCancel(context.Background())
	p.T.Cleanup(cancel)
	command := exec.CommandContext(ctx, program, arguments...)
	command.Dir, command.Env, command.WaitDelay = p.User, append(slices.Clone(p.Env), "VANTAGE_HOME="+p.Home), 5*time.Second
	return command
}

// An Outcome is how a command ended.
type Outcome struct {
	Stdout, Stderr string
	Status         int
}

// Finish runs a prepared command to its end, or for as long as Patience.
func Finish(command *exec.Cmd, stdin string) Outcome {
	var stdout, stderr bytes.Buffer
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := command.Start(); err != nil {
		return Outcome{Stderr: err.Error(), Status: -1}
	}
	defer time.AfterFunc(Patience, func() { command.Process.Kill() }).Stop() //nolint:errcheck // it may just have ended
	command.Wait()                                                           //nolint:errcheck // the status tells
	return Outcome{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Try runs the product with the text as its stdin.
func (p *Product) Try(stdin string, arguments ...string) Outcome {
	return Finish(p.Command(p.Program, arguments...), stdin)
}

// Run runs the product, which must succeed, and returns its stdout.
func (p *Product) Run(arguments ...string) string {
	p.T.Helper()
	return p.RunWith("", arguments...)
}

// RunWith is Run with the text as stdin.
func (p *Product) RunWith(stdin string, arguments ...string) string {
	p.T.Helper()
	outcome := p.Try(stdin, arguments...)
	if outcome.Status != 0 {
		p.T.Fatalf("vantage-mcp %q: status %d\n%s%s", arguments, outcome.Status, outcome.Stdout, outcome.Stderr)
	}
	return outcome.Stdout
}

// Configure replaces config.toml. A running hub has applied it when Configure returns.
func (p *Product) Configure(format string, args ...any) {
	p.T.Helper()
	if err := home.WriteFile(filepath.Join(p.Home, "config.toml"), fmt.Appendf(nil, format, args...)); err != nil {
		p.T.Fatalf("%v", err)
	}
	p.Run("log", "-n", "0")
}

// AwaitApproval waits until a call is pending, and returns the oldest as `approvals --json` has it.
func (p *Product) AwaitApproval() (approval gjson.Result) {
	p.T.Helper()
	Await(p.T, "a pending approval", func() bool {
		approval = gjson.Get(p.Run("approvals", "--json"), "pending.0")
		return approval.Exists()
	})
	return approval
}

// AsOwner runs a command that needs the passphrase, after setting that if need be.
func (p *Product) AsOwner(arguments ...string) string {
	p.T.Helper()
	if _, err := os.Stat(filepath.Join(p.Home, "passphrase.json")); errors.Is(err, os.ErrNotExist) {
		p.RunWith(Passphrase+"\n", "passphrase")
	}
	return p.RunWith(Passphrase+"\n", arguments...)
}

// Hubs returns the process id of each hub that has served this home, the latest last.
func (p *Product) Hubs() (pids []int) {
	log, _ := os.ReadFile(filepath.Join(p.Home, "logs", "hub.log"))
	for _, match := range regexp.MustCompile(`is listening.* pid=(\d+)`).FindAllSubmatch(log, -1) {
		pid, _ := strconv.Atoi(string(match[1]))
		pids = append(pids, pid)
	}
	return pids
}

// Hub returns the latest hub's process.
func (p *Product) Hub() *os.Process {
	p.T.Helper()
	pids := p.Hubs()
	if len(pids) == 0 {
		p.T.Fatalf("no hub has started")
	}
	process, _ := os.FindProcess(pids[len(pids)-1])
	return process
}

// Await waits for a condition, and fails the test if it does not come to hold.
func Await(t T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
