// Fakeserver is a stdio MCP server for tests and benchmarks. It is as fast as a server can be, and
// misbehaves on request in the ways that real ones have. It shares no code with the product.
package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

var (
	filler    = flag.Int("filler", 0, "list this many more tools")
	extraFile = flag.String("tools", "", "a file with a JSON array of more tools, read at each list; they answer like arguments")
	onlyExtra = flag.Bool("only", false, "list no tools but those of -tools")
	pageSize  = flag.Int("page", 0, "list this many tools to a page")
	record    = flag.String("record", "", "append each line that arrives to this file")
	banner    = flag.Bool("banner", false, "print lines that are not MCP")
	mute      = flag.Bool("mute", false, "answer nothing")
	stubborn  = flag.Bool("stubborn", false, "go on after the end of input")
	endless   = flag.Bool("endless", false, "never end the list of tools")
	singly    = flag.Bool("singly", false, "write each answer by itself, as the SDKs do, not all that are ready at once")
	stall     = flag.String("stall", "", "hang at this step: before any input, or before the headers, in the greeting, between pages or in an answer")
	guidance  = flag.String("instructions", "", "the server's instructions")
)

var out = struct {
	sync.Mutex
	*bufio.Writer
}{Writer: bufio.NewWriterSize(os.Stdout, 1<<16)}

func main() {
	flag.Parse()
	if *banner {
		fmt.Println("Starting...\n{not json\n[1, 2\n42")
	}
	note(fmt.Appendf(nil, `{"started":%d}`+"\n", os.Getpid()))
	if *stall == "input" {
		time.Sleep(10 * time.Minute)
	}
	in := bufio.NewReaderSize(os.Stdin, 1<<16)
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			break
		}
		note(line)
		if !*mute {
			out.Lock()
			serve(gjson.ParseBytes(line))
			if waiting, _ := in.Peek(in.Buffered()); *singly || bytes.IndexByte(waiting, '\n') < 0 {
				out.Flush()
			}
			out.Unlock()
		}
	}
	if *stubborn {
		time.Sleep(10 * time.Minute)
	}
}

func note(line []byte) {
	if *record == "" {
		return
	}
	file, err := os.OpenFile(*record, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		defer file.Close()
		_, err = file.Write(line)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func write(parts ...string) {
	for _, part := range parts {
		out.WriteString(part) //nolint:errcheck // a client that has gone ends the input too
	}
}

func answer(id, result string) { write(`{"jsonrpc":"2.0","id":`, id, `,"result":`, result, "}\n") }

// hang writes the start of a message, and then ignores all input and even its end.
func hang(start string) {
	write(start)
	out.Flush()
	time.Sleep(10 * time.Minute)
}

func serve(message gjson.Result) {
	id, params := message.Get("id").Raw, message.Get("params")
	switch method := message.Get("method").Str; {
	case id == "" || method == "":
	case *stall == "headers", *stall == "pages" && params.Get("cursor").Exists():
		hang("")
	case *stall == "greeting", *stall == "answer" && method == "tools/call":
		hang(`{"jsonrpc":"2.0","id":` + id + `,"result":{"a":"b`)
	case method == "tools/call":
		call(id, params)
	case method == "initialize":
		answer(id, fmt.Sprintf(`{"protocolVersion":%s,"capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"fake","version":"1"},"instructions":%q}`,
			params.Get("protocolVersion").Raw, *guidance))
	case method == "server/discover":
		answer(id, fmt.Sprintf(`{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"instructions":%q}`, *guidance))
	case method == "tools/list":
		tools, next := list(), ""
		if from, _ := strconv.Atoi(params.Get("cursor").Str); *endless {
			next = `,"nextCursor":"0"`
		} else if *pageSize > 0 {
			if tools = tools[from:]; len(tools) > *pageSize {
				tools, next = tools[:*pageSize], fmt.Sprintf(`,"nextCursor":"%d"`, from+*pageSize)
			}
		}
		answer(id, `{"tools":[`+strings.Join(tools, ",")+"]"+next+"}")
	default:
		write(`{"jsonrpc":"2.0","id":`, id, `,"error":{"code":-32601,"message":"no such method"}}`+"\n")
	}
}
