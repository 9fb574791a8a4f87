package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// stallingSite serves MCP over streamable HTTP or HTTP+SSE, and hangs at one step.
type stallingSite struct {
	older   bool
	step    string
	stalled atomic.Bool
	streams sync.Map // a channel of events for each HTTP+SSE session
}

// reply returns what the site says to a message, and whether it then falls silent.
func (s *stallingSite) reply(message gjson.Result) (text string, stalls bool) {
	start := `{"jsonrpc":"2.0","id":` + message.Get("id").Raw + `,"result":`
	switch method := message.Get("method").Str; {
	case !message.Get("id").Exists():
		return "", false
	case s.step == "greeting", s.step == "answer" && method == "tools/call":
		return start + `{"a":"b`, true
	case method == "initialize":
		return start + `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}}`, false
	case s.step == "pages" && message.Get("params.cursor").Exists():
		return "", true
	case s.step == "pages":
		return start + `{"tools":[],"nextCursor":"2"}}`, false
	}
	return start + `{"tools":[{"name":"arguments","annotations":{"readOnlyHint":true}}]}}`, false
}

func (s *stallingSite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	hang := func() {
		s.stalled.Store(true)
		<-r.Context().Done()
	}
	event := func(message gjson.Result) (stalls bool) {
		text, stalls := s.reply(message)
		if text != "" && !stalls {
			text += "\n\n"
		}
		if text != "" {
			fmt.Fprint(w, "data: ", text)
		}
		http.NewResponseController(w).Flush()
		return stalls
	}
	w.Header().Set("Content-Type", "text/event-stream")
	stream, hasStream := s.streams.Load(r.URL.Path)
	switch {
	case hasStream:
		select {
		case stream.(chan gjson.Result) <- gjson.ParseBytes(body):
			w.WriteHeader(http.StatusAccepted)
		case <-r.Context().Done():
		}
	case s.older == (r.Method == http.MethodPost):
		w.WriteHeader(http.StatusMethodNotAllowed)
	case s.step == "headers":
		hang()
	case !s.older:
		if event(gjson.ParseBytes(body)) {
			hang()
		}
	default:
		messages := make(chan gjson.Result)
		inbox := fmt.Sprintf("/%p", messages)
		s.streams.Store(inbox, messages)
		fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", inbox)
		for stalls := event(gjson.Result{}); !stalls; {
			select {
			case message := <-messages:
				stalls = event(message)
			case <-r.Context().Done():
				return
			}
		}
		hang()
	}
}

// A staller is one server that hangs at one step.
type staller struct {
	name, step, table string
	reached           func() bool
	fake              *testkit.Fake
}

// stallers returns a server for every step, transport and scope.
func stallers(t *testing.T, p *testkit.Product) (all []staller) {
	deaf, err := net.Listen("tcp", "127.0.0.1:0") // it never accepts
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { deaf.Close() })
	for _, step := range []string{"input", "headers", "greeting", "pages", "answer"} {
		for _, transport := range []string{"stdio", "http", "sse"} {
			for scope, key := range map[string]string{"own": "", "shared": shared} {
				s := staller{name: step + "-" + transport + "-" + scope, step: step, reached: func() bool { return true }}
				switch address := "http://" + deaf.Addr().String(); {
				case transport == "stdio":
					s.fake = new(p.Fake(s.name, "-stall", step, "-page", "4"))
					awaited := map[string]string{"input": "started", "headers": "id", "greeting": "id", "pages": "params.cursor", "answer": "params.name"}[step]
					s.table, s.reached = s.fake.Table, func() bool { return len(s.fake.Received(awaited, "")) > 0 }
				case step != "input":
					site := &stallingSite{older: transport == "sse", step: step}
					hosted := httptest.NewServer(site)
					t.Cleanup(hosted.Close)
					address, s.reached = hosted.URL, site.stalled.Load
					fallthrough
				default:
					s.table = fmt.Sprintf("[servers.%s]\nurl = %q\n", s.name, address)
				}
				s.table += key
				all = append(all, s)
			}
		}
	}
	t.Cleanup(func() { p.Try("", "stop") }) // before the sites, which wait for their requests
	return all
}

func TestAServerThatStallsFailsAlone(t *testing.T) {
	t.Parallel()
	p := racing(t)
	all, config := stallers(t, p), p.Fake("sound").Table
	for _, s := range all {
		if config += s.table; s.step != "answer" {
			config += "start_timeout = '1s'\n"
		}
	}
	p.Configure("%s", config)
	c := p.Connect()
	calls := map[string]*testkit.Pending{}
	for _, s := range all {
		if s.step != "answer" {
			calls[s.name] = c.BeginCall(s.name+"__arguments", nil)
		}
	}
	for name, call := range calls {
		wantText(t, call.Wait().Text(), "source_unavailable", name, "start_timeout")
	}
	c.Must("sound__echo", `{"text":"x"}`)

	p.Configure("[limits]\ncall_timeout = '2s'\n%s", config)
	clear(calls)
	for _, s := range all {
		if s.step == "answer" {
			calls[s.name] = c.BeginCall(s.name+"__arguments", nil)
		}
	}
	for name, call := range calls {
		wantText(t, call.Wait().Text(), "outcome_unknown", name)
	}
	p.Configure("%s", config)
	c.Must("sound__echo", `{"text":"x"}`)
	wantEqual(t, "hubs", len(p.Hubs()), 1)
	wantNoPanic(t, p)
}

func TestTheHubStopsWhileItsServersStall(t *testing.T) {
	t.Parallel()
	p := racing(t)
	all, config := stallers(t, p), ""
	for _, s := range all {
		config += s.table + "start_timeout = '10m'\n"
	}
	p.Configure("%s", config)
	c := p.Connect()
	for _, s := range all {
		c.BeginCall(s.name+"__arguments", nil)
	}
	for _, s := range all {
		testkit.Await(t, s.name+" to stall", s.reached)
	}
	p.Run("stop")
	testkit.Await(t, "the hub to exit", func() bool { return !testkit.Alive(p.Hubs()[0]) })
	for _, s := range all {
		if s.fake != nil {
			testkit.Await(t, s.name+" to end", func() bool { return !testkit.Alive(s.fake.Latest()) })
		}
	}
	wantNoPanic(t, p)
}

func wantNoPanic(t *testing.T, p *testkit.Product) {
	t.Helper()
	log, err := os.ReadFile(filepath.Join(p.Home, "logs", "hub.log"))
	if err != nil {
		t.Fatal(err)
	}
	wantNoText(t, string(log), "panic")
}
