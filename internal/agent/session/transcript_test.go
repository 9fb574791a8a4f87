package session

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/results"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/usage"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

var update = flag.Bool("update", false, "write what the session sends into the transcripts")

// app is a source whose tools stand for what a server can do during a call.
type app struct{ tools []*catalog.Tool }

func (a *app) Listing() catalog.Listing {
	return catalog.Listing{Name: "app", State: catalog.Running, Tools: a.tools}
}
func (*app) Ready(context.Context) error { return nil }
func (*app) Close() error                { return nil }

func newApp(all *catalog.Catalog) *app {
	a := new(app)
	add := func(name string, run func(context.Context, *catalog.Call) (string, error)) {
		a.tools = append(a.tools, &catalog.Tool{
			Name: name, Category: catalog.Reads, InputSchema: jsontext.Value(`{"type":"object"}`),
			Run: func(ctx context.Context, call *catalog.Call) (*catalog.Result, error) {
				value, err := run(ctx, call)
				return &catalog.Result{Wire: jsontext.Value(`{"content":[],"structuredContent":` + value + `}`)}, err
			},
		})
	}
	add("echo", func(_ context.Context, call *catalog.Call) (string, error) { return string(call.Arguments), nil })
	add("list", func(context.Context, *catalog.Call) (string, error) { return "[1]", nil })
	add("panic", func(context.Context, *catalog.Call) (string, error) { panic("a bug") })
	add("steps", func(_ context.Context, call *catalog.Call) (string, error) {
		for _, done := range []float64{1, 1, 2} {
			call.Progress(done, 2, "")
		}
		return "{}", nil
	})
	add("ask", func(ctx context.Context, call *catalog.Call) (string, error) {
		answers, err := call.Caller.Peer.Ask(ctx, "app", map[string]catalog.Question{"q": {Method: "roots/list"}})
		return string(answers["q"]), err
	})
	add("shrink", func(context.Context, *catalog.Call) (string, error) {
		all.Publish(func() { a.tools = a.tools[:1] })
		return "{}", nil
	})
	return a
}

func connect(t *testing.T) net.Conn {
	dir, settings, all := home.Dir(t.TempDir()), config.Default(), new(catalog.Catalog)
	all.SetSources([]catalog.Source{newApp(all)})
	log, used := audit.Open(dir, func(text string) string { return text }), usage.Open(dir)
	t.Cleanup(func() { log.Close(); used.Close() })
	current := func() *config.Config { return settings }
	g, err := gate.New(dir, all, current, log)
	if err != nil {
		t.Fatal(err)
	}
	files, err := spool.Open(dir.Path("results"))
	if err != nil {
		t.Fatal(err)
	}
	service := &Service{Service: tools.New(tools.Options{
		Gate: g, Catalog: all, Settings: current, Usage: used, Store: &results.Store{Dir: files, Limit: func() int { return 1 << 20 }},
		Calls: &results.Calls{Life: t.Context(), Dir: files, Hold: func() func() { return func() {} }},
	})}
	client, hub := net.Pipe()
	t.Cleanup(func() { client.Close() })
	go service.Open(t.Context(), catalog.Caller{Agent: "test"}, config.Direct).Serve(&mcp.IOTransport{Reader: hub, Writer: hub}, State{}) //nolint:errcheck // it ends with the pipe
	return client
}

// varying matches what differs between runs or builds, and the long texts that other tests cover.
var varying = regexp.MustCompile(`"(version|requestState|instructions|description)":"(\\.|[^"\\])*"`)

// TestTranscripts plays each file in testdata. A line "-> " is sent by the client, and a line "<- " is the next
// that the session sends. In a line that is sent, $STATE stands for the last requestState, and $META for a stateless client's _meta.
func TestTranscripts(t *testing.T) {
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"},` +
		`"io.modelcontextprotocol/clientCapabilities":{"roots":{}}}`
	paths, _ := filepath.Glob("testdata/*.txt")
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, _ := os.ReadFile(path)
			conn := connect(t)
			conn.SetDeadline(time.Now().Add(time.Minute)) //nolint:errcheck // a pipe always takes one
			received := bufio.NewReader(conn)
			var got, state string
			for line := range strings.Lines(string(want)) {
				if sent, ok := strings.CutPrefix(line, "-> "); ok {
					fmt.Fprint(conn, strings.NewReplacer("$STATE", state, "$META", meta).Replace(sent))
				} else if strings.HasPrefix(line, "<-") {
					message, err := received.ReadString('\n')
					if err != nil {
						t.Fatalf("%v after:\n%s", err, got)
					}
					if given := gjson.Get(message, "result.requestState"); given.Exists() {
						state = given.Str
					}
					line = "<- " + varying.ReplaceAllString(message, `"$1":"…"`)
				}
				got += line
			}
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != string(want) {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}
