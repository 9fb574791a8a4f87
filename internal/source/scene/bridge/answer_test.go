package bridge

import (
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/localsock"
)

// sameID is as long as a request's id in these tests, and is replaced by it.
const sameID = "ID"

func jsonOf(members string) string {
	return string(frame([]byte(`{"id":"` + sameID + `",` + members + `}`)))
}

func chunkOf(index int, data string) string {
	header := append(binary.BigEndian.AppendUint32(nil, uint32(len(data)+4)), chunkFrame)
	return string(binary.BigEndian.AppendUint32(header, uint32(index))) + data
}

// faultyHost answers each eval with the next reply. It hangs up after any but a plain result.
func faultyHost(t *testing.T, greeting string, replies chan string) *Host {
	address := filepath.Join(t.TempDir(), "host.sock")
	listener, err := localsock.Listen(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	serve := func(conn net.Conn) {
		defer conn.Close()
		_, _ = conn.Write(frame([]byte(greeting)))
		for header := make([]byte, headerBytes); ; {
			if _, err := io.ReadFull(conn, header); err != nil {
				return
			}
			request := make([]byte, binary.BigEndian.Uint32(header))
			_, _ = io.ReadFull(conn, request)
			if gjson.GetBytes(request, "method").Str == "eval" {
				reply := <-replies
				_, _ = io.WriteString(conn, strings.ReplaceAll(reply, sameID, gjson.GetBytes(request, "id").Str))
				if reply != jsonOf(`"result":{}`) {
					return
				}
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	host, err := Attach(t.Context(), Announcement{PID: os.Getpid(), Host: "faulty", Address: address}, Timeouts{Silence: time.Minute}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(host.Detach)
	return host
}

func TestAFaultyAnswerFailsAndTheNextCallWorks(t *testing.T) {
	replies := make(chan string, 1)
	host := faultyHost(t, `{"bridge":"vantage","protocol":1}`, replies)
	dir, stored := newSpool(t)
	call := func(reply string) error {
		host.idPrefix = ""
		host.lastID.Store(10)
		replies <- reply
		_, err := host.Call(t.Context(), Request{Method: "eval", Store: dir.Create})
		return err
	}
	good, begin := jsonOf(`"result":{}`), jsonOf(`"part":"result","kind":"text"`)
	for _, c := range []struct{ reply, want string }{
		{good[:len(good)/2], "middle of a frame"},
		{good[:2], "middle of a frame"},
		{jsonOf(`"started":true`), "may have taken effect"},
		{"HTTP/1.1 200 OK\r\n", "starts no frame"},
		{"\x04\x00\x00\x01J", "starts no frame"},
		{jsonOf(`"result":{`), "bad JSON"},
		{jsonOf(`"result":3`), "neither a result"},
		{strings.Replace(good, sameID, "xx", 1), "instead of"},
		{chunkOf(0, "a"), "outside a part"},
		{begin + chunkOf(0, "a") + chunkOf(2, "c"), "chunk 2 where 1"},
		{begin + chunkOf(0, "abc")[:10], "middle of a frame"},
		{begin + chunkOf(0, "a") + jsonOf(`"end":"result","bytes":2`), "1 of the 2 bytes"},
		{begin + chunkOf(0, "a") + good, "unfinished"},
		{begin + jsonOf(`"end":"result"`) + begin, "twice"},
	} {
		err := call(c.reply)
		if !failure.Is(err, failure.BridgeUnavailable) || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "faulty") {
			t.Errorf("%q: %v, want %q", c.reply, err, c.want)
		}
		if err := call(good); err != nil {
			t.Errorf("after %q: %v", c.reply, err)
		}
	}
	if err := call(jsonOf(`"error":{"token":"awaiting_approval","message":"m"}`)); !failure.Is(err, failure.ToolFailed) {
		t.Errorf("a host used the gate's token: %+v", err)
	}
	if left, _ := os.ReadDir(stored); len(left) > 0 {
		t.Errorf("files were left: %v", left)
	}
}

func TestAnotherProtocolIsRefused(t *testing.T) {
	_, err := faultyHost(t, `{"bridge":"vantage","protocol":2}`, nil).Ping(t.Context())
	if err == nil || !strings.Contains(failure.From(err).Next, "install blender") {
		t.Errorf("%+v", err)
	}
}

// feed returns a stream on which the data arrives in pieces of the given size. Then it ends, or else stalls.
func feed(data string, piece int, ends bool) *stream {
	ours, theirs := net.Pipe()
	go func() {
		for part := range slices.Chunk([]byte(data), piece) {
			_, _ = theirs.Write(part)
		}
		if ends {
			theirs.Close()
		}
	}()
	return newStream(ours, time.Minute)
}

func readAnswer(data string, piece int, store Store) (*answer, error) {
	s, a := feed(data, piece, true), &answer{id: sameID, store: store}
	defer s.conn.Close()
	for {
		if done, err := a.read(s); done || err != nil {
			return a, err
		}
	}
}

func TestAHostThatStallsAnywhereIsGivenUp(t *testing.T) {
	whole := jsonOf(`"started":true`) + jsonOf(`"part":"a","kind":"png"`) + chunkOf(0, "xy") + jsonOf(`"end":"a","bytes":2`) + jsonOf(`"result":{}`)
	synctest.Test(t, func(t *testing.T) {
		host := &Host{Announcement: Announcement{Address: filepath.Join(t.TempDir(), "gone.sock")}, timeouts: Timeouts{Silence: time.Minute}}
		for cut := range len(whole) {
			err := host.await(t.Context(), feed(whole[:cut], 64, false), &answer{id: sameID}, Request{Method: "eval", MayBlockFor: time.Hour})
			if err == nil || !strings.Contains(err.Error(), "stalled") && !strings.Contains(err.Error(), "stopped answering") {
				t.Errorf("after %q: %v", whole[:cut], err)
			}
		}
	})
}

func TestAPartIsWholeHoweverItIsCut(t *testing.T) {
	dir, _ := newSpool(t)
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var want string
		data := jsonOf(`"part":"result","kind":"text"`)
		for index := range random.IntN(6) {
			chunk := strings.Repeat(fmt.Sprint(index), random.IntN(60))
			want, data = want+chunk, data+chunkOf(index, chunk)
		}
		a, err := readAnswer(data+jsonOf(fmt.Sprintf(`"end":"result","bytes":%d`, len(want)))+jsonOf(`"result":{}`), 1+random.IntN(40), dir.Create)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(a.result.Files["result"].Path); string(got) != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	for _, kind := range []string{"text", "png"} {
		f.Add(jsonOf(`"started":true`) + jsonOf(`"part":"a","kind":"`+kind+`"`) + chunkOf(0, "xy") + jsonOf(`"end":"a","bytes":2`) + jsonOf(`"result":{}`))
	}
	f.Add(jsonOf(`"error":{"token":"conflict","message":"m","evidence":{}}`))
	dir, stored := newSpool(f)
	f.Fuzz(func(t *testing.T, data string) {
		a, err := readAnswer(data, 64, dir.Create)
		if err == nil && a.failed == nil && !gjson.ValidBytes(a.result.Object) {
			t.Errorf("the result is %q", a.result.Object)
		}
		if a.failed != nil && !gjson.ValidBytes(a.failed.Envelope()) {
			t.Errorf("the error is %q", a.failed.Envelope())
		}
		a.discard()
		if left, _ := os.ReadDir(stored); len(left) > 0 {
			t.Errorf("files were left: %v", left)
		}
	})
}
