package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

var searchData = flag.String("queries", "", "for the relevance section: a folder of data sets, each a folder with tools.json and *.jsonl (see docs/search.md)")

var wordsOnly = flag.Bool("words", false, "for the sections search, relevance and recall: go by words, as a hub without the model does")

// searchingProduct has the model, unless -words is given.
func (r *run) searchingProduct() *testkit.Product {
	if *wordsOnly {
		return testkit.NewProduct(r)
	}
	return testkit.NewProduct(r).UseModel()
}

func awaitVectors(p *testkit.Product) {
	if !*wordsOnly {
		p.AwaitVectors()
	}
}

const gitHubDescription = "openapi/api.github.com.json"

func searchSpeed(r *run) {
	r.newRig(10_000).searches("10,000 generated tools",
		"list invoices", "cancel a shipment", "find the payments of a customer", "remove milestone area7", "updat the custmer", "get_ticket_area3")
	r.cleanUp()
	g := r.newRig(0)
	for i := range 8 {
		g.product.Run("add", fmt.Sprint("github", i), "--openapi", testkit.Need(r, gitHubDescription))
	}
	g.searches("GitHub's 1,234 tools 8 times", "create an issue", "list open pull requests", "delete a repository", "who starred my repo",
		"download the logs of a workflow run", "read the file src/main.go", "add a colaborator", "Which of the teams in my organization can push to this repository?")
}

func (g *rig) searches(catalog string, queries ...string) {
	if !*wordsOnly {
		g.product.Run("stop")
		g.product.UseModel()
	}
	ours := g.ours(withSessions)
	defer ours.close()
	start := time.Now()
	ours.call("search_tools", `{"query":"echo"}`)
	row("First search, which builds the index, "+catalog, short(time.Since(start)), "", "", "")
	awaitVectors(g.product)
	row("Until all have vectors, "+catalog, short(time.Since(start)), "", "", "")
	var searches []string
	for _, query := range queries {
		searches = append(searches, toolCall("search_tools", testkit.JSON(map[string]string{"query": query})))
	}
	echo, turn := toolCall("call_tool", `{"name":"app__echo","arguments":`+echoed+"}"), 0
	times := medians(20, 48, func() { turn++; ours.request("tools/call", searches[turn%len(searches)]) }, func() { ours.request("tools/call", echo) })
	compare("Search, "+catalog, times[0], "echo call", times[1], "10 ms")
}

// relevance asks a hub that has the data set's tools beside its own.
func relevance(r *run) {
	if *searchData == "" {
		row("Skipped: give -queries", "", "", "", "")
		return
	}
	catalogs, _ := filepath.Glob(filepath.Join(*searchData, "*", "tools.json"))
	for _, path := range catalogs {
		client, labels := r.serveCatalog(path)
		files, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*.jsonl"))
		for _, file := range files {
			text, err := os.ReadFile(file)
			r.check(err)
			var ranks [2][]int // of the first relevant tool, for the odd and the even lines
			for i, line := range slices.Collect(strings.Lines(string(text))) {
				query := gjson.Parse(line)
				hits := client.Must("search_tools", map[string]any{"query": query.Get("query").Str, "limit": 5}).Get("tools.#.name").Array()
				ranks[i%2] = append(ranks[i%2], slices.IndexFunc(hits, func(hit gjson.Result) bool {
					return slices.ContainsFunc(query.Get("relevant").Array(), func(label gjson.Result) bool { return label.Str == labels[hit.Str] })
				}))
			}
			name := filepath.Base(filepath.Dir(path)) + "/" + filepath.Base(file)
			reportRanks(name, slices.Concat(ranks[0], ranks[1]))
			reportRanks(name+", even lines", ranks[1])
		}
		r.cleanUp()
	}
}

func reportRanks(name string, ranks []int) {
	var first, found float64
	for _, rank := range ranks {
		if rank == 0 {
			first++
		}
		if rank >= 0 {
			found++
		}
	}
	count := float64(len(ranks))
	row(fmt.Sprintf("%s, %d queries: first / in the top five", name, len(ranks)), fmt.Sprintf("%.1f%% / %.1f%%", 100*first/count, 100*found/count), "", "", "")
}

// serveCatalog starts a server for each of a catalog's, and returns each tool's label by its name in the hub.
func (r *run) serveCatalog(path string) (*testkit.Client, map[string]string) {
	text, err := os.ReadFile(path)
	r.check(err)
	servers, labels := map[string][]string{}, map[string]string{}
	for _, tool := range gjson.ParseBytes(text).Array() {
		server, name := tool.Get("server").Str, tool.Get("name").Str
		source := strings.Trim(strings.NewReplacer("__", "_", ".", "-", " ", "-").Replace(server[:min(len(server), 32)]), "_")
		if source == "memory" || source == "scene" {
			source += "-server"
		}
		servers[source], labels[source+"__"+name] = append(servers[source], tool.Raw), server+"/"+name
	}
	product, program := r.searchingProduct(), testkit.Build(r, "internal/testkit/fakeserver")
	var settings string
	for source, tools := range servers {
		file := filepath.Join(product.User, source+".json")
		r.check(os.WriteFile(file, []byte("["+strings.Join(tools, ",")+"]"), 0o600))
		settings += fmt.Sprintf("[servers.%s]\ncommand = %q\nargs = [\"-only\", \"-tools\", %q]\n", source, program, file)
	}
	product.Configure("%s", settings)
	client := product.Connect()
	client.Must("search_tools", object{"query": "anything"})
	awaitVectors(product)
	return client, labels
}
