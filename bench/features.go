package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A feature is a row of the doors section. Its name gives its usual and its tenfold size.
type feature struct {
	name, tool string
	// steps is how many calls a door makes in one turn.
	steps int
	// input returns new arguments each time, and what the answer has to hold.
	input func(*world, *door) (arguments object, want string)
	// before, if set, is called ahead of each step, outside the timing.
	before func(*world) call
}

var features = []feature{
	{name: "Status, 500 / 5,000 tools and 1,000 / 10,000 notes", tool: "vantage_status", steps: 20, input: fixed(nil, `"preset":"standard"`)},
	{name: "Tool search, 500 / 5,000 tools", tool: "search_tools", steps: 20, input: func(w *world, _ *door) (object, string) {
		name := w.anyTool()
		return object{"query": strings.ReplaceAll(strings.TrimPrefix(name, "app__"), "_", " ")}, name
	}},
	{name: "Describe 2 / 20 tools", tool: "describe_tools", steps: 20, input: func(w *world, _ *door) (object, string) {
		var names []string
		for range 2 * w.size {
			names = append(names, w.anyTool())
		}
		return object{"names": names}, `"name":"` + names[0]
	}},
	{name: "A server's tool, one of 500 / 5,000", tool: "app__echo", steps: 30, input: echoing(func(*world) int { return 50 })},
	{name: "The same with 2 / 20 kB each way", tool: "app__echo", steps: 20, input: echoing(func(w *world) int { return 2000 * w.size })},
	{name: "The same with 0.1 / 1 MB of arguments", tool: "app__echo", steps: 3, input: func(w *world, _ *door) (object, string) {
		text := w.text.words(3)
		return object{"text": text, "note": w.text.document(100_000 * w.size)}, text
	}},
	{name: "A write under a grant for 500 / 5,000 tools", tool: "app__write", steps: 20, input: echoing(func(*world) int { return 50 })},
	{name: "A result of 1 / 10 MB, stored or given to the script", tool: "app__big", steps: 3, input: func(w *world, _ *door) (object, string) {
		return object{"bytes": 1_000_000 * w.size}, "bright cold day"
	}},
	{name: "Read 4 kB at an offset in 1 / 10 MB", tool: "read_result", steps: 20, input: func(w *world, d *door) (object, string) {
		at := w.choice.IntN(len(w.document) - 4000)
		return object{"id": w.storedBy(d), "offset": at, "length": 4000}, wordsIn(w.document[at:])
	}},
	{name: "Find a pattern in 1 / 10 MB", tool: "read_result", steps: 3, input: func(w *world, d *door) (object, string) {
		words := wordsIn(w.document[w.choice.IntN(len(w.document)-4000):])
		return object{"id": w.storedBy(d), "pattern": strings.Replace(words, " ", `\s+`, 1)}, words
	}},
	{name: "The same with two alternatives, in any letter case", tool: "read_result", steps: 3, input: func(w *world, d *door) (object, string) {
		words := wordsIn(w.document[w.choice.IntN(len(w.document)-4000):])
		return object{"id": w.storedBy(d), "pattern": "(?i)" + strings.ToUpper(words) + "|" + w.text.words(3)}, words
	}},
	{name: "An OpenAPI operation, one of 100 / 1,000, that lists 10 / 100 items", tool: "shop__list0", steps: 20, input: func(w *world, _ *door) (object, string) {
		owner := w.text.words(1)
		return object{"owner": owner, "count": 10 * w.size}, owner
	}},
	{name: "A script that makes 10 / 100 calls", tool: "execute", steps: 3, input: func(w *world, _ *door) (object, string) {
		const code = `len([await call_tool("app__echo", {"text": word}) for word in %q.split()])`
		return object{"code": fmt.Sprintf(code, w.text.words(10*w.size))}, fmt.Sprintf(`"result":%d,`, 10*w.size)
	}},
	{name: "The same as one of 20 / 200 saved scripts", tool: "saved__echo7", steps: 3, input: func(w *world, _ *door) (object, string) {
		return object{"words": w.text.words(10 * w.size)}, strconv.Itoa(1000 + 10*w.size)
	}},
	{name: "Save a script among them", tool: "save_script", steps: 3, input: func(w *world, _ *door) (object, string) {
		return w.savedScript(0), "saved__echo0"
	}},
	{name: "A script that shows a picture of 0.2 / 2 megapixels", tool: "execute", steps: 1, input: func(w *world, _ *door) (object, string) {
		return object{"code": fmt.Sprintf(showGradient, 200*w.size)}, "4242"
	}},

	{name: "Memory, 1,000 / 10,000 notes: read", tool: "vant_get_memory", steps: 20, input: func(w *world, _ *door) (object, string) {
		note := w.choice.IntN(len(w.notes))
		return object{"files": []string{noteName(note)}}, wordsIn(w.notes[note])
	}},
	{name: "Memory: search", tool: "vant_search", steps: 20, input: func(w *world, _ *door) (object, string) {
		note := w.choice.IntN(len(w.notes))
		return object{"query": wordsIn(w.notes[note])}, `"snippet"`
	}},
	{name: "Memory: list", tool: "vant_search", steps: 5, input: fixed(nil, `"titles`)},
	{name: "Memory: write", tool: "vant_set_memory", steps: 10, input: func(w *world, _ *door) (object, string) { return w.edit(), `"written"` }},
	{name: "Memory: commit one change", tool: "vant_commit", steps: 5, before: writing(""), input: fixed(object{"message": "Update"}, `"committed":true`)},
	{name: "Memory: a note's history", tool: "vant_history", steps: 5, input: func(w *world, _ *door) (object, string) {
		return object{"file": noteName(w.choice.IntN(len(w.notes)))}, `"revision"`
	}},
	{name: "Memory: diff of one change", tool: "vant_diff", steps: 5, before: writing(""), input: func(w *world, _ *door) (object, string) {
		return object{"file": w.edited}, "@@"
	}},
	{name: "Memory: merge one change", tool: "vant_merge", steps: 3, before: writing("side"), input: fixed(object{"branch": "side"}, `"merged":true`)},
	{name: "Memory: push one change to a local remote", tool: "vant_sync", steps: 1, before: writing(""), input: fixed(nil, `"synced":true`)},

	{name: "Scene, 1,000 / 10,000 objects: inventory", tool: "vantage_scene_inventory", steps: 10, input: fixed(nil, `"Camera"`)},
	{name: "Scene: probe", tool: "vantage_object_probe", steps: 10, input: func(w *world, _ *door) (object, string) {
		name := w.anyObject()
		return object{"name": name}, name
	}},
	{name: "Scene: eval that reads", tool: "vantage_eval", steps: 20, input: func(w *world, _ *door) (object, string) {
		name := w.anyObject()
		return object{"code": fmt.Sprintf("bpy.data.objects[%q].name", name)}, name
	}},
	{name: "Scene: eval that writes", tool: "vantage_eval", steps: 3, input: func(w *world, _ *door) (object, string) {
		return object{"code": fmt.Sprintf("bpy.data.objects[%q].location.z += 1", w.anyObject())}, `"scene_changed":true`
	}},
	{name: "Scene: checkpoint", tool: "vantage_checkpoint", steps: 1, input: func(w *world, _ *door) (object, string) {
		name := fmt.Sprint("saved-", w.choice.Uint32())
		return object{"action": "save", "name": name}, name
	}},
	{name: "Scene: snapshot of 128 pixels", tool: "vantage_snapshot", steps: 1, input: fixed(object{"size": 128}, "128")},
}

// showGradient makes a BMP that is 1,000 pixels wide, which the hub has to decode and encode for the agent.
const showGradient = `import struct
rows = %d
pixels = (bytes(range(250)) * 12) * rows
show(struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + len(pixels), 54, 40, 1000, rows, 1, 24) + pixels)
4242`

// savedScript returns the arguments that save a script, with a new description each time.
func (w *world) savedScript(number int) object {
	const code = `async def main(words: str):
    %q
    return 1000 + len([await call_tool("app__echo", {"text": word}) for word in words.split()])`
	return object{"name": fmt.Sprint("echo", number), "code": fmt.Sprintf(code, w.text.words(8))}
}

func fixed(arguments object, want string) func(*world, *door) (object, string) {
	return func(*world, *door) (object, string) { return arguments, want }
}

func echoing(bytes func(*world) int) func(*world, *door) (object, string) {
	return func(w *world, _ *door) (object, string) {
		text := w.text.document(bytes(w))
		return object{"text": text}, wordsIn(text)
	}
}

// writing changes a note on a branch, or on the agent's own.
func writing(branch string) func(*world) call {
	return func(w *world) call {
		arguments := w.edit()
		if branch != "" {
			arguments["branch"] = branch
		}
		return call{"vant_set_memory", testkit.JSON(arguments), `"written"`}
	}
}

// storedBy returns the id under which the door's agent has the world's document.
func (w *world) storedBy(d *door) string {
	if w.stored[d] == "" {
		notice, _ := d.ask("app__echo", testkit.JSON(object{"text": w.document}))
		w.stored[d] = gjson.Get(notice, "stored.id").Str
	}
	return w.stored[d]
}
