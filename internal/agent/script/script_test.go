package script

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/pyodide"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/worker"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// The test binary is also its own worker. Most tests share one, which is slow to start under -race.
var shared struct {
	sync.Once
	*Pool
	spoolPath string
}

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == worker.Argument {
		worker.Serve(os.Args[2], os.Args[3])
		return
	}
	shared.spoolPath, _ = os.MkdirTemp("", "spool")
	defer os.RemoveAll(shared.spoolPath)
	m.Run()
	if shared.Pool != nil {
		shared.Close()
	}
}

func newPool(t *testing.T, spoolPath string) *Pool {
	cache := filepath.Dir(testkit.Need(t, "python/"+pyodide.Archive))
	dir, err := spool.Open(spoolPath)
	if err != nil {
		t.Fatal(err)
	}
	return NewPool(cache, dir)
}

func sharedPool(t *testing.T) *Pool {
	testkit.Need(t, "python/"+pyodide.Archive)
	shared.Do(func() { shared.Pool = newPool(t, shared.spoolPath) })
	return shared.Pool
}

// tools has echo, text, fail, and hang, which returns when it is cancelled.
func tools(ctx context.Context, name string, arguments jsontext.Value) (*catalog.Result, error) {
	switch name {
	case "echo":
		return &catalog.Result{Object: arguments}, nil
	case "text":
		return &catalog.Result{Wire: []byte(`{"content":[{"type":"text","text":"{\"a\":1}"}]}`)}, nil
	case "fail":
		return &catalog.Result{Wire: []byte(`{"content":[{"type":"text","text":"boom"}],"isError":true}`), IsError: true}, nil
	case "hang":
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return nil, failure.New(failure.UnknownTool, "no tool %s", name).WithEvidence([]string{"echo"}).WithNext("Search for it.")
}

// run returns the script's answer, or its error's envelope.
func run(t *testing.T, code string, limits Limits, call CallFunc) gjson.Result {
	t.Helper()
	result, err := sharedPool(t).Run(t.Context(), code, limits, call)
	if err != nil {
		return gjson.ParseBytes(failure.From(err).Envelope())
	}
	defer result.Release()
	return gjson.ParseBytes(result.Object)
}

// expect checks that the JSON at each path holds the text that follows it.
func expect(t *testing.T, answer gjson.Result, pathsAndTexts ...string) {
	t.Helper()
	for i := 0; i < len(pathsAndTexts); i += 2 {
		if got := answer.Get(pathsAndTexts[i]); !got.Exists() || !strings.Contains(got.String(), pathsAndTexts[i+1]) {
			t.Errorf("%s lacks %q in %.2000s", pathsAndTexts[i], pathsAndTexts[i+1], answer.Raw)
		}
	}
}

func expectResult(t *testing.T, answer gjson.Result, want string) {
	t.Helper()
	if answer.Get("result").Raw != want {
		t.Errorf("got %.2000s, want the result %s", answer.Raw, want)
	}
}

func TestResults(t *testing.T) {
	for _, test := range [][2]string{
		{"", "null"},
		{"1 + 1", "2"},
		{"'é' + '\"'", `"é\""`},
		{"\ufeffx = 1\r\nreturn x\r\n", "1"},
		{"    x = 1\n    return x", "1"},
		{"try:\n  return 1\nexcept:\n  return 2", "1"},
		{"from __future__ import annotations\nfrom math import *\nx: int = floor(pi)\nx", "3"},
		{"sum = sum([1, 2])\ndef f():\n  global sum\n  sum += 1\nf()\neval('sum')", "4"},
		{"n = 0\ndef f():\n  nonlocal n\n  n += 1\nf()\nn", "1"},
		{"async def main(): return await call_tool('echo', {'a': 1})\nif __name__ == '__main__':\n  asyncio.run(main())", `{"a":1}`},
		{"await asyncio.sleep(0)\nasyncio.run(call_tool('echo')), await call_tool('text')", `[{},"{\"a\":1}"]`},
		{"asyncio.get_event_loop().run_until_complete(call_tool(name='echo', arguments={'a': 1}))", `{"a":1}`},
		{"await asyncio.to_thread(len, 'ab')", "2"},
		{"def f(): return asyncio.new_event_loop().run_until_complete(call_tool('echo'))\nawait asyncio.to_thread(f), await call_tool('echo')", "[{},{}]"},
		{"async def main(): return await asyncio.get_running_loop().run_in_executor(None, len, 'ab')\nasyncio.run(main())", "2"},
		{"import concurrent.futures as cf\nseen = []\nwith cf.ThreadPoolExecutor(1, initializer=seen.append, initargs=[0]) as pool:\n" +
			"  list(pool.map(seen.append, [1, 2]))\n  failed = pool.submit(int, 'x')\nseen, [type(f.exception()).__name__ for f in cf.as_completed([failed])]", `[[0,1,2],["ValueError"]]`},
		{"'About.'\nfrom __future__ import annotations\nimport __main__\n__doc__, __main__.__doc__", `["About.","About."]`},
		{"__doc__", "null"},
		{"import sys\nsys.exit(0)", "null"},
		{"await call_tool('echo', {'n': 2**70, 's': {2, 1}})", `{"n":1180591620717411303424,"s":[1,2]}`},
		{"(i for i in range(2)), float('nan'), -1e999, {(1, 2): b'ok', None: b'\\xff'}", `[[0,1],"NaN","-Infinity",{"(1, 2)":"ok","null":{"base64":"/w=="}}]`},
		{"import dataclasses, datetime, decimal\n@dataclasses.dataclass\nclass P:\n  x: object\nP(datetime.date(2026, 1, 2)), repr(P(1)), decimal.Decimal('1.10')",
			`[{"x":"2026-01-02"},"P(x=1)","1.10"]`},
		{"try:\n  await call_tool('fail')\nexcept ToolError as e:\n  return e.token, str(e)", `["tool_error","boom"]`},
		{"try:\n  import ctypes\nexcept ImportError:\n  return 1", "1"},
		{"import os\ntry:\n  os.system('id')\nexcept OSError:\n  return dict(os.environ)", "{}"},
		{"import csv, sys\ncsv.field_size_limit(sys.maxsize)\nleast = sys.maxsize\nmin(least, 5 * 10**9), max(-sys.maxsize, -5 * 10**9)", "[5000000000,-5000000000]"},
		{"import sqlite3\nrows = 'with n(i) as (select 1 union all select i + 1 from n limit 9000) select zeroblob(1000), i from n order by -i'\n" +
			"sqlite3.connect(':memory:').execute(rows).fetchall()[0][1]", "9000"},
		{"asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)\nasyncio.create_task(call_tool('hang'))\nawait call_tool('echo')", "{}"},
		{"return list[str]", `"list[str]"`},
		{"import collections.abc, itertools, typing\ntype A[T] = list[T]\n" +
			"{'a': dict[str, tuple[int, ...]]}, int | None, typing.List[int], typing.Literal[1], A, A[int], collections.abc.Callable[[], int], itertools.count(3)",
			`[{"a":"dict[str, tuple[int, ...]]"},"int | None","typing.List[int]","typing.Literal[1]","A","A[int]","collections.abc.Callable[[], int]","count(3)"]`},
		{"class P:\n  __slots__ = 'x', 'y'\n  def __init__(self): self.x = 1\nP()", `{"x":1}`},
		{`'\ud83d\ude00', await call_tool('echo', {'a': '\ud83d\ude00 \ud83d'})`, "[\"😀\",{\"a\":\"😀 \ufffd\"}]"},
		{"import datetime\ndatetime.date.min.strftime('%Y %F')", `"0001 0001-01-01"`},
		{"def f(): f()\ntry:\n  f()\nexcept RecursionError:\n  return 1", "1"},
	} {
		t.Run(test[0], func(t *testing.T) { expectResult(t, run(t, test[0], Limits{}, tools), test[1]) })
	}
}

func TestErrorsTeach(t *testing.T) {
	for _, test := range []struct{ code, message, next string }{
		{"x = (", "line 1: SyntaxError", ""},
		{"items = 1\nitem", "line 2: NameError: name 'item' is not defined. Did you mean: 'items'?", ""},
		{"call_tool('echo')['a']", "not subscriptable", "await is missing"},
		{"for i in call_tool('echo'): pass", "not iterable", "await is missing"},
		{"return [call_tool('echo')]", "never awaited", "await is missing"},
		{"for i in range(3):\n  call_tool('echo')\n1", "line 2: SyntaxError: this call_tool is never awaited", "await is missing"},
		{"await pages('echo')", "async_generator", "async for item in pages"},
		{"list(pages('echo'))", "async_generator", "async for item in pages"},
		{"show({'url': 'https://example.com/a.png'})", "holds no picture", "no network"},
		{"def f():\n  return await call_tool('echo')", "line 2: SyntaxError", "async def"},
		{"(await call_tool('text'))['a']", "string indices", "json.loads"},
		{"json.loads(await call_tool('echo'))", "not dict", "already a dict"},
		{"await call_tool('echo', a=1)", "unexpected keyword", "one dict"},
		{"await call_tool('echo', {'a': float('nan')})", "Out of range float", ""},
		{"await call_tool('echo', {1: 1, '1': 2})", "distinct keys", ""},
		{"await call_tool('ecko')", "line 1: ToolError: no tool ecko", "Search for it."},
		{"async def f():\n  1 / 0\nasync with asyncio.TaskGroup() as group:\n  group.create_task(f())", "line 2: ZeroDivisionError", ""},
		{"raise ToolError('m', evidence=[float('nan'), 'x' * 10**6])", "line 1: ToolError: m", "Catch ToolError"},
		{"class Mine(ToolError):\n  def __init__(self): pass\nraise Mine()", "line 3: Mine", ""},
		{"open('notes.txt')", "PermissionError", "no files"},
		{"import requests", "ModuleNotFoundError", "no network"},
		{"import numpy", "ModuleNotFoundError", "standard library"},
		{"import subprocess\nsubprocess.run(['ls'])", "OSError", "cannot start programs"},
		{"import threading\nthreading.Thread(target=print).start()", "can't start new thread", "asyncio.gather"},
		{"import queue\nqueue.Queue().get()", "line 2: RuntimeError: deadlock", "asyncio.Queue"},
		{"import queue\nqueue.SimpleQueue().get()", "line 2: RuntimeError: deadlock", "asyncio.Queue"},
		{"loop = asyncio.get_running_loop()\nawait asyncio.to_thread(lambda: asyncio.run_coroutine_threadsafe(call_tool('echo'), loop).result())", "deadlock", "one thread"},
		{"import multiprocessing\nmultiprocessing.Pool(2)", "line 2", "Call the function directly"},
		{"import concurrent.futures\nconcurrent.futures.ProcessPoolExecutor()", "line 2", "Call the function directly"},
		{"import resource", "ModuleNotFoundError", "tracemalloc"},
		{"import signal\nsignal.alarm(1)", "AttributeError", "asyncio.timeout"},
		{"import socket\nsocket.socket()", "OSError", "network"},
		{"{'a': true}", "NameError", "True, False and None"},
		{"{1: 1, '1': 2}", "two keys", ""},
		{"x = []\nx.append(x)\nx", "the result contains itself", ""},
		{"await asyncio.sleep(0)\nasyncio.get_event_loop().run_until_complete(asyncio.Future())", "already running", "Use await"},
		{"from tools import call_tool", "ModuleNotFoundError", "needs no import"},
		{"len(range(10**12))", "OverflowError", "32-bit"},
		{"import hashlib\nhashlib.scrypt(b'', salt=b'', n=2**14, r=8, p=1000)", "n * r * p is at most", ""},
		{"import os, time\nos.environ['TZ'] = 'Mars'\ntime.tzset()", "must name a time zone", ""},
		{"__file__", "NameError", "no files"},
		{"await asyncio.Event().wait()", "deadlock", ""},
		{"raise SystemExit(2)", "SystemExit: 2", ""},
		{"yield 1", "SyntaxError", ""},
		{"import os\nos.abort()", "the interpreter stopped", ""},
	} {
		t.Run(test.code, func(t *testing.T) {
			answer := run(t, test.code, Limits{}, tools)
			expect(t, answer, "error.token", "script_error", "error.message", test.message)
			if test.next != "" {
				expect(t, answer, "error.next", test.next)
			}
		})
	}
}

func TestErrorShowsWhatAlreadyHappened(t *testing.T) {
	answer := run(t, `
def check(n):
    assert n < 2, "too far"
asyncio.create_task(call_tool("hang"))
for n in range(5):
    print("step", n)
    await call_tool("echo", {"n": n})
    check(n)`, Limits{}, tools)
	expect(t, answer, "error.evidence.text", `assert n < 2, "too far"`, "error.evidence.traceback.0", "line 8: check(n)",
		"error.evidence.stdout", "step 0\nstep 1\nstep 2\n",
		"error.evidence.calls", `[{"tool":"echo","done":3,"last":"{\"n\":2}"},{"tool":"hang","done":0,"outcome_unknown":1}]`)
}

func TestAllOutputIsKeptInOrder(t *testing.T) {
	expect(t, run(t, `
import io, logging, sys
print("out")
print("err", file=sys.stderr)
logging.warning("log")
sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8")
print("wrapped")`, Limits{}, tools), "stdout", "out\nerr\nWARNING:root:log\nwrapped\n")
}

func TestNamesWithCombiningMarksAreGlobal(t *testing.T) {
	const code = `
नाम = 1  # ☃…
def bump():
    global नाम
    नाम += 1
bump()
नाम`
	expect(t, run(t, code, Limits{}, tools), "result", "2")
}

func TestNothingCarriesOver(t *testing.T) {
	const code = `
import builtins, random, uuid
seen = hasattr(builtins, "mark") or hasattr(json, "mark") or "rows" in globals()
builtins.mark = json.mark = 1
seen, random.random(), uuid.uuid4().hex`
	values := map[string]bool{}
	for range 5 {
		answer := run(t, code, Limits{}, tools)
		expect(t, answer, "result.0", "false")
		values[answer.Get("result.1").Raw], values[answer.Get("result.2").Raw] = true, true
	}
	if len(values) != 10 {
		t.Errorf("random values repeat: %v", values)
	}
}

func TestScriptsReachNoFile(t *testing.T) {
	folder := t.TempDir()
	secret := filepath.Join(folder, "secret")
	if err := os.WriteFile(secret, []byte("secret"), 0o600); err != nil {
		t.Fatal(err)
	}
	expectResult(t, run(t, fmt.Sprintf(`
import os, sqlite3
folder, secret = %q, %q
reached = []
for attempt in ["open(secret)", "open(folder + '/new', 'w')", "os.listdir(folder)", "os.stat(secret)", "os.remove(secret)",
                "os.mkdir(folder + '/new')", "os.read(5, 1)", "open('/lib/python314.zip', 'a')", "sqlite3.connect(secret)", "os.fork()"]:
    try:
        eval(attempt)
        reached.append(attempt)
    except (OSError, sqlite3.Error):
        pass
reached`, folder, secret), Limits{}, tools), "[]")
}

func TestLocalTime(t *testing.T) {
	t.Setenv("TZ", "Europe/Berlin")
	pool := newPool(t, t.TempDir())
	defer pool.Close()
	result, err := pool.Run(t.Context(), `
import datetime, time
summer = datetime.datetime(2026, 7, 1, 12)
summer.astimezone().isoformat(), summer.astimezone().tzname(), time.mktime((2026, 1, 1, 1, 0, 0, 0, 0, -1)), time.tzname`, Limits{}, tools)
	if err != nil {
		t.Fatal(err)
	}
	expectResult(t, gjson.ParseBytes(result.Object), `["2026-07-01T12:00:00+02:00","CEST",1767225600.0,["CET","CEST"]]`)
}

func TestPreloadedFilesAreListed(t *testing.T) {
	listed, err := os.ReadFile("python/preloaded.txt")
	if err != nil {
		t.Fatal(err)
	}
	loaded := run(t, `
import sys
specs = [getattr(module, "__spec__", None) for module in sys.modules.values()]
"".join(sorted({spec.origin.partition(".zip/")[2] + "\n" for spec in specs if spec and ".zip/" in (spec.origin or "")}))`, Limits{}, tools).Get("result").Str
	if !slices.Equal(slices.Sorted(strings.FieldsSeq(string(listed))), strings.Fields(loaded)) {
		t.Errorf("python/preloaded.txt should be:\n%s", loaded)
	}
}
