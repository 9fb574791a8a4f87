package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const fastMCPServer = `
import json, sys, httpx2
from fastmcp import FastMCP
FastMCP.from_openapi(json.load(open(sys.argv[1])), client=httpx2.AsyncClient(base_url=sys.argv[2]), validate_output=False).run(show_banner=False, log_level="ERROR")
`

// openAPI puts GitHub's description in front of a stand-in on loopback.
func openAPI(r *run) {
	piece := []byte(strings.Repeat(`{"id":1,"title":"A line of a long list of issues, as an app sends them"},`, 14_000))
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if request.URL.Path == "/issues" {
			fmt.Fprint(w, "[")
			for range 100 << 20 / len(piece) {
				w.Write(piece) //nolint:errcheck // the hub tells
			}
			defer fmt.Fprint(w, "]")
		}
		fmt.Fprint(w, `{"login":"someone","id":1}`)
	}))
	defer app.Close()
	description, product := testkit.Need(r, gitHubDescription), testkit.NewProduct(r)
	product.Configure("surface = \"direct\"\n[apis.github]\nspec = %q\nbase_url = %q\nbearer = \"a-token-for-the-stand-in\"\n", description, app.URL)
	python := testkit.Need(r, peerPython)
	ours := func() *exec.Cmd { return product.Command(product.Program, "--stdio") }
	peer := func() *exec.Cmd {
		command := product.Command(python, "-c", fastMCPServer, description, app.URL)
		command.Env = append(command.Env, "FASTMCP_CHECK_FOR_UPDATES=off")
		return command
	}
	list := func(command *exec.Cmd) time.Duration {
		start := time.Now()
		client := r.open(command, withSessions)
		defer client.close()
		answer := client.request("tools/list", "")
		took := time.Since(start)
		if tools := gjson.GetBytes(answer, "result.tools.#").Int(); tools < 1234 {
			r.Fatalf("%s lists %d tools", command.Path, tools)
		}
		return took
	}
	var fromFile, fromCache, theirs []time.Duration
	for range 5 {
		product.Run("stop")
		r.check(os.RemoveAll(filepath.Join(product.Home, "cache", "apis")))
		fromFile = append(fromFile, list(ours()))
		product.Run("stop")
		fromCache = append(fromCache, list(ours()))
		theirs = append(theirs, list(peer()))
	}
	report := func(measure string, ours, theirs time.Duration, target string) {
		row(measure, short(ours), "FastMCP: "+short(theirs), fmt.Sprintf("%.1fx better", float64(theirs)/float64(ours)), target)
	}
	report("No hub to 1,234 tools listed, from the file", median(fromFile), median(theirs), "3x")
	report("The same from the cache", median(fromCache), median(theirs), "")

	product.Run("stop")
	r.check(os.RemoveAll(filepath.Join(product.Home, "cache", "apis")))
	client := r.open(ours(), withSessions)
	defer client.close()
	client.call("search_tools", `{"query":"get a user"}`)
	time.Sleep(time.Second)
	hub := product.Hub().Pid
	row("The hub's memory after the load and a search", fmt.Sprintf("%.1f MiB, at most %.1f", memory(hub, "VmRSS"), memory(hub, "VmHWM")), "", "", "")
	other := r.open(peer(), withSessions)
	defer other.close()
	const user = `{"username":"someone"}`
	times := medians(5, 40, func() { client.call("github__users_get-by-username", user) }, func() { other.call("usersget_by_username", user) })
	report("A call", times[0], times[1], "")

	product.Run("stop")
	client.call("vantage_status", "{}")
	times = medians(3, 1, func() { client.call("github__issues_list", "{}") })
	row("A reply of 100 MiB checked, stored and hashed", short(times[0]), fmt.Sprintf("the hub's peak: %.1f MiB", memory(product.Hub().Pid, "VmHWM")), "", "")
}
