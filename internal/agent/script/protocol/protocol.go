// Package protocol is how the hub and its script worker talk, over the worker's stdin and stdout.
// Both ends are meant to be the same binary.
package protocol

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// A Kind says what a frame means, and what its payload is.
type Kind byte

// From the hub.
const (
	Start       Kind = iota + 1 // run a Script
	Stop                        // end the script now
	Answer                      // the call's value, as JSON
	AnswerFiles                 // the call's value, as Files; the worker sends Release when it has read them
	Refusal                     // the call's failure.Error
	Pictures                    // goes before the value of a call whose result has pictures: a JSON list of them in base64
)

// From the worker.
const (
	Call       Kind = iota + 16 // a tool's name, a line break and the arguments; it gets exactly one reply
	Cancel                      // the script no longer wants the call
	Release                     // the call's files are no longer needed
	Stdout                      // more of what the script printed
	ResultText                  // more of a result that is a string
	ResultJSON                  // more of any other result
	Show                        // a picture for the answer
	End                         // the script's last frame: empty, or a Problem
)

// PageMark follows the tool's name in a Call that pages() makes. After it comes, as JSON, the path of the items in the
// reply, or null if that is not known yet. The answer is a paging.Page, with the call's value as its member "value".
const PageMark = " page of "

// A Script is the payload of Start.
type Script struct {
	CPU    time.Duration
	Memory int64
	Agent  string // whose share of the worker it uses
	Code   string
	// Arguments, if set, is a JSON object. The script is then loaded as a module, and its main is called with them.
	Arguments string
	// Depth counts the scripts that wait for this one.
	Depth int64
}

// Encode returns the script as a payload.
func (s Script) Encode() []byte {
	var header []byte
	for _, number := range [...]int64{int64(s.CPU), s.Memory, s.Depth, int64(len(s.Agent)), int64(len(s.Arguments))} {
		header = binary.LittleEndian.AppendUint64(header, uint64(number))
	}
	return append(header, s.Agent+s.Arguments+s.Code...)
}

// DecodeScript reverses Encode.
func DecodeScript(payload []byte) (Script, error) {
	const textAt = 5 * 8
	number := func(index int) uint64 { return binary.LittleEndian.Uint64(payload[8*index:]) }
	if len(payload) < textAt || number(3) > uint64(len(payload)-textAt) || number(4) > uint64(len(payload)-textAt)-number(3) {
		return Script{}, errors.New("a script came without its limits or its agent")
	}
	text := string(payload[textAt:])
	agent, text := text[:number(3)], text[number(3):]
	return Script{CPU: time.Duration(number(0)), Memory: int64(number(1)), Depth: int64(number(2)), Agent: agent, Arguments: text[:number(4)], Code: text[number(4):]}, nil
}

// Files is a value that is on disk, whole or in part. It mirrors catalog.Value.
type Files struct {
	JSON    jsontext.Value  `json:"json,omitzero"`
	File    *File           `json:"file,omitzero"`
	Members map[string]File `json:"members,omitzero"`
}

// A File holds JSON or plain text.
type File struct {
	Path   string `json:"path"`
	IsText bool   `json:"text"`
}

// A Problem is why a script failed.
type Problem struct {
	Token   failure.Token `json:"token"`
	Message string        `json:"message"`
	Hint    string        `json:"hint,omitzero"`
	Place   Place         `json:"place,omitzero"`
}

// A Place is where in a script a problem arose.
type Place struct {
	Line      int            `json:"line,omitzero"`
	Text      string         `json:"text,omitzero"`
	Traceback []string       `json:"traceback,omitzero"` // the script's own frames, if there are several
	Cause     jsontext.Value `json:"cause,omitzero"`     // the failure of a tool that the script did not catch
}

// A Frame is one message about a script, or about one of its calls.
type Frame struct {
	Kind    Kind
	Script  uint32
	Call    uint32
	Payload []byte
}

const (
	headerSize = 13
	bufferSize = 64 << 10
)

// A Writer sends frames from any goroutine.
type Writer struct {
	mu  sync.Mutex
	out *bufio.Writer
}

// NewWriter returns a Writer to out.
func NewWriter(out io.Writer) *Writer {
	return &Writer{out: bufio.NewWriterSize(out, bufferSize)}
}

// Send writes the frames together. A broken pipe is not reported: Receive learns of it.
func (w *Writer) Send(frames ...Frame) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, frame := range frames {
		header := append(w.out.AvailableBuffer(), byte(frame.Kind))
		for _, field := range [...]uint32{frame.Script, frame.Call, uint32(len(frame.Payload))} {
			header = binary.LittleEndian.AppendUint32(header, field)
		}
		_, _ = w.out.Write(header)
		_, _ = w.out.Write(frame.Payload)
	}
	_ = w.out.Flush()
}

// Receive passes each frame to handle, until that fails, the stream ends or a payload is longer than limit.
func Receive(stream io.Reader, limit uint32, handle func(Frame) error) error {
	in := bufio.NewReaderSize(stream, bufferSize)
	var header [headerSize]byte
	for {
		if _, err := io.ReadFull(in, header[:]); err != nil {
			return err
		}
		size := binary.LittleEndian.Uint32(header[9:])
		if size > limit {
			return fmt.Errorf("a frame of %d bytes is too long", size)
		}
		frame := Frame{Kind(header[0]), binary.LittleEndian.Uint32(header[1:]), binary.LittleEndian.Uint32(header[5:]), make([]byte, size)}
		if _, err := io.ReadFull(in, frame.Payload); err != nil {
			return err
		}
		if err := handle(frame); err != nil {
			return err
		}
	}
}
