package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

var (
	brainSizes   = flag.String("notes", "100,10000,100000", "the sizes of brain for the memory section")
	olderProgram = flag.String("older", "", "for the memory section: also time an earlier build, this `program`")
)

// An agent calls memory tools.
type agent func(tool string, arguments object) gjson.Result

func stdioAgent(p *testkit.Product, brain string) agent {
	client := p.Connect("--brain", brain)
	return func(tool string, arguments object) gjson.Result { return client.Must(tool, arguments).Get("@this") }
}

func serverAgent(server testkit.Vant) agent {
	return func(tool string, arguments object) gjson.Result { return server.Must(tool, arguments) }
}

func brains(r *run) {
	var smallest agent
	for size := range strings.SplitSeq(*brainSizes, ",") {
		notes, err := strconv.Atoi(size)
		r.check(err)
		if stdio := measureBrain(r, notes, smallest); smallest == nil {
			smallest = stdio
		}
	}
}

func measureBrain(r *run, notes int, smallest agent) agent {
	p, text := testkit.NewProduct(r), newProse()
	brain, twin := r.TempDir(), r.TempDir()
	git := r.git(p)
	var graph strings.Builder // the same notes for server-memory
	r.check(os.MkdirAll(filepath.Join(brain, "models", "public"), 0o777))
	for i := range notes {
		name, content := fmt.Sprint("note-", i), text.note()
		r.check(os.WriteFile(filepath.Join(brain, "models", "public", name+".md"), []byte(content), 0o666))
		fmt.Fprintln(&graph, testkit.JSON(object{"type": "entity", "name": name, "entityType": "note", "observations": []string{content}}))
	}
	server := p.Vant("--brain", brain)
	stdio, http := stdioAgent(p, brain), serverAgent(server)
	at := func(measure string) string { return fmt.Sprintf("%d notes: %s", notes, measure) }
	once := func(measure, tool string, arguments object) {
		start := time.Now()
		stdio(tool, arguments)
		row(at(measure), short(time.Since(start)), "", "", "")
	}
	once("commit them all", "vant_commit", object{"message": "Start"})
	once("first search, which builds the index", "vant_search", object{"query": text.words(3)})
	git(twin, "clone", "-q", brain, ".")
	time.Sleep(time.Second) // git reads again each file that is as young as its index
	git(twin, "status")
	anyNote := func() string { return fmt.Sprint("note-", rand.IntN(notes)) }

	write := func(call agent, commit bool) func() {
		return func() { call("vant_set_memory", object{"file": anyNote(), "content": text.note(), "commit": commit}) }
	}
	read := func(call agent, among int) func() {
		return func() { call("vant_get_memory", object{"files": []string{fmt.Sprint("note-", rand.IntN(among))}}) }
	}
	search := func(call agent) func() { return func() { call("vant_search", object{"query": text.words(3)}) } }
	times := medians(10, 10, write(stdio, true), write(http, true), func() {
		file := filepath.Join("models", "public", anyNote()+".md")
		r.check(os.WriteFile(filepath.Join(twin, file), []byte(text.note()), 0o666))
		git(twin, "add", file)
		git(twin, "commit", "-qm", "Update")
	})
	compare(at("write and commit, --stdio"), times[0], "git add and commit", times[2], "1.25x")
	compare(at("write and commit, --server"), times[1], "git add and commit", times[2], "1.25x")
	row(at("write without commit, --stdio"), short(medians(1, 100, write(stdio, false))[0]), "", "", "")
	if *olderProgram != "" {
		copied := r.TempDir()
		git(copied, "clone", "-q", brain, ".")
		older := stdioAgent(testkit.NewProductOf(r, *olderProgram), copied)
		search(older)() // builds its index
		beside := func(measure string, ours, theirs func()) {
			times := medians(10, 30, ours, theirs)
			compare(at(measure+", beside the older build"), times[0], "older", times[1], "1.5x")
		}
		beside("write without commit", write(stdio, false), write(older, false))
		beside("read", read(stdio, notes), read(older, notes))
		beside("search", search(stdio), search(older))
	}

	if smallest == nil {
		smallest = stdio
	}
	times = medians(10, 100, read(stdio, notes), read(http, notes), read(smallest, min(notes, 100)))
	compare(at("read, --stdio"), times[0], "in the first brain", times[2], "the same")
	row(at("read, --server"), short(times[1]), "", "", "the same at each size")

	file := filepath.Join(r.TempDir(), "memory.jsonl")
	r.check(os.WriteFile(file, []byte(graph.String()), 0o666))
	command := p.Command(filepath.Join(testkit.ToolsDir(), "memory-peer", "node_modules", ".bin", "mcp-server-memory"))
	command.Env, command.Stderr = append(command.Env, "MEMORY_FILE_PATH="+file), new(strings.Builder)
	peer := testkit.Start(r, command).Greet("2025-11-25", "bench")
	times = medians(5, 10, search(stdio), search(http), func() { peer.Must("search_nodes", object{"query": text.words(3)}) })
	for i, measure := range []string{"search, --stdio", "search, --server"} {
		row(at(measure), short(times[i]), "server-memory: "+short(times[2]), fmt.Sprintf("%.1fx faster", float64(times[2])/float64(times[i])), map[int]string{10_000: "10x faster"}[notes])
	}
	peer.Close()

	row(at("three agents' lines kept, --stdio"), linesKept("shared-a", stdioAgent(p, brain), stdioAgent(p, brain), stdioAgent(p, brain)), "", "", "150 of 150")
	row(at("three agents' lines kept, --server"), linesKept("shared-b", serverAgent(server.As("a")), serverAgent(server.As("b")), serverAgent(server.As("c"))), "", "", "150 of 150")
	counts := strings.Fields(git(brain, "count-objects", "-v"))
	row(at("loose objects after all writes"), fmt.Sprintf("%s (%s KiB)", counts[1], counts[3]), fmt.Sprintf("%s packed (%s KiB)", counts[5], counts[9]), "", "stays packed")
	return stdio
}

// linesKept has each agent add 50 lines to one note by reading and then writing it, with no lock.
func linesKept(note string, agents ...agent) string {
	read := func(call agent) string { return call("vant_get_memory", object{"files": []string{note}}).Get(note).Str }
	var group sync.WaitGroup
	for i, call := range agents {
		group.Go(func() {
			for line := range 50 {
				call("vant_set_memory", object{"file": note, "content": read(call) + fmt.Sprintf("Agent %d, line %d.\n", i, line)})
			}
		})
	}
	group.Wait()
	kept := map[string]bool{}
	for line := range strings.Lines(read(agents[0])) {
		kept[line] = true
	}
	return fmt.Sprintf("%d of %d", len(kept), 50*len(agents))
}
