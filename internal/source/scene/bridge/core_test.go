package bridge

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/hosts/blender"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/localsock"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// With these variables, the test under Wine names a Python and a folder that it will remove.
const pythonVariable, scratchVariable = "VANTAGE_TEST_PYTHON", "VANTAGE_TEST_SCRATCH"

// scratch is t.TempDir, whose cleanup fails under Wine 8.
func scratch(t testing.TB) string {
	parent := os.Getenv(scratchVariable)
	if parent == "" {
		return t.TempDir()
	}
	folder, err := os.MkdirTemp(parent, "")
	if err != nil {
		t.Fatal(err)
	}
	return folder
}

func until(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for began := time.Now(); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func newSpool(t testing.TB) (*spool.Dir, string) {
	path := scratch(t)
	dir, err := spool.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return dir, path
}

// startCore runs the add-on's own core, without Blender.
func startCore(t *testing.T, timeouts Timeouts) *Host {
	python := os.Getenv(pythonVariable)
	if python == "" {
		python = testkit.Need(t, "python3")
	}
	home := scratch(t)
	if _, err := blender.Extract(home); err != nil {
		t.Fatal(err)
	}
	command := exec.Command(python, filepath.Join("testdata", "core_host.py"), home, home)
	command.Stdout, command.Stderr = t.Output(), t.Output()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	var announced []Announcement
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	until(t, "the host is announced", func() bool {
		announced = Announcements(filepath.Join(home, "hosts"))
		return len(announced) == 1
	})
	host, err := Attach(t.Context(), announced[0], timeouts, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(host.Detach)
	return host
}

func evalRequest(code string, timeout float64) Request {
	params, _ := rawjson.Marshal(map[string]any{"code": code, "timeout": timeout})
	return Request{Method: "eval", Params: params, MayBlockFor: time.Duration(timeout * float64(time.Second)), Stoppable: true}
}

func mustEval(t *testing.T, host *Host, code string) gjson.Result {
	t.Helper()
	result, err := host.Call(t.Context(), evalRequest(code, 60))
	if err != nil {
		t.Fatalf("%.100s: %v", code, err)
	}
	return gjson.GetBytes(result.Object, "result")
}

// occupy keeps the host's main thread busy until the returned func is called.
func occupy(t *testing.T, host *Host) (release func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var call sync.WaitGroup
	request := evalRequest("while True: pass", 600)
	request.Wait = time.Minute
	call.Go(func() { _, _ = host.Call(ctx, request) })
	until(t, "the code runs", func() bool {
		pingAnswer, _ := host.Ping(t.Context())
		return gjson.GetBytes(pingAnswer, "running.method").Str == "eval"
	})
	return func() {
		cancel()
		call.Wait()
	}
}

func TestCore(t *testing.T) {
	host := startCore(t, Timeouts{Silence: 20 * time.Second})

	t.Run("only the owner may connect", func(t *testing.T) {
		requireOwnerOnly(t, host.Address)
	})
	t.Run("large request and answer", func(t *testing.T) {
		if got := mustEval(t, host, "len('"+strings.Repeat("é", 3<<20)+"')").Int(); got != 3<<20 {
			t.Errorf("the host got %d characters", got)
		}
		request := evalRequest("'ab😀' * 5_000_000", 60)
		dir, _ := newSpool(t)
		request.Store = dir.Create
		result, err := host.Call(t.Context(), request)
		if err != nil {
			t.Fatal(err)
		}
		if want := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Repeat("ab😀", 5_000_000)))); result.Files["result"].SHA256 != want {
			t.Errorf("stored %+v, want %s", result.Files["result"], want)
		}
		result.Release()
		dir.SetLimits(1<<20, spool.DefaultLifetime)
		if _, err := host.Call(t.Context(), request); !failure.Is(err, failure.TooLarge) {
			t.Errorf("past the cap: %v", err)
		}
	})
	t.Run("concurrent calls and pings", func(t *testing.T) {
		var all sync.WaitGroup
		for i := range 400 {
			all.Go(func() {
				result, err := host.Call(t.Context(), evalRequest(fmt.Sprint(i), 60))
				if err != nil || gjson.GetBytes(result.Object, "result").Int() != int64(i) {
					t.Errorf("call %d: %v, %v", i, result, err)
				}
				if _, err := host.Ping(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
	})
	t.Run("timeout", func(t *testing.T) {
		if _, err := host.Call(t.Context(), evalRequest("while True: pass", 0.05)); !failure.Is(err, failure.ScriptLimit) {
			t.Error(err)
		}
	})
	t.Run("a call that found the host busy never runs", func(t *testing.T) {
		release := occupy(t, host)
		request := evalRequest("server.ran = True", 60)
		request.Wait = 50 * time.Millisecond
		if _, err := host.CallUnqueued(t.Context(), request); !failure.Is(err, failure.BridgePipeBusy) {
			t.Error(err)
		}
		release()
		if mustEval(t, host, "hasattr(server, 'ran')").Bool() {
			t.Error("it ran")
		}
	})
	t.Run("bad requests", func(t *testing.T) {
		for request, want := range map[string]string{
			"\x04\x00\x00\x01J": "too_large", "\x00\x00\x00\x00C": "JSON frame", string(frame([]byte("{"))): "not JSON",
			string(frame([]byte("[]"))): "object", string(frame([]byte(`{"id":1}`))): "string id",
		} {
			conn, err := localsock.Dial(t.Context(), host.Address)
			if err != nil {
				t.Fatal(err)
			}
			_, _ = io.WriteString(conn, request)
			if reply, _ := io.ReadAll(conn); !strings.Contains(string(reply), want) {
				t.Errorf("%q got %q, want %q", request, reply, want)
			}
			conn.Close()
		}
		if _, err := host.Call(t.Context(), Request{Method: "dance"}); !failure.Is(err, failure.UnknownTool) {
			t.Error(err)
		}
	})
	t.Run("closing", func(t *testing.T) {
		mustEval(t, host, "job.afterwards = server.close")
		<-host.Closed()
		if _, err := host.Call(t.Context(), evalRequest("1", 1)); !failure.Is(err, failure.BridgeUnavailable) {
			t.Error(err)
		}
		if left := Announcements(filepath.Dir(host.Path)); len(left) > 0 {
			t.Errorf("the host left %v", left)
		}
	})
}

func TestTheAddOnReadsAnyStream(t *testing.T) {
	home := t.TempDir()
	if _, err := blender.Extract(home); err != nil {
		t.Fatal(err)
	}
	output, err := exec.Command(testkit.Need(t, "python3"), filepath.Join("testdata", "any_stream.py"), home).CombinedOutput()
	if err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestCoreQueueIsBounded(t *testing.T) {
	host := startCore(t, Timeouts{Silence: 20 * time.Second, Busy: time.Second})
	defer occupy(t, host)()
	if _, err := host.Call(t.Context(), evalRequest("1", 1)); !failure.Is(err, failure.BridgePipeBusy) {
		t.Error(err)
	}
}
