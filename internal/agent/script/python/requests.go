package python

import (
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

const (
	maxFields  = 5
	maxWord    = 256 // a request's name, a number or a zone
	maxProblem = 256 << 10
	maxWait    = 24 * time.Hour // longer than any script
	framePiece = 1 << 20
)

// What follows the call's number in the answer to a wait.
const (
	replyValue    = 'V'
	replyFailure  = 'F'
	replyLarge    = 'L'
	replyPictures = 'P'
)

// Package codemode never causes this, but a script can write to the channel too.
var errBadRequest = errors.New("it sent a request that is not valid")

func require(ok bool) {
	if !ok {
		panic(errBadRequest)
	}
}

// serve answers a request, which is one writev on the channel: each buffer is a field, the first its name.
func (p *Interpreter) serve(fields [][]byte) []byte {
	require(len(fields) <= maxFields)
	var request [maxFields][]byte
	copy(request[:], fields)
	switch word(request[0]) {
	case "limits":
		return callLimits()
	case "precompiled":
		return p.precompiler.exchange(request[1], request[2])
	case "bytecode":
		return p.precompiler.find(request[1])
	case "immortal":
		p.makeImmortal(request[1])
	case "script":
		p.checkLimits()
		return []byte(p.job.Code)
	case "arguments":
		p.checkLimits()
		return []byte(p.job.Arguments)
	case "call":
		p.startCall(number(request[1]), request[2], request[3])
	case "cancel":
		if call := number(request[1]); p.inFlight[call] > 0 {
			p.job.Send(protocol.Frame{Kind: protocol.Cancel, Call: call})
		}
	case "wait":
		p.releaseLarge()
		if reply, ok := p.wait(seconds(request[1]), p.job.Replies); ok {
			return p.deliver(reply)
		}
	case "sleep":
		p.wait(seconds(request[1]), nil)
	case "fill":
		index := int(number(request[1]))
		require(p.large != nil && index < len(p.large.texts))
		text := p.large.texts[index]
		if err := p.large.fill(text, p.bytes(uint64(number(request[2])), uint64(text.size()))); err != nil {
			panic(err)
		}
	case "show":
		return p.show(request[1])

	case "hash":
		return hashState(p.hash(word(request[1]), request[2], request[3:]))
	case "digest":
		return p.hash(word(request[1]), request[2], request[3:]).Sum(nil)
	case "scrypt":
		return p.scrypt(request[1], request[2], decode[scryptSettings](request[3]))
	case "zones":
		return []byte(zoneNames)
	case "tzset":
		p.checkLimits()
		return p.setZone(word(request[1]))
	case "zone":
		p.checkLimits()
		encoded, _ := rawjson.Marshal(periods(word(request[1])))
		return encoded

	case "text":
		p.endWithResult(protocol.ResultText, request[1])
	case "json":
		if len(request[1]) > protocol.MaxOutput || jsontext.Value(request[1]).IsValid() {
			p.endWithResult(protocol.ResultJSON, request[1])
		}
		p.checkLimits()
	case "fail":
		problem := decode[protocol.Problem](request[1])
		problem.Token = failure.ScriptError
		p.end(&problem)
	case "exhausted":
		p.endAt(p.outOfMemory(), request[1])
	case "interrupted":
		require(p.interrupted)
		p.endAt(p.outOfCPU(), request[1])
	default:
		require(false)
	}
	return nil
}

func word(field []byte) string { return string(field[:min(len(field), maxWord)]) }

func number(field []byte) uint32 {
	value, err := strconv.ParseUint(word(field), 10, 32)
	require(err == nil)
	return uint32(value)
}

func seconds(field []byte) time.Duration {
	value, err := strconv.ParseFloat(word(field), 64)
	require(err == nil && value >= 0)
	return time.Duration(min(value, maxWait.Seconds()) * float64(time.Second))
}

func decode[T any](field []byte) (value T) {
	require(len(field) <= maxProblem && json.Unmarshal(field, &value) == nil)
	return value
}

func (p *Interpreter) startCall(call uint32, name, arguments []byte) {
	p.checkLimits()
	require(call > p.lastCall && len(name) <= protocol.MaxName && !slices.Contains(name, '\n') && len(arguments) > 0)
	require(len(p.inFlight) < protocol.MaxCalls && p.argumentBytes+len(arguments) <= protocol.MaxArguments)
	p.lastCall, p.inFlight[call] = call, len(arguments)
	p.argumentBytes += len(arguments)
	p.job.Send(protocol.Frame{Kind: protocol.Call, Call: call, Payload: slices.Concat(name, []byte("\n"), arguments)})
}

// wait returns the next of the replies, if one comes in time.
func (p *Interpreter) wait(timeout time.Duration, replies <-chan protocol.Frame) (reply protocol.Frame, ok bool) {
	if len(replies) > 0 {
		return <-replies, true
	}
	if timeout > 0 {
		p.pauseClock()
		p.job.Share.Pause(p.grown + int64(p.argumentBytes))
		select {
		case reply, ok = <-replies:
		case <-time.After(timeout):
		case <-p.job.Stopped:
		}
		p.job.Share.Resume(p.job.Stopped) // checkLimits ends a script that was stopped
		p.resumeClock()
	}
	p.checkLimits()
	return reply, ok
}

// deliver returns a reply as calls.py reads it.
func (p *Interpreter) deliver(reply protocol.Frame) []byte {
	if reply.Kind != protocol.Pictures {
		p.argumentBytes -= p.inFlight[reply.Call]
		delete(p.inFlight, reply.Call)
	}
	kind, payload := byte(replyValue), reply.Payload
	switch {
	case reply.Kind == protocol.Pictures:
		kind = replyPictures
		p.received += int64(len(payload))
	case reply.Kind == protocol.Refusal:
		kind = replyFailure
	case reply.Kind == protocol.Answer && len(payload) < largeAnswer:
		p.received += int64(len(payload))
	default:
		var err error
		kind = replyLarge
		if payload, err = p.openLarge(reply); err != nil {
			kind = replyFailure
			payload, _ = rawjson.Marshal(failure.From(err))
		}
	}
	return append(append(binary.LittleEndian.AppendUint32(nil, reply.Call), kind), payload...)
}

// openLarge returns the length and the widest character of each of the reply's texts.
func (p *Interpreter) openLarge(reply protocol.Frame) ([]byte, error) {
	p.large = newLargeValue(p.checkLimits)
	files := protocol.Files{JSON: reply.Payload}
	if reply.Kind == protocol.AnswerFiles {
		files, p.largeCall = protocol.Files{}, reply.Call
		if err := json.Unmarshal(reply.Payload, &files, jsontext.AllowInvalidUTF8(true)); err != nil {
			return nil, err
		}
	}
	if err := p.large.open(files); err != nil {
		return nil, err
	}
	var layout [][2]int64
	for _, text := range p.large.texts {
		if text.size() > maxString {
			return nil, failure.New(failure.TooLarge, "the result holds a text that would take %d MiB, and a Python string ends at 2 GiB", text.size()>>20).
				WithNext("Ask the tool for less: a filter, a page or a range.")
		}
		p.received += text.size()
		layout = append(layout, [2]int64{text.length, int64(text.widest)})
	}
	return rawjson.Marshal(layout)
}

func (p *Interpreter) releaseLarge() {
	p.large.close()
	if p.largeCall != 0 {
		p.job.Send(protocol.Frame{Kind: protocol.Release, Call: p.largeCall})
	}
	p.large, p.largeCall = nil, 0
}

func (p *Interpreter) endWithResult(kind protocol.Kind, result []byte) {
	if len(result) > protocol.MaxOutput {
		p.end(limit("Return a summary.", "the script's result is larger than %d MiB", protocol.MaxOutput>>20))
	}
	for ; len(result) > framePiece; result = result[framePiece:] {
		p.job.Send(protocol.Frame{Kind: kind, Payload: result[:framePiece]})
	}
	p.end(nil, protocol.Frame{Kind: kind, Payload: result})
}

func (p *Interpreter) endAt(problem *protocol.Problem, place []byte) {
	problem.Place = decode[protocol.Place](place)
	p.end(problem)
}
