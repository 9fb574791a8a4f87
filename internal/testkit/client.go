package testkit

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// A Client speaks MCP to a process in raw JSON. It shares no code with the product, and is safe for concurrent use.
type Client struct {
	T       T
	Process *os.Process
	// Greeting is the result of initialize or server/discover.
	Greeting gjson.Result

	command *exec.Cmd
	in      io.WriteCloser
	ended   chan struct{}
	meta    string // for each request, in the stateless revision

	mu      sync.Mutex
	lastID  int
	waiting map[string]chan gjson.Result
	others  []gjson.Result
}

// Connect starts a forwarder with the flags, and shakes hands in revision 2025-11-25.
func (p *Product) Connect(flags ...string) *Client {
	p.T.Helper()
	return p.Stdio(flags...).Greet("2025-11-25", "test")
}

// Stdio starts a forwarder, and sends it nothing.
func (p *Product) Stdio(flags ...string) *Client {
	p.T.Helper()
	return Start(p.T, p.Command(p.Program, append([]string{"--stdio"}, flags...)...))
}

// Start starts any stdio server. It is closed when the test ends.
func Start(t T, command *exec.Cmd) *Client {
	t.Helper()
	c := &Client{T: t, command: command, ended: make(chan struct{}), waiting: map[string]chan gjson.Result{}}
	c.in, _ = command.StdinPipe()
	out, _ := command.StdoutPipe()
	if command.Stderr == nil {
		command.Stderr = os.Stderr
	}
	if err := command.Start(); err != nil {
		t.Fatalf("%v", err)
	}
	c.Process = command.Process
	go c.read(out)
	t.Cleanup(c.Close)
	return c
}

// Close ends the process at once.
func (c *Client) Close() {
	c.in.Close()
	c.Process.Kill() //nolint:errcheck // it may have ended
	c.command.Wait() //nolint:errcheck // it was killed
}

func (c *Client) read(out io.Reader) {
	defer close(c.ended)
	lines := bufio.NewReaderSize(out, 1<<16)
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		message := gjson.Parse(line)
		id := message.Get("id").Raw
		c.mu.Lock()
		if answer := c.waiting[id]; answer != nil && !message.Get("method").Exists() {
			delete(c.waiting, id)
			answer <- message
		} else {
			c.others = append(c.others, message)
		}
		c.mu.Unlock()
	}
}

// Greet shakes hands as a client with that name would in a revision.
func (c *Client) Greet(revision, name string) *Client {
	c.T.Helper()
	info := fmt.Sprintf(`{"name":%q,"version":"1"}`, name)
	if revision >= "2026-07-28" {
		c.meta = fmt.Sprintf(`"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientInfo":%s,`+
			`"io.modelcontextprotocol/clientCapabilities":{}`, revision, info)
		c.Greeting = c.Request("server/discover", `{}`).Get("result")
	} else {
		c.Greeting = c.Request("initialize", fmt.Sprintf(`{"protocolVersion":%q,"capabilities":{},"clientInfo":%s}`, revision, info)).Get("result")
		c.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	if !c.Greeting.Exists() {
		c.T.Fatalf("the handshake in %s failed", revision)
	}
	return c
}

// Send writes one line as it is.
func (c *Client) Send(line string) {
	io.WriteString(c.in, line+"\n") //nolint:errcheck // waiting for the answer tells
}

// Others returns the messages so far that answered no request of this client: notifications, mostly.
func (c *Client) Others() []gjson.Result {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.others)
}

// AwaitOther waits for one of Others in which the gjson path has that value.
func (c *Client) AwaitOther(path, value string) (found gjson.Result) {
	c.T.Helper()
	Await(c.T, path+" = "+value, func() bool {
		return slices.ContainsFunc(c.Others(), func(message gjson.Result) bool {
			found = message
			return message.Get(path).String() == value
		})
	})
	return found
}

// A Pending is a request that was sent.
type Pending struct {
	ID     string
	client *Client
	answer chan gjson.Result
}

// Begin sends a request with its id last, as the TypeScript SDK does. Params is JSON text, or a value to encode.
func (c *Client) Begin(method string, params any) *Pending {
	c.mu.Lock()
	c.lastID++
	pending := &Pending{ID: strconv.Itoa(c.lastID), client: c, answer: make(chan gjson.Result, 1)}
	c.waiting[pending.ID] = pending.answer
	c.mu.Unlock()
	text := JSON(params)
	if c.meta != "" {
		if text = text[1:]; text != "}" {
			text = "," + text
		}
		text = `{"_meta":{` + c.meta + "}" + text
	}
	c.Send(`{"method":"` + method + `","params":` + text + `,"jsonrpc":"2.0","id":` + pending.ID + "}")
	return pending
}

// Response waits for the whole JSON-RPC response.
func (p *Pending) Response() gjson.Result {
	p.client.T.Helper()
	patience := time.NewTimer(Patience)
	defer patience.Stop()
	select {
	case response := <-p.answer:
		return response
	case <-p.client.ended:
		if len(p.answer) > 0 {
			return <-p.answer
		}
		p.client.T.Fatalf("the process ended before it answered request %s", p.ID)
	case <-patience.C:
		p.client.T.Fatalf("no answer to request %s", p.ID)
	}
	return gjson.Result{}
}

// Wait waits for the result of a tool call. Tests have no desktop, so a call that awaits approval
// answers at once that nobody was told. Wait then waits for it once more, as an agent would.
func (p *Pending) Wait() Answer {
	p.client.T.Helper()
	response := p.Response()
	result := response.Get("result")
	if !result.Exists() {
		p.client.T.Fatalf("no result: %.2000s", response.Raw)
	}
	answer := Answer{result}
	if strings.Contains(answer.Get("error.next").Str, "Nobody has been notified") {
		return p.client.Call("read_result", map[string]string{"id": answer.Get("error.id").Str})
	}
	return answer
}

// Cancel sends notifications/cancelled, or uses cancel_call if the call has already answered that it awaits approval.
func (p *Pending) Cancel() {
	if len(p.answer) > 0 {
		response := <-p.answer
		p.answer <- response
		if answer := (Answer{response.Get("result")}); answer.Token() == "awaiting_approval" {
			p.client.BeginCall("cancel_call", map[string]string{"id": answer.Get("error.id").Str})
			return
		}
	}
	p.client.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + p.ID + "}}")
}

// Request returns the whole JSON-RPC response.
func (c *Client) Request(method string, params any) gjson.Result {
	c.T.Helper()
	return c.Begin(method, params).Response()
}

// BeginCall sends tools/call.
func (c *Client) BeginCall(name string, arguments any) *Pending {
	return c.Begin("tools/call", `{"name":`+strconv.Quote(name)+`,"arguments":`+JSON(arguments)+"}")
}

// Call returns the result of a tool, which may be a failure.
func (c *Client) Call(name string, arguments any) Answer {
	c.T.Helper()
	return c.BeginCall(name, arguments).Wait()
}

// follow collects a call that a busy machine has made slow, unless that is the wanted token.
func (c *Client) follow(answer Answer, wanted string) Answer {
	c.T.Helper()
	for start := time.Now(); answer.Token() == "still_running" && wanted != "still_running" && time.Since(start) < Patience; {
		answer = c.Call("read_result", map[string]string{"id": answer.Get("error.id").Str})
	}
	return answer
}

// Must is Call for a call that has to succeed.
func (c *Client) Must(name string, arguments any) Answer {
	c.T.Helper()
	answer := c.follow(c.Call(name, arguments), "")
	if answer.IsError() {
		c.T.Fatalf("%s failed: %.4000s", name, answer.Text())
	}
	return answer
}

// Fails is Call for a call that has to fail with the token. It returns the envelope's error.
func (c *Client) Fails(token, name string, arguments any) gjson.Result {
	c.T.Helper()
	answer := c.follow(c.Call(name, arguments), token)
	if answer.Token() != token {
		c.T.Fatalf("%s: want %s, got %.4000s", name, token, answer.Result.Raw)
	}
	return answer.Get("error")
}

// ToolNames returns the names in tools/list.
func (c *Client) ToolNames() (names []string) {
	c.T.Helper()
	for _, name := range c.Request("tools/list", nil).Get("result.tools.#.name").Array() {
		names = append(names, name.Str)
	}
	return names
}

// An Answer is the MCP result of a tool.
type Answer struct{ Result gjson.Result }

// Text is that of the first block.
func (a Answer) Text() string { return a.Result.Get("content.0.text").Str }

// Get reads a gjson path in the JSON of the first block.
func (a Answer) Get(path string) gjson.Result { return gjson.Get(a.Text(), path) }

// IsError reports whether the call failed.
func (a Answer) IsError() bool { return a.Result.Get("isError").Bool() }

// Token is that of the failure, or "".
func (a Answer) Token() string {
	if !a.IsError() {
		return ""
	}
	return a.Get("error.token").Str
}

// JSON returns a string as it is, nil as {}, and any other value encoded.
func JSON(value any) string {
	switch value := value.(type) {
	case nil:
		return "{}"
	case string:
		return value
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}
