package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// A poster is the leanest possible HTTP client: one connection, and requests that are written out in advance.
type poster struct {
	*run
	conn    net.Conn
	in      *bufio.Reader
	head    string
	meta    string
	answers bytes.Buffer
}

// dial connects to an address. Each request will have the headers.
func (r *run) dial(address string, headers ...string) *poster {
	target, err := url.Parse(address)
	r.check(err)
	conn, err := net.Dial("tcp", target.Host)
	r.check(err)
	r.Cleanup(func() { conn.Close() })
	head := append([]string{"POST " + target.Path + " HTTP/1.1", "Host: " + target.Host, "Content-Type: application/json"}, headers...)
	return &poster{run: r, conn: conn, in: bufio.NewReader(conn), head: strings.Join(head, "\r\n") + "\r\n"}
}

// newPoster connects to an MCP server, and shakes hands in a revision.
func (r *run) newPoster(address, token, revision string) *poster {
	p := r.dial(address, "Authorization: Bearer "+token, "Accept: application/json, text/event-stream", "Mcp-Protocol-Version: "+revision)
	if revision == stateless {
		p.meta = statelessMeta
		return p
	}
	header := p.post(p.prepare("", `"id":0,"method":"initialize","params":{`+greeting(revision)+"}"))
	p.head += "Mcp-Session-Id: " + header.Get("Mcp-Session-Id") + "\r\n"
	p.post(p.prepare("", `"method":"notifications/initialized"`))
	return p
}

func (p *poster) prepare(headers, members string) []byte {
	body := `{"jsonrpc":"2.0",` + members + "}"
	return fmt.Appendf(nil, "%s%sContent-Length: %d\r\n\r\n%s", p.head, headers, len(body), body)
}

func (p *poster) post(request []byte) http.Header {
	_, err := p.conn.Write(request)
	p.check(err)
	response, err := http.ReadResponse(p.in, nil)
	p.check(err)
	defer response.Body.Close()
	p.answers.Reset()
	_, err = io.Copy(&p.answers, response.Body)
	p.check(err)
	return response.Header
}

func (p *poster) prepareCall(name, arguments string) []byte {
	return p.prepare("Mcp-Method: tools/call\r\nMcp-Name: "+name+"\r\n", `"id":1,"method":"tools/call","params":{`+p.meta+toolCall(name, arguments)+"}")
}

// caller returns a step that calls a tool, whose answer must hold the word.
func (p *poster) caller(name, arguments, word string) func() {
	request := p.prepareCall(name, arguments)
	return func() {
		if p.post(request); !bytes.Contains(p.answers.Bytes(), []byte(word)) {
			p.Fatalf("a call failed: %.2000s", p.answers.Bytes())
		}
	}
}

// httpDoor gives the bare server less to do: ours passes each call on to another process.
func httpDoor(r *run) {
	g := r.newRig(500)
	address := r.startBare(g.product)
	for _, revision := range []string{withSessions, stateless} {
		ours := r.newPoster(g.product.URL()+"/mcp", g.product.Token(), revision)
		bare := r.newPoster(address+"/"+revision, "", revision)
		times := medians(20, 300, ours.caller("app__echo", echoed, "lazy dog"), bare.caller("echo", echoed, "lazy dog"))
		compare("Call over HTTP, revision "+revision, times[0], "bare go-sdk server", times[1], "2x")
		times = medians(10, 100, ours.caller("app__echo", longEchoed, "document"), bare.caller("echo", longEchoed, "document"))
		compare("The same with 20 kB each way", times[0], "bare go-sdk server", times[1], "2x")
	}
}
