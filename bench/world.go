package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const worldConfig = `
[policy.tools]
"scene__*" = "allow"
[servers.app]
command = %q
args = ["-filler", "%d"]
[apis.shop]
spec = %q
base_url = %q
[memory]
remote = %q
auto_sync = false
[scene]
program = %q
`

// A world is a hub with every kind of source, each of which holds size times the usual amount.
type world struct {
	*run
	size    int
	product *testkit.Product
	doors   []*door
	text    prose
	choice  *rand.Rand

	tools    []string
	notes    []string // as they were at first
	edited   string   // the note that edit chose last
	document string
	stored   map[*door]string
}

func (r *run) newWorld(size int) *world {
	p := testkit.NewBlenderProduct(r)
	w := &world{run: r, size: size, product: p, text: newProse(), choice: rand.New(rand.NewPCG(*seed, 3)), stored: map[*door]string{}}
	w.document = w.text.document(1_000_000 * size)
	for i := range 1000 * size {
		w.notes = append(w.notes, w.text.note())
		p.WriteFile(filepath.Join(".vantage-mcp", "brain", "models", "public", noteName(i)+".md"), w.notes[i])
	}
	remote := r.TempDir()
	r.git(p)(remote, "init", "--bare", "--initial-branch=main")
	spec, address := w.serveShop()
	p.Configure(worldConfig, testkit.Build(r, "internal/testkit/fakeserver"), 500*size, spec, address, remote, testkit.Blender(r))
	p.Run("stop") // so that the memory source starts with these settings
	w.doors = r.doorsOf(p)

	agent := p.Connect("--surface", "direct")
	for _, name := range agent.ToolNames() {
		if strings.Contains(name, "_area") {
			w.tools = append(w.tools, name)
		}
	}
	write := agent.BeginCall("app__write", nil)
	p.AsOwner("approve", p.AwaitApproval().Get("id").Str, "--for", "hour", "--source")
	write.Wait()
	for i := range 20 * size {
		agent.Must("save_script", w.savedScript(i))
	}
	agent.Must("vant_sync", nil)
	agent.Must("vant_create_branch", object{"name": "side"})
	agent.Must("vantage_start", object{"headless": true})
	agent.Must("vantage_eval", script("mcpSceneObj.render.engine = 'CYCLES'\n"+buildScene(1000*size)))
	agent.Leave()
	return w
}

// serveShop starts an app whose operations all list items, and returns the path of its description and its address.
func (w *world) serveShop() (spec, address string) {
	const operation = `{"get":{"operationId":"list%d","summary":%q,"responses":{"200":{"description":"The items"}},"parameters":[
		{"name":"owner","in":"path","required":true,"schema":{"type":"string"}},{"name":"count","in":"query","schema":{"type":"integer"}}]}}`
	paths := object{}
	for i := range 100 * w.size {
		paths[fmt.Sprintf("/src%d/{owner}", i)] = gjson.Parse(fmt.Sprintf(operation, i, w.text.words(6))).Value()
	}
	title := w.text.words(15)
	app := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		count, _ := strconv.Atoi(request.FormValue("count"))
		item := fmt.Sprintf(`{"id":7,"owner":%q,"title":%q}`, filepath.Base(request.URL.Path), title)
		reply.Header().Set("Content-Type", "application/json")
		fmt.Fprint(reply, "[", strings.Repeat(item+",", count-1), item, "]")
	}))
	w.Cleanup(app.Close)
	description := object{"openapi": "3.1.0", "info": object{"title": "Shop", "version": "1"}, "paths": paths}
	return w.product.WriteFile("shop.json", testkit.JSON(description)), app.URL
}

func (w *world) anyTool() string { return w.tools[w.choice.IntN(len(w.tools))] }

func (w *world) anyObject() string { return fmt.Sprintf("Instance_%05d", w.choice.IntN(990*w.size)) }

func noteName(number int) string { return fmt.Sprint("note-", number) }

// edit returns the arguments that add a line to a note. A line at the end merges with any other.
func (w *world) edit() object {
	w.edited = noteName(w.choice.IntN(len(w.notes)))
	return object{"file": w.edited, "content": w.text.words(10), "append": true}
}

var fourWords = regexp.MustCompile(`\bw\w+( w\w+){3}`)

// wordsIn returns a text's first four words in a row, which read the same in JSON.
func wordsIn(text string) string { return fourWords.FindString(text) }
