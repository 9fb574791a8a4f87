package python

import (
	"bytes"
	"errors"
	"math"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// FuzzRequests plays a script that writes to the channel itself: a line is a request, with tabs between its fields.
// It may only be served or ended, and the hub may only get frames that keep to the protocol.
func FuzzRequests(f *testing.F) {
	for _, seed := range []string{
		"limits\nscript\ncall\t1\techo\t{}\ncall\t2\techo\t{}\ncancel\t2\nwait\t0\nwait\t0\njson\t[\njson\t[1]",
		"hash\tsha256\t\tabc\ndigest\tmd5\tmd5\x01\tabc", "zone\tEurope/Berlin\ntext\té", "sleep\tinf", "zones\ntzset\tUTC\nhash\tripemd160\t\ta",
		"scrypt\ta\tb\t" + `{"n":2,"r":1,"p":1,"length":8}`, "fill\t0\t0",
		"fail\t" + `{"token":"denied","message":"m","place":{"line":1,"cause":{}}}`, "exhausted\t{}", "interrupted\t{}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, requests []byte) {
		stopped, replies := make(chan struct{}), make(chan protocol.Frame, protocol.MaxCalls)
		p, hub := &Interpreter{inFlight: map[uint32]int{}}, &strictHub{T: t, replies: replies}
		p.job = Job{Script: protocol.Script{CPU: math.MaxInt64 / 2, Memory: 1 << 20}, Stopped: stopped, Replies: replies, Send: hub.receive, Share: wholeMachine{}}
		defer func() {
			if ending := recover(); ending != nil {
				if err, _ := ending.(error); !errors.Is(err, errBadRequest) && !errors.Is(err, errEnded) {
					panic(ending)
				}
			}
		}()
		for request := range bytes.SplitSeq(requests, []byte("\n")) {
			fields := bytes.Split(request, []byte("\t"))
			if name := string(fields[0]); name == "sleep" || name == "wait" && len(replies) == 0 {
				close(stopped) // which has to end the wait, and the script
			}
			p.serve(fields)
		}
	})
}

type wholeMachine struct{}

func (wholeMachine) Pause(int64)                 {}
func (wholeMachine) Resume(<-chan struct{}) bool { return true }

// A strictHub answers each call, and fails the test on a frame that breaks the protocol.
type strictHub struct {
	*testing.T
	replies  chan protocol.Frame
	lastCall uint32
}

func (h *strictHub) receive(frames ...protocol.Frame) {
	for _, frame := range frames {
		valid := true
		switch frame.Kind {
		case protocol.Call:
			if frame.Call <= h.lastCall || len(h.replies) == cap(h.replies) {
				h.Fatalf("call %d is out of turn", frame.Call)
			}
			h.lastCall = frame.Call
			h.replies <- protocol.Frame{Kind: protocol.Answer, Call: frame.Call, Payload: []byte("{}")}
		case protocol.ResultJSON:
			valid = len(frame.Payload) == framePiece || jsontext.Value(frame.Payload).IsValid()
		case protocol.End:
			var problem protocol.Problem
			valid = len(frame.Payload) == 0 ||
				json.Unmarshal(frame.Payload, &problem) == nil && (problem.Token == failure.ScriptError || problem.Token == failure.ScriptLimit)
		}
		if !valid {
			h.Errorf("the hub got %q in a frame of kind %d", frame.Payload, frame.Kind)
		}
	}
}
