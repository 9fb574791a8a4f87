package main

import (
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// sandboxedStart times a new agent's first call, which starts its own process of a server, with and without a sandbox.
func sandboxedStart(r *run) {
	p, server := testkit.NewProduct(r), testkit.Build(r, "internal/testkit/fakeserver")
	p.Configure("[servers.plain]\ncommand = %[1]q\n[servers.confined]\ncommand = %[1]q\nsandbox = { read = ['~'], write = ['~/out'] }", server)
	firstCall := func(source string) func() {
		return func() {
			c := p.Connect()
			defer c.Close()
			c.Must(source+"__echo", `{"text":"a"}`)
		}
	}
	times := medians(10, 5, firstCall("confined"), firstCall("plain"))
	compare("Connect, start a server and call it, in a sandbox", times[0], "without", times[1], "at most 30 ms more")
}
