package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

var descriptions = flag.String("descriptions", "", "for the section examples, a `folder` of OpenAPI descriptions: files, or folders with one main file each")

// A tally counts the requests of one kind, and those that reached the stand-in as the description says.
type tally struct{ passed, all int }

func (t tally) String() string { return fmt.Sprintf("%d of %d", t.passed, t.all) }

func (t *tally) add(other tally) { t.passed, t.all = t.passed+other.passed, t.all+other.all }

// apiExamples sends every example request of each description through the hub to a stand-in on loopback.
// An operation without an example gets one request with made-up values for what it requires.
func apiExamples(r *run) {
	if *descriptions == "" {
		fmt.Println("Not run: name a folder of descriptions with -descriptions.")
		return
	}
	entries, err := os.ReadDir(*descriptions)
	r.check(err)
	heading("Description", "Operations that are tools", "Example requests", "Made-up requests")
	var totals [3]tally
	var exceptions []string
	for _, entry := range entries {
		own := new(run)
		tallies, failures := tryDescription(own, mainFile(own, filepath.Join(*descriptions, entry.Name())))
		own.cleanUp()
		row(entry.Name(), tallies[0].String(), tallies[1].String(), tallies[2].String())
		for i := range totals {
			totals[i].add(tallies[i])
		}
		for _, failure := range failures {
			exceptions = append(exceptions, fmt.Sprintf("- %s, %.400s", entry.Name(), failure))
		}
	}
	row(fmt.Sprint("All ", len(entries)), totals[0].String(), totals[1].String(), totals[2].String())
	fmt.Printf("\n%s\n", strings.Join(exceptions, "\n"))
}

// mainFile returns the path itself, or the file in that folder which has the operations.
func mainFile(r *run, path string) string {
	path, err := filepath.Abs(path)
	r.check(err)
	inside, _ := filepath.Glob(filepath.Join(path, "*.*"))
	for _, file := range inside {
		if newFiles(r).open(file).get("paths").Exists() {
			return file
		}
	}
	return path
}

func tryDescription(r *run, path string) (tallies [3]tally, failures []string) {
	arrivals := make(chan arrival, 1)
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		arrivals <- arrival{request, body}
		w.WriteHeader(http.StatusNoContent)
	}))
	defer app.Close()
	product := testkit.NewProduct(r)
	product.Configure("[policy]\npreset = \"trusted\"\ndestructive = \"allow\"\n[apis.app]\nspec = %q\nbase_url = %q\nbearer = \"a-token-for-the-stand-in\"\n", path, app.URL)
	client := product.Connect("--require", "app")
	tools := toolsOf(r, product)
	for operation := range newFiles(r).open(path).operations() {
		route := operation.method + " " + operation.path
		if tallies[0].all++; len(tools[route]) == 0 {
			failures = append(failures, fmt.Sprintf("%s %s: it is no tool", operation.method, operation.path))
			continue
		}
		tool := tools[route][0]
		tools[route] = tools[route][1:] // paths that differ only after a # share a route
		tallies[0].passed++
		for _, example := range operation.examples() {
			count, kind := &tallies[1], "example"
			if example.isMadeUp {
				count, kind = &tallies[2], "made up"
			}
			problem := example.try(client, tool, arrivals)
			if count.all++; problem == "" {
				count.passed++
			} else {
				failures = append(failures, fmt.Sprintf("%s (%s): %s", tool.Name, kind, problem))
			}
		}
	}
	return tallies, failures
}

// toolsOf reads from the hub's cache which tool stands for each route, and what its arguments are called.
func toolsOf(r *run, product *testkit.Product) map[string][]*spec.Operation {
	var cached []byte
	testkit.Await(r, "the cache of the tools", func() bool {
		cached, _ = os.ReadFile(filepath.Join(product.Home, "cache", "apis", "app.json"))
		return cached != nil
	})
	var operations []*spec.Operation
	r.check(json.Unmarshal([]byte(gjson.GetBytes(cached, "description.operations").Raw), &operations, jsontext.AllowDuplicateNames(true)))
	tools := map[string][]*spec.Operation{}
	for _, operation := range operations {
		route := operation.Description[strings.LastIndex(operation.Description, operation.Method+" /"):]
		route, _, _ = strings.Cut(route, " (")
		tools[route] = append(tools[route], operation)
	}
	return tools
}

// try makes the call, and returns what went wrong, if anything.
func (e example) try(client *testkit.Client, tool *spec.Operation, arrivals <-chan arrival) string {
	arguments := e.argumentsFor(tool)
	answer := client.Call("app__"+tool.Name, arguments)
	select {
	case got := <-arrivals:
		return e.compare(got)
	default:
		return "refused: " + strings.TrimPrefix(answer.Get("error.message").Str, "invalid arguments for app__"+tool.Name+": ")
	}
}

// argumentsFor writes the example as an agent would, and makes up whatever else the tool requires.
func (e example) argumentsFor(tool *spec.Operation) string {
	arguments, fields := map[string]string{}, map[spec.Key]string{}
	for _, field := range tool.Fields {
		fields[spec.Key{In: field.In, Name: field.Name}] = field.Argument
	}
	for _, p := range e.parameters {
		name := cmp.Or(fields[spec.Key{In: p.in, Name: p.name}], p.name)
		arguments[name] = p.value.Raw
		if p.value.IsObject() && gjson.GetBytes(tool.Schema, "properties."+gjson.Escape(name)+".type").Str == "string" { // a text that holds JSON
			arguments[name] = string(wire.Quote(p.value.Get("@ugly").Raw))
		}
	}
	whole, format := fields[spec.Key{In: spec.WholeBody, Name: "body"}], fields[spec.Key{In: spec.BodyType, Name: "content_type"}]
	isOther := slices.ContainsFunc(tool.OtherBodies, func(body spec.Body) bool { return body.MediaType == e.mediaType })
	switch {
	case !e.body.Exists():
	case e.body.IsObject() && tool.Body.ByMembers && (!isOther || whole == ""):
		for name, value := range e.body.ForEach {
			arguments[cmp.Or(fields[spec.Key{In: spec.InBody, Name: name.Str}], name.Str)] = value.Raw
		}
	default:
		arguments[cmp.Or(whole, "body")] = e.body.Raw
	}
	if isOther {
		arguments[format] = string(wire.Quote(e.mediaType))
	}
	schema := gjson.ParseBytes(tool.Schema)
	required := rawjson.StringsOf(schema.Get("required"))
	if !e.body.Exists() && (tool.Body.Always || slices.ContainsFunc(e.parameters, func(p parameter) bool { return p.in == spec.InBody })) {
		required = append(required, tool.Body.RequiredArguments...)
	}
	for _, name := range required {
		isMember := slices.ContainsFunc(tool.Fields, func(field spec.Field) bool { return field.Argument == name && field.In == spec.InBody })
		if arguments[name] == "" && (!isMember || !e.body.Exists()) {
			arguments[name] = madeUp(schema.Get("properties." + gjson.Escape(name)))
		}
	}
	var members []string
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		members = append(members, string(wire.Quote(name))+":"+gjson.Get(arguments[name], "@ugly").Raw)
	}
	return "{" + strings.Join(members, ",") + "}"
}
