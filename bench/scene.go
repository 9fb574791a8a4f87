package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const (
	gibibyte = `'0123456789abcdef' * 2 ** 26`
	// bareSocket is the least that Blender could do to send an expression's value.
	bareSocket = `import socket
server = socket.socket(socket.AF_UNIX)
server.bind(%q)
server.listen()
while True:
    with server.accept()[0] as client:
        text = eval(client.recv(1000) or "''")
        for start in range(0, len(text), 1 << 20):
            client.sendall(text[start : start + (1 << 20)].encode())
        del text`
	// publishedRate is what the Vantage Code Mode MCP Server reports for 1 GiB from its host into a script, in MiB/s.
	publishedRate = 61.6
)

// A studio is the product with a Blender that holds 10,000 objects.
type studio struct {
	*pipe
	product *testkit.Product
}

func (r *run) newStudio(headless bool) studio {
	product := testkit.NewBlenderProduct(r)
	if !headless {
		product.Run("stop")
		product.Env = append(product.Env, "DISPLAY="+testkit.Display(r))
	}
	s := studio{r.open(product.Command(product.Program, "--stdio"), withSessions), product}
	s.call("vantage_start", fmt.Sprintf(`{"headless":%t}`, headless))
	s.call("vantage_eval", script(buildScene(10_000)))
	return s
}

// buildScene returns the code that fills a scene up to so many objects.
func buildScene(objects int) string {
	return fmt.Sprintf(`mesh = bpy.data.meshes[0]
for i in range(%d - len(mcpSceneObj.objects)):
    item = bpy.data.objects.new(f"Instance_{i:05}", mesh)
    item.location = (i %% 100 * 3, i // 100 * 3, 0)
    item.hide_viewport = not bpy.app.background  # drawing them without a graphics card would be all that is measured
    mcpSceneObj.collection.objects.link(item)`, objects)
}

func scene(r *run) {
	s := r.newStudio(true)
	s.smallEvals("headless")
	s.againstLoop("Inventory", "vantage_scene_inventory", "{}", `counts = {}
for o in mcpSceneObj.objects:
    counts[o.type] = counts.get(o.type, 0) + 1`)
	const names = "[o.name for o in mcpSceneObj.objects]"
	s.againstLoop("All names, by eval", "vantage_eval", script(names), names)
	s.againstLoop("All names, by inventory", "vantage_scene_inventory", `{"fields":["name"],"limit":10000}`, "[(o.type, o.name) for o in mcpSceneObj.objects]")
	s.concurrency()
	const move = "mcpSceneObj.objects['Cube'].location.x += 1"
	s.againstLoop("Eval that writes, with its undo step", "vantage_eval", script(move), move+"\nbpy.ops.ed.undo_push(message='Move')")
	s.namingChanges(move)
	s.audit()
	s.snapshot()
	s.intoScript(s.largeResult())
	r.cleanUp()
	r.newStudio(false).smallEvals("in a burst, with a window")
}

// snapshot is timed beside Blender's own command line, which renders the same picture from a file that is already saved.
func (s studio) snapshot() {
	file := filepath.Join(s.TempDir(), "scene.blend")
	s.call("vantage_eval", script(fmt.Sprintf(cycles, 128, 72, 16)+fmt.Sprintf("bpy.ops.wm.save_as_mainfile(filepath=%q, copy=True)", file)))
	took := medians(5, 1,
		func() { s.call("vantage_snapshot", `{"size":128}`) },
		func() { s.check(s.product.Command(testkit.Blender(s), "-b", file, "-o", file, "-f", "1").Run()) })
	compare("Snapshot of 128 pixels", took[0], "blender -b -f 1", took[1], "0.75 s")
}

// smallEvals varies the code, so that it has to be compiled and proved harmless each time.
func (s studio) smallEvals(how string) {
	n := 0
	took := medians(1, 3000, func() {
		n++
		s.request("tools/call", toolCall("vantage_eval", fmt.Sprintf(`{"code":"bpy.data.objects['Cube'].location.x + %d"}`, n)))
	})
	row("Read-only eval, "+how, short(took[0]), "", "", "1 ms")
}

func (s studio) againstLoop(measure, tool, arguments, loop string) {
	timed := script("import time\nbegan = time.perf_counter()\n" + loop + "\ntime.perf_counter() - began")
	var ours, inside []time.Duration
	for range 200 {
		began := time.Now()
		s.request("tools/call", toolCall(tool, arguments))
		ours = append(ours, time.Since(began))
		inside = append(inside, time.Duration(gjson.Get(s.call("vantage_eval", timed), "result").Num*float64(time.Second)))
	}
	compare(measure, median(ours), "the loop in Blender", median(inside), "1.5x + 2 ms = "+short(median(inside)*3/2+2*time.Millisecond))
}

func (s studio) concurrency() {
	began := time.Now()
	s.burst(toolCall("vantage_eval", script("len(bpy.data.cameras)")), 400, 400) // any failure ends the run
	row("400 concurrent evals", "400 served in "+short(time.Since(began)), "", "", "400 served")

	other := s.open(s.product.Command(s.product.Program, "--stdio"), withSessions)
	defer other.close()
	s.send("tools/call", toolCall("vantage_eval", script("import time\nend = time.monotonic() + 3\nwhile time.monotonic() < end: pass")))
	var pings []time.Duration
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); {
		began := time.Now()
		if gjson.Get(other.call("vantage_ping", "{}"), "running").Exists() {
			pings = append(pings, time.Since(began))
		}
	}
	s.receive()
	row("Ping while an eval spins", short(median(pings)), "", "", "answers")
}

func (s studio) largeResult() (hash string) {
	folder := s.TempDir()
	socket := filepath.Join(folder, "bare.sock")
	floor := s.product.Command(testkit.Blender(s), "--background", "--python-expr", fmt.Sprintf(bareSocket, socket))
	s.check(floor.Start())
	s.Cleanup(func() { _ = floor.Process.Kill() })
	testkit.Await(s, "the bare socket", func() bool { _, err := os.Stat(socket); return err == nil })

	var ours, bare string
	// Outside the timing, both sides' files go: a growing page cache would vary more than the contenders do.
	free := func() {
		stored, _ := filepath.Glob(filepath.Join(s.product.Home, "results", "*"))
		for _, path := range append(stored, filepath.Join(folder, "value")) {
			os.Remove(path)
		}
		// A virtual machine hands idle memory back to its host within seconds, and taking it again costs more
		// than either contender does. After this pause both start from that state, whichever ran last.
		time.Sleep(5 * time.Second)
	}
	times := medians(5, 1, free, func() {
		ours = gjson.Get(s.call("vantage_eval", script(gibibyte)), "stored.sha256").Str
	}, free, func() {
		bare = s.receiveHashed(socket, filepath.Join(folder, "value"))
	})
	if ours != bare {
		s.Fatalf("the stored result's hash is %q, and the bare one's %q", ours, bare)
	}
	compare("1 GiB result, stored and hashed", times[1], "bare socket", times[3], "1.5x")
	row("Hub's peak memory by then", fmt.Sprintf("%.0f MiB", memory(s.product.Hub().Pid, "VmHWM")), "", "", "128 MiB")
	return bare
}

func (s studio) intoScript(hash string) {
	hashing := script(`import hashlib
text = (await call_tool("vantage_eval", ` + script(gibibyte) + `))["result"]
hashlib.sha256(text.encode()).hexdigest()`)
	took := medians(5, 1, func() {
		if answer := s.call("execute", hashing); gjson.Get(answer, "result").Str != hash {
			s.Fatalf("the script answered %s", answer)
		}
	})[0]
	rate := 1024 / took.Seconds()
	row("1 GiB into a script, hashed there", fmt.Sprintf("%s, %.0f MiB/s", short(took), rate),
		fmt.Sprintf("published: %.1f MiB/s", publishedRate), fmt.Sprintf("%.1fx as fast", rate/publishedRate), "2x as fast")
}

func (s studio) receiveHashed(socket, path string) string {
	conn, err := net.Dial("unix", socket)
	s.check(err)
	defer conn.Close()
	file, err := os.Create(path)
	s.check(err)
	defer file.Close()
	_, err = io.WriteString(conn, gibibyte)
	s.check(err)
	hash := sha256.New()
	_, err = io.CopyBuffer(io.MultiWriter(file, hash), struct{ io.Reader }{conn}, make([]byte, 1<<20))
	s.check(err)
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// namingChanges compares a writing eval with itself, while the add-on's search for changes is switched off.
func (s studio) namingChanges(code string) {
	const watch = "import contextlib, sys\nWatch = sys.modules['vantage_bridge_launched.watch'].Watch\n"
	s.call("vantage_eval", script(watch+"Watch.real = Watch.watching, Watch.saw_no_change"))
	use := func(methods string) func() {
		return func() { s.call("vantage_eval", script(watch+"Watch.watching, Watch.saw_no_change = "+methods)) }
	}
	write := func() { s.call("vantage_eval", script(code)) }
	times := medians(60, 1, use("lambda _: contextlib.nullcontext(), lambda _: False"), write, use("Watch.real"), write)
	compare("Eval that writes and names what changed", times[3], "without naming it", times[1], "1.25x")
}

func (s studio) audit() {
	took := medians(1, 5, func() { s.call("vantage_audit", "{}") })[0]
	row("Audit", short(took), "", "", "1 s")
}
