package script

import (
	"bytes"
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// frameOf returns a frame about a worker's first script.
func frameOf(kind protocol.Kind, call uint32, payload string) string {
	var stream strings.Builder
	protocol.NewWriter(&stream).Send(protocol.Frame{Kind: kind, Script: 1, Call: call, Payload: []byte(payload)})
	return stream.String()
}

// replay runs a script on a worker that sends the stream and ends. It returns the answer or the error's envelope.
func replay(t *testing.T, spoolPath, stream string) jsontext.Value {
	dir, err := spool.Open(spoolPath)
	if err != nil {
		t.Fatal(err)
	}
	worker := &process{out: protocol.NewWriter(io.Discard), ended: make(chan struct{}), scripts: map[uint32]*script{}}
	s := newScript(t.Context(), worker, dir, func(ctx context.Context, name string, arguments jsontext.Value) (*catalog.Result, error) {
		if name != "file" {
			return tools(ctx, name, arguments)
		}
		file, err := dir.Save(spool.Text, arguments)
		return &catalog.Result{Object: []byte("{}"), Files: map[string]*spool.File{"text": file}}, err
	})
	defer s.discardOutput()
	worker.reason = protocol.Receive(strings.NewReader(stream), 1<<20, worker.handle).Error()
	close(worker.ended)
	if problem := s.run(protocol.Script{}); problem != nil {
		return failure.From(s.explain(problem)).Envelope()
	}
	result, err := s.answer()
	if err != nil {
		return failure.From(err).Envelope()
	}
	defer result.Release()
	return result.Object
}

func TestAWorkerThatBreaksTheProtocol(t *testing.T) {
	call, release, end := frameOf(protocol.Call, 1, "hang\n{}"), frameOf(protocol.Release, 1, ""), frameOf(protocol.End, 0, "")
	var flood strings.Builder
	for number := range uint32(protocol.MaxCalls + 1) {
		flood.WriteString(frameOf(protocol.Call, number+1, "hang\n{}"))
	}
	for _, test := range [][2]string{
		{call + release + release + end + end, `"calls":1`},
		{call + call + end, "call 1 out of turn"},
		{flood.String() + end, "call 65 out of turn"},
		{frameOf(protocol.Start, 0, "") + end, "frame of kind 1"},
		{frameOf(protocol.End, 0, `{"token":"awaiting_approval","message":"m"}`), `"token":"script_error"`},
		{frameOf(protocol.End, 0, "{"), "cannot be read"},
	} {
		if got := replay(t, t.TempDir(), test[0]); !bytes.Contains(got, []byte(test[1])) {
			t.Errorf("got %s, want %s in it", got, test[1])
		}
	}
}

// FuzzWorkerFrames checks that a script ends, with valid JSON and no file left, whatever its worker sends.
func FuzzWorkerFrames(f *testing.F) {
	end := frameOf(protocol.End, 0, "")
	f.Add(frameOf(protocol.Call, 1, "echo\n{}") + frameOf(protocol.Stdout, 0, "a") + frameOf(protocol.ResultJSON, 0, "[1]") + end)
	f.Add(frameOf(protocol.Call, 1, "file\n{}") + frameOf(protocol.Release, 1, "") + frameOf(protocol.ResultText, 0, "a") + end)
	f.Add(frameOf(protocol.Call, 1, "hang\n{}") + frameOf(protocol.Cancel, 1, "") +
		frameOf(protocol.End, 0, `{"token":"script_limit","message":"m","place":{"line":1,"cause":{}}}`))
	tokens := []failure.Token{"", failure.ScriptError, failure.ScriptLimit, failure.SourceUnavailable}
	spoolPath := f.TempDir()
	f.Fuzz(func(t *testing.T, stream string) {
		got := replay(t, spoolPath, stream)
		token := failure.Token(gjson.GetBytes(got, "error.token").Str)
		if !got.IsValid(jsontext.AllowDuplicateNames(true)) || !slices.Contains(tokens, token) {
			t.Errorf("got %s", got)
		}
		if left, _ := os.ReadDir(spoolPath); len(left) > 0 {
			t.Errorf("files were left behind: %v", left)
		}
	})
}
