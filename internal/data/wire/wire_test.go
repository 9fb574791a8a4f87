package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

var samples = []string{
	`{"jsonrpc":"2.0","id":1,"method":"a","params":{"b":[1,-0.5e+7,true,null,"\u00e9\ud83d\ude00\ud83d\n"]}}`,
	`{"result":{},"id":"x"}`, `{"id":null,"error":{"code":1,"message":"m"}}`, "{\n\"\\u006dethod\" : \"a\"\r}",
	`"\ud83d\u0041 a long plain stretch \\ \" \/"`, `[01]`, `[1,]`, `{"a"}`, `"\x"`, "\"\t\"", `nul`, `1.`, `-`, ``, `{} {}`, `"\u+123"`,
}

func FuzzScannerAgreesWithEncodingJSON(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		scanners := func() []*Scanner {
			return []*Scanner{Scan(data, 10_000), ScanStream(iotest.OneByteReader(bytes.NewReader(data)), 10_000)}
		}
		for _, s := range scanners() {
			raw, err := s.Raw(MaxMessage)
			if valid := err == nil && s.End() == nil; valid != json.Valid(data) {
				t.Fatalf("%q: valid is %v", data, valid)
			} else if valid && !bytes.Equal(raw, bytes.TrimSpace(data)) {
				t.Fatalf("%q was copied as %q", data, raw)
			}
		}
		var want string
		if !bytes.HasPrefix(data, []byte(`"`)) || !utf8.Valid(data) || json.Unmarshal(data, &want) != nil {
			return
		}
		for _, s := range scanners() {
			var got strings.Builder
			if err := s.Text(&got); err != nil || got.String() != want {
				t.Fatalf("%q was decoded as %q, %v", data, got.String(), err)
			}
		}
	})
}

func FuzzMessagesSurviveARoundTrip(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		message, err := Parse(data, MaxDepth)
		if err != nil {
			message = message.Fail(err)
		}
		line := message.Append(nil)
		again, err := Parse(line, MaxDepth)
		if err != nil || !json.Valid(line) || bytes.IndexAny(line, "\r\n") != len(line)-1 || !bytes.Equal(again.Append(nil), line) {
			t.Fatalf("%q became %q: %v", data, line, err)
		}
		message.ToSDK()
	})
}

func FuzzReaderSplitsLinesAtAnyLimit(f *testing.F) {
	f.Add([]byte("a\r\n\nbcd\nlast"), uint16(2), uint16(1))
	f.Add([]byte("x"), uint16(9), uint16(40_000))
	f.Fuzz(func(t *testing.T, data []byte, limit, stretch uint16) {
		data = bytes.Replace(data, []byte("x"), bytes.Repeat([]byte("xy"), int(stretch)), 2)
		lines := NewReader(iotest.HalfReader(bytes.NewReader(data)), int(limit))
		for want := range bytes.Lines(data) {
			line, long, err := lines.Next()
			if len(line) > int(limit) || err != nil {
				t.Fatalf("a line of %d bytes, %v", len(line), err)
			}
			if long != nil {
				line, _ = io.ReadAll(long)
			}
			if !bytes.Equal(bytes.TrimRight(line, "\r\n"), bytes.TrimRight(want, "\r\n")) {
				t.Fatalf("got %.50q, want %.50q", line, want)
			}
		}
		if _, _, err := lines.Next(); err == nil {
			t.Fatal("a line too many")
		}
	})
}

func TestStringsAndMembers(t *testing.T) {
	const object = `{"k\"":["a",{"b" :"c:"},1],"d":""}`
	var seen []string
	for text, isKey := range Strings([]byte(object)) {
		seen = append(seen, map[bool]string{true: "key "}[isKey]+text)
	}
	for name, value := range Members([]byte(object)) {
		seen = append(seen, name+"="+string(value))
	}
	if want := []string{`key k"`, "a", "key b", "c:", "key d", "", `k"=["a",{"b" :"c:"},1]`, `d=""`}; !slices.Equal(seen, want) {
		t.Errorf("got %q, want %q", seen, want)
	}
}

func TestAPeerThatStopsReadingHoldsNoSender(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unread, out := io.Pipe()
		defer unread.Close()
		writer := NewWriter(out)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		message := Message{Method: "m", Params: Quote(strings.Repeat("x", maxQueued))}
		for sent := 0; writer.Send(ctx, message) == nil; sent++ {
			if sent > 2 {
				t.Fatal("the queue has no bound")
			}
		}
	})
}

// The SDK writes an id anew, and the answer must still be known for that of its request.
func TestAnIDIsTheSameAfterTheSDK(t *testing.T) {
	for _, id := range []string{`0`, `-0`, `9223372036854775807`, `""`, `"7"`, `"\u0061"`, `"\ud800"`, "\"\xff\xfe\"", "\"\\n\xff\""} {
		for _, problem := range []error{nil, io.EOF} {
			answer, err := FromSDK(&jsonrpc.Response{ID: IDOf([]byte(id)).ToSDK(), Result: []byte("{}"), Error: problem})
			if err != nil || IDOf(answer.ID) != IDOf([]byte(id)) {
				t.Errorf("%q came back as %q: %v", id, answer.ID, err)
			}
		}
	}
}
