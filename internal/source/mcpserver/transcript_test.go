package mcpserver

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// TestTranscripts plays each file in testdata against a shared server on streamable HTTP. Its lines are:
//
//	> METHOD | TEXT | !TEXT    the next request, whose headers and body must hold, or not hold, each text
//	< STATUS | NAME: VALUE     the response's status and headers, if they are not just 200 and JSON
//	< BODY                     a line of the response, in which ID stands for the request's id
//	handshake | NAME: VALUE    an ordinary initialize and tools/list with the tool echo, and the first's headers
//	call NAME ARGUMENTS        a call, which makes the requests that follow
//	status                     a look at the source's state, tools, problem and repairs
//	= TEXT | !TEXT             what the call or the status must give
func TestTranscripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			script, steps := parseTranscript(t, string(text))
			listener := httptest.NewServer(script)
			t.Cleanup(listener.Close)
			server := newSource(t, config.Server{URL: listener.URL + "/mcp", Scope: config.Shared})
			server.Ready(t.Context()) //nolint:errcheck // a transcript that expects an error looks at the status
			var outcome string
			for _, step := range steps {
				switch verb, rest, _ := strings.Cut(step, " "); verb {
				case "call":
					outcome = callOutcome(t, server, rest)
				case "status":
					outcome = statusOutcome(server.Listing())
				default:
					expectTexts(t, outcome, rest)
				}
			}
			script.mu.Lock()
			defer script.mu.Unlock()
			if len(script.exchanges) > 0 {
				t.Errorf("this request never came: %s", script.exchanges[0].request)
			}
		})
	}
}

func callOutcome(t *testing.T, server catalog.Source, line string) string {
	name, arguments, _ := strings.Cut(line, " ")
	result, err := run(t, server, name, &catalog.Call{Caller: &catalog.Caller{Agent: "one"}, Arguments: []byte(arguments)})
	if err != nil {
		return string(failure.From(err).Envelope())
	}
	return string(result.Wire)
}

func statusOutcome(listing catalog.Listing) string {
	var names []string
	for _, tool := range listing.Tools {
		names = append(names, tool.Name)
	}
	return fmt.Sprint(listing.State, " ", names, " ", listing.Problem, listing.Repairs)
}

func expectTexts(t *testing.T, got, texts string) {
	t.Helper()
	for text := range strings.SplitSeq(texts, " | ") {
		if text, unwanted := strings.CutPrefix(text, "!"); strings.Contains(got, text) == unwanted {
			t.Errorf("want %s\n got %s", texts, got)
		}
	}
}

type exchange struct {
	request string
	status  int
	header  []string
	body    string
}

// A scriptedServer answers requests in the order of its exchanges, and accepts all else without a word.
type scriptedServer struct {
	t         *testing.T
	mu        sync.Mutex
	exchanges []*exchange
}

const ordinaryHandshake = `> initialize
< 200%s
< {"jsonrpc":"2.0","id":ID,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}}
> tools/list
< {"jsonrpc":"2.0","id":ID,"result":{"tools":[{"name":"echo","inputSchema":{"type":"object"}}]}}`

func parseTranscript(t *testing.T, text string) (script *scriptedServer, steps []string) {
	script = &scriptedServer{t: t}
	for line := range strings.SplitSeq(text, "\n") {
		switch verb, rest, _ := strings.Cut(line, " "); verb {
		case "", "#":
		case "handshake":
			handshake, _ := parseTranscript(t, fmt.Sprintf(ordinaryHandshake, strings.TrimPrefix(line, verb)))
			script.exchanges = append(script.exchanges, handshake.exchanges...)
		case ">":
			script.exchanges = append(script.exchanges, &exchange{request: rest})
		case "<":
			last, fields := script.exchanges[len(script.exchanges)-1], strings.Split(rest, " | ")
			if status, err := strconv.Atoi(fields[0]); err == nil {
				last.status, last.header = status, fields[1:]
			} else {
				last.body += rest + "\n"
			}
		default:
			steps = append(steps, line)
		}
	}
	return script, steps
}

func (s *scriptedServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	id, method := gjson.GetBytes(body, "id").Raw, gjson.GetBytes(body, "method").Str
	if r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	} else if id == "" || method == "" {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.exchanges) == 0 {
		s.t.Errorf("a request after the end of the transcript: %s", body)
		return
	}
	next := s.exchanges[0]
	s.exchanges = s.exchanges[1:]
	var request strings.Builder
	r.Header.Write(&request) //nolint:errcheck // it is in memory
	expectTexts(s.t, request.String()+"Path: "+r.URL.Path+"\n"+string(body), next.request)
	w.Header().Set("Content-Type", "application/json")
	for _, field := range next.header {
		name, value, _ := strings.Cut(field, ": ")
		w.Header().Set(name, value)
	}
	w.WriteHeader(cmp.Or(next.status, http.StatusOK))
	fmt.Fprint(w, strings.ReplaceAll(next.body, ":ID", ":"+id))
}
