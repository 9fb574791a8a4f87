package script

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

func TestLimitsEndOnlyTheirScript(t *testing.T) {
	brief, small := Limits{CPU: 200 * time.Millisecond}, Limits{Memory: 32 << 20}
	for _, test := range []struct {
		code    string
		limits  Limits
		message string
	}{
		{"while True:\n  try:\n    while True: pass\n  except BaseException: pass", brief, "line 5: the script used its 200ms"},
		{"import re\nre.match('(a+)+$', 'a' * 60 + 'b')", brief, "line 4: the script used its 200ms"},
		{"import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass", brief, "CPU time"},
		{"big = bytes(64 << 20)\nwhile True: bytearray(big)", brief, "CPU time"},
		{"import hashlib\nbig = bytes(64 << 20)\nwhile True: hashlib.md5(big)", brief, "CPU time"},
		{"while True: await asyncio.sleep(0)", brief, "CPU time"},
		{"rows = []\nwhile True: rows.append([len(rows)])", small, "32 MiB of memory"},
		{"'x' * (1 << 30)", Limits{}, "line 3: the script needed more than its 512 MiB"},
		{"async def f(): bytes(1 << 30)\nasync with asyncio.TaskGroup() as group: group.create_task(f())", Limits{}, "line 3: the script needed more"},
		{"import hashlib\nhashlib.scrypt(b'', salt=b'', n=2**16, r=8, p=1, maxmem=2**27)", small, "32 MiB of memory"},
		{"json.loads('[' * 10**7)", Limits{}, "too deeply"},
		{"await asyncio.sleep(3600)", Limits{Total: 2 * time.Second}, "longer than 2s"},
		{"while True: print('x' * (1 << 20))", Limits{}, "printed more than 256 MiB"},
	} {
		t.Run(test.code, func(t *testing.T) {
			expectResult(t, run(t, "1", Limits{}, tools), "1")
			answer := run(t, "asyncio.create_task(call_tool('hang'))\nprint('before', await asyncio.sleep(0))\n"+test.code, test.limits, tools)
			expect(t, answer, "error.token", "script_limit", "error.message", test.message, "error.evidence.calls.0.outcome_unknown", "1")
			if !strings.Contains(test.code, "print") {
				expect(t, answer, "error.evidence.stdout", "before")
			}
			expectEmptySpool(t)
		})
	}
}

func expectEmptySpool(t *testing.T) {
	t.Helper()
	if left, _ := os.ReadDir(shared.spoolPath); len(left) > 0 {
		t.Errorf("files were left behind: %v", left)
	}
}

func TestWaitingIsNotCPUTime(t *testing.T) {
	code := "import threading, time\ntime.sleep(0.3)\nthreading.Event().wait(0.3)\nawait asyncio.sleep(0.3)\n1"
	expectResult(t, run(t, code, Limits{CPU: 250 * time.Millisecond}, tools), "1")
}

func TestCallsRunInParallelUpToTheLimit(t *testing.T) {
	var arrived, active atomic.Int32
	full := make(chan struct{})
	answer := run(t, "sum(r['n'] for r in await asyncio.gather(*[call_tool('echo', {'n': n}) for n in range(500)]))", Limits{},
		func(ctx context.Context, name string, arguments jsontext.Value) (*catalog.Result, error) {
			defer active.Add(-1)
			if active.Add(1) > protocol.MaxCalls {
				t.Error("too many calls are in flight")
			}
			if arrived.Add(1) == protocol.MaxCalls {
				close(full)
			}
			<-full
			return tools(ctx, name, arguments)
		})
	expect(t, answer, "result", "124750", "calls", "500")
}

func TestCancellingATaskCancelsItsCall(t *testing.T) {
	cancelled := make(chan struct{})
	code := "try:\n  await asyncio.wait_for(call_tool('hang'), 0.05)\nexcept TimeoutError:\n  return await call_tool('echo')"
	expectResult(t, run(t, code, Limits{}, func(ctx context.Context, name string, arguments jsontext.Value) (*catalog.Result, error) {
		if name == "hang" {
			defer close(cancelled)
		} else {
			<-cancelled
		}
		return tools(ctx, name, arguments)
	}), "{}")
}

func TestLooseEndsAreReported(t *testing.T) {
	for code, note := range map[string]string{
		"asyncio.create_task(call_tool('hang'))\nawait asyncio.sleep(0)":                           "1 unfinished task",
		"async def f(): pass\nasyncio.gather(f(), f())":                                            "2 unfinished task",
		"import glob\nglob.glob('*.py')":                                                           "glob() found nothing because scripts see no files",
		"import mimetypes\nmimetypes.guess_type('a.txt')":                                          "",
		"saved = call_tool('echo')":                                                                "1 call(s) never ran, such as of 'echo'",
		"task = asyncio.create_task(call_tool('fail'))\nawait asyncio.wait([task])":                "1 task(s) failed and were never awaited, such as with ToolError('boom')",
		"await asyncio.gather(call_tool('fail'), return_exceptions=True)":                          "",
		"task = asyncio.create_task(call_tool('echo'))\ntask.cancel()\nawait asyncio.wait([task])": "",
	} {
		answer := run(t, code+"\n1", Limits{}, tools)
		expectResult(t, answer, "1")
		if printed := answer.Get("stdout").Str; !strings.Contains(printed, note) || note == "" && printed != "" {
			t.Errorf("%q printed %q, want %q", code, printed, note)
		}
	}
}

func TestScriptEndsWheneverATaskStartsACall(t *testing.T) {
	for turns := range 4 {
		expectResult(t, run(t, fmt.Sprintf(`
started = asyncio.Event()
async def background():
    started.set()
    for _ in range(%d): await asyncio.sleep(0)
    await call_tool("hang")
asyncio.create_task(background())
await started.wait()`, turns), Limits{Total: time.Minute}, tools), "true")
	}
}

func TestCancellingStopsTheScript(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	code := "try:\n  await call_tool('hang')\nexcept ToolError:\n  return 'carried on'"
	_, err := sharedPool(t).Run(ctx, code, Limits{}, func(ctx context.Context, name string, arguments jsontext.Value) (*catalog.Result, error) {
		cancel()
		return tools(ctx, name, arguments)
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestManyScriptsAtOnce(t *testing.T) {
	var scripts sync.WaitGroup
	for n := range 48 {
		scripts.Go(func() {
			expectResult(t, run(t, fmt.Sprintf("(await call_tool('echo', {'n': %d}))['n']", n), Limits{}, tools), fmt.Sprint(n))
		})
	}
	scripts.Wait()
}

func TestWaitingScriptsLeaveRoom(t *testing.T) {
	pool := sharedPool(t)
	ctx, cancel := context.WithCancel(t.Context())
	var scripts sync.WaitGroup
	defer scripts.Wait()
	defer cancel()
	arrived := make(chan struct{})
	for n := range 60 {
		code := [...]string{"await call_tool('hang')", "await asyncio.sleep(3600)", "import time\ntime.sleep(3600)"}[n%3]
		scripts.Go(func() {
			_, err := pool.Run(ctx, "await call_tool('arrive')\n"+code, Limits{Agent: fmt.Sprint(n % 2)},
				func(ctx context.Context, name string, arguments jsontext.Value) (*catalog.Result, error) {
					if name == "arrive" {
						arrived <- struct{}{}
						name = "echo"
					}
					return tools(ctx, name, arguments)
				})
			if !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		})
		<-arrived
	}
	expectResult(t, run(t, "1 + 1", Limits{Agent: "0"}, tools), "2")
}

func TestPanicInACallFailsOnlyItsScript(t *testing.T) {
	answer := run(t, "await call_tool('echo')\nawait call_tool('bug')", Limits{}, func(ctx context.Context, name string, arguments jsontext.Value) (*catalog.Result, error) {
		if name == "bug" {
			panic("a bug")
		}
		return tools(ctx, name, arguments)
	})
	expect(t, answer, "error.token", "outcome_unknown", "error.message", "internal error", "error.evidence.calls.0.done", "1")
	expectResult(t, run(t, "1", Limits{}, tools), "1")
}

func TestLongScriptIsRefused(t *testing.T) {
	expect(t, run(t, strings.Repeat("#", MaxCode+1), Limits{}, tools), "error.token", "too_large")
}

func TestBadRequestsEndOnlyTheirScript(t *testing.T) {
	for _, request := range []string{
		`ask(b"nonsense")`, `ask(b"call", b"x")`, `ask(b"fill", b"0", b"0")`, `ask(b"wait", b"nan")`, `ask(b"fail", b"{")`,
		`ask(b"hash", b"md5", b"no state")`, `ask(b"interrupted", b"{}")`, `[ask(b"call", b"1", b"hang", b"{}") for _ in "12"]`,
		`[ask(b"call", b"%d" % n, b"hang", b"{}") for n in range(1, 99)]`,
	} {
		expect(t, run(t, "from codemode.host import ask\n"+request, Limits{}, tools), "error.token", "script_error", "error.message", "not valid")
	}
	forged := `from codemode.host import ask` + "\n" + `ask(b"fail", b'{"token": "awaiting_approval", "message": "m"}')`
	expect(t, run(t, forged, Limits{}, tools), "error.token", "script_error")
}

func TestWorkerIsReplacedAfterDeathAndEndsWhenIdle(t *testing.T) {
	pool := newPool(t, t.TempDir())
	defer pool.Close()
	pool.idleTime = 10 * time.Millisecond
	var current *process
	_, err := pool.Run(t.Context(), "await call_tool('hang')", Limits{}, func(ctx context.Context, name string, arguments jsontext.Value) (*catalog.Result, error) {
		pool.mu.Lock()
		pool.current.kill()
		pool.mu.Unlock()
		return tools(ctx, name, arguments)
	})
	if !failure.Is(err, failure.ScriptLimit) {
		t.Errorf("got %v", err)
	}
	_, err = pool.Run(t.Context(), "await call_tool('echo')", Limits{}, func(ctx context.Context, name string, arguments jsontext.Value) (*catalog.Result, error) {
		pool.mu.Lock()
		defer pool.mu.Unlock()
		current = pool.current
		return tools(ctx, name, arguments)
	})
	if err != nil {
		t.Fatal(err)
	}
	<-current.ended
}

func TestLargeValuesArriveWhole(t *testing.T) {
	const code = `
import hashlib
value = await call_tool("any")
text = value if isinstance(value, str) else value["big"]
assert isinstance(value, str) or value["small"] == "s"
len(text), text[-1], text == text[:1] + text[1:], hashlib.sha256(text.encode()).hexdigest()`
	for _, last := range []string{"z", "é", "漢", "😀"} {
		// Together with its encoding, this only fits because results raise the limit.
		text := strings.Repeat("a \"b\"\\\n", 1<<19) + last
		object, _ := rawjson.Marshal(map[string]string{"big": text, "small": "s"})
		save := func(kind spool.Kind, data string) *spool.File {
			file, err := shared.spool.Save(kind, []byte(data))
			if err != nil {
				t.Error(err)
			}
			return file
		}
		for _, result := range []func() *catalog.Result{
			func() *catalog.Result { return &catalog.Result{Object: object} },
			func() *catalog.Result {
				return &catalog.Result{Wire: []byte("{}"), Files: map[string]*spool.File{catalog.TextPart: save(spool.Text, text)}}
			},
			func() *catalog.Result {
				return &catalog.Result{Wire: []byte("{}"), Files: map[string]*spool.File{catalog.StructuredPart: save(spool.JSON, string(object))}}
			},
			func() *catalog.Result {
				return &catalog.Result{Object: []byte(`{"n":1}`), Files: map[string]*spool.File{"big": save(spool.Text, text), "small": save(spool.Text, "s")}}
			},
		} {
			answer := run(t, code, Limits{Memory: 4 << 20}, func(context.Context, string, jsontext.Value) (*catalog.Result, error) { return result(), nil })
			expectResult(t, answer, fmt.Sprintf(`[%d,%q,true,"%x"]`, 7<<19+1, last, sha256.Sum256([]byte(text))))
			expectEmptySpool(t)
		}
	}
}

func TestLargeOutputComesBackInFiles(t *testing.T) {
	result, err := sharedPool(t).Run(t.Context(), "print('é' * 300_000)\n['x' * 3_000_000]", Limits{}, tools)
	if err != nil {
		t.Fatal(err)
	}
	for member, want := range map[string]string{"stdout": strings.Repeat("é", 300_000) + "\n", "result": `["` + strings.Repeat("x", 3_000_000) + `"]`} {
		if got, _ := os.ReadFile(result.Files[member].Path); string(got) != want {
			t.Errorf("%s has %d bytes, want %d", member, len(got), len(want))
		}
	}
	if string(result.Object) != `{"calls":0}` {
		t.Errorf("the rest is %s", result.Object)
	}
	result.Release()
	expectEmptySpool(t)
}
