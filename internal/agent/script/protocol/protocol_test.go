package protocol

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"runtime"
	"testing"
	"testing/iotest"
	"time"
)

func encode(frames ...Frame) []byte {
	var stream bytes.Buffer
	NewWriter(&stream).Send(frames...)
	return stream.Bytes()
}

func decode(stream io.Reader, limit uint32) (frames []Frame, err error) {
	err = Receive(stream, limit, func(frame Frame) error {
		frames = append(frames, frame)
		return nil
	})
	return frames, err
}

func FuzzFramesArriveAsSent(f *testing.F) {
	f.Add(byte(Call), uint32(1), uint32(2), []byte("echo\n{}"))
	f.Add(byte(End), uint32(1<<32-1), uint32(0), []byte{})
	f.Add(byte(Stdout), uint32(0), uint32(0), make([]byte, bufferSize-headerSize-1)) // the next header spans two buffers
	f.Fuzz(func(t *testing.T, kind byte, script, call uint32, payload []byte) {
		sent := []Frame{{Kind(kind), script, call, append([]byte{}, payload...)}, {End, call, script, []byte{}}}
		got, err := decode(iotest.HalfReader(bytes.NewReader(encode(sent...))), uint32(len(payload)))
		if !errors.Is(err, io.EOF) || !reflect.DeepEqual(got, sent) {
			t.Errorf("got %v, %v, want %v", got, err, sent)
		}
	})
}

// FuzzReceive checks that any bytes give only the frames that they hold, for little more memory than they take.
func FuzzReceive(f *testing.F) {
	whole := encode(Frame{Call, 1, 1, []byte("echo\n{}")}, Frame{Kind: End})
	f.Add(whole)
	f.Add(whole[:headerSize+2])
	f.Add(bytes.Repeat([]byte{0xff}, headerSize))
	f.Fuzz(func(t *testing.T, stream []byte) {
		const limit, slack = 1 << 10, 4 << 20
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		frames, err := decode(bytes.NewReader(stream), limit)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > slack+32*uint64(len(stream)) {
			t.Errorf("%d bytes took %d of memory", len(stream), used)
		}
		if err == nil || !bytes.HasPrefix(stream, encode(frames...)) {
			t.Errorf("got %v, %v", frames, err)
		}
	})
}

func FuzzScript(f *testing.F) {
	f.Add(Script{CPU: time.Minute, Memory: 512 << 20, Agent: "a", Code: "1 + 1"}.Encode())
	f.Add([]byte("short"))
	f.Fuzz(func(t *testing.T, payload []byte) {
		if script, err := DecodeScript(payload); err == nil && !bytes.Equal(script.Encode(), payload) {
			t.Errorf("got %+v", script)
		}
	})
}
