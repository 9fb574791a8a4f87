package script

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/paging"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/protocol"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// A worker that has not ended a stopped script after this long is killed.
const stopGrace = 10 * time.Second

// A script is the hub's view of one running script.
type script struct {
	ctx      context.Context
	cancel   context.CancelFunc
	worker   *process
	number   uint32
	callTool CallFunc

	// Until the script has ended, only the goroutine that reads from the worker uses these.
	stdout, result output
	callCount      int
	lastCall       uint32
	outputError    error
	problem        *protocol.Problem
	ended          chan struct{}

	calls      sync.WaitGroup
	unanswered atomic.Int32
	callLog    callLog
	lists      paging.Tracker
	pictures   pictures
	panicked   atomic.Pointer[failure.Error]

	mu      sync.Mutex
	pending map[uint32]pendingCall
}

type pendingCall struct {
	cancel  context.CancelFunc
	release context.CancelFunc // says that the worker has read the result's files
}

func newScript(ctx context.Context, worker *process, dir *spool.Dir, call CallFunc) *script {
	s := &script{
		worker: worker, callTool: call, ended: make(chan struct{}), pending: map[uint32]pendingCall{},
		stdout: output{dir: dir, kind: spool.Text}, result: output{dir: dir},
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.number = worker.register(s)
	return s
}

// run returns once the script and all of its calls have ended.
func (s *script) run(start protocol.Script) *protocol.Problem {
	defer s.calls.Wait()
	defer s.cancel()
	started := make(chan struct{})
	defer context.AfterFunc(s.ctx, panics.Guard(func() { s.stop(started) }, nil))()
	s.send(protocol.Start, 0, start.Encode())
	close(started)
	select {
	case <-s.ended:
	case <-s.worker.ended:
		select {
		case <-s.ended:
		default:
			return &protocol.Problem{Token: failure.ScriptLimit, Message: "the process that ran the script ended: " + s.worker.reason,
				Hint: "The machine may be out of memory. The next script gets a new process."}
		}
	}
	if cause := s.panicked.Load(); cause != nil {
		return &protocol.Problem{Token: cause.Token, Message: cause.Message, Hint: cause.Next}
	}
	if s.outputError != nil {
		cause := failure.From(s.outputError)
		return &protocol.Problem{Token: failure.ScriptLimit, Message: cause.Message, Hint: cause.Next}
	}
	return s.problem
}

func (s *script) stop(started <-chan struct{}) {
	defer time.AfterFunc(stopGrace, s.worker.kill).Stop()
	<-started
	s.send(protocol.Stop, 0, nil)
	select {
	case <-s.ended:
	case <-s.worker.ended:
	}
}

// failAfterPanic ends the script, which would otherwise wait for a reply that never comes.
func (s *script) failAfterPanic(err error) {
	s.panicked.Store(failure.From(err))
	s.cancel()
}

func (s *script) send(kind protocol.Kind, call uint32, payload []byte) {
	s.worker.out.Send(protocol.Frame{Kind: kind, Script: s.number, Call: call, Payload: payload})
}

// handle runs in the worker's reader, so it never waits for the worker.
func (s *script) handle(frame protocol.Frame) error {
	switch frame.Kind {
	case protocol.Call:
		return s.startCall(frame)
	case protocol.Cancel, protocol.Release:
		s.mu.Lock()
		defer s.mu.Unlock()
		if call, ok := s.pending[frame.Call]; ok && frame.Kind == protocol.Cancel {
			call.cancel()
		} else if ok {
			call.release()
		}
	case protocol.Stdout:
		s.collect(&s.stdout, frame.Payload)
	case protocol.ResultText:
		s.result.kind = spool.Text
		s.collect(&s.result, frame.Payload)
	case protocol.ResultJSON:
		s.result.kind = spool.JSON
		s.collect(&s.result, frame.Payload)
	case protocol.Show:
		return s.pictures.show(frame.Payload)
	case protocol.End:
		defer close(s.ended)
		if len(frame.Payload) > 0 {
			s.problem = decodeProblem(frame.Payload)
		}
	default:
		return fmt.Errorf("it sent a frame of kind %d", frame.Kind)
	}
	return nil
}

func decodeProblem(payload []byte) *protocol.Problem {
	var problem protocol.Problem
	if err := json.Unmarshal(payload, &problem, jsontext.AllowInvalidUTF8(true)); err != nil {
		problem = protocol.Problem{Message: "the script failed, and its report cannot be read: " + err.Error()}
	}
	if problem.Token != failure.ScriptLimit && problem.Token != failure.SourceUnavailable {
		problem.Token = failure.ScriptError // a script must not be able to fake a token such as denied_by_owner
	}
	return &problem
}

func (s *script) collect(to *output, data []byte) {
	if s.outputError == nil {
		if s.outputError = to.write(data); s.outputError != nil {
			s.cancel()
		}
	}
}

func (s *script) startCall(frame protocol.Frame) error {
	if frame.Call <= s.lastCall || s.unanswered.Add(1) > protocol.MaxCalls {
		return fmt.Errorf("it sent call %d out of turn", frame.Call)
	}
	s.lastCall = frame.Call
	ctx, cancel := context.WithCancel(s.ctx)
	released, release := context.WithCancel(context.Background())
	s.mu.Lock()
	s.pending[frame.Call] = pendingCall{cancel, release}
	s.mu.Unlock()
	s.callCount++
	s.calls.Go(panics.Guard(func() {
		name, arguments, _ := bytes.Cut(frame.Payload, []byte("\n"))
		result, kind, payload := s.call(ctx, string(name), arguments)
		defer result.Release()
		s.unanswered.Add(-1)
		// A script that is being stopped must not take that for the failure of a call, and carry on.
		if s.ctx.Err() == nil {
			s.reply(frame.Call, result, kind, payload)
		}
		if kind == protocol.AnswerFiles {
			select {
			case <-released.Done():
			case <-s.ended:
			case <-s.worker.ended:
			}
		}
		cancel()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.pending, frame.Call)
	}, s.failAfterPanic))
	return nil
}

func (s *script) reply(call uint32, result *catalog.Result, kind protocol.Kind, payload []byte) {
	if kind != protocol.Refusal {
		if beside := s.pictures.beside(result); beside != nil {
			s.send(protocol.Pictures, call, beside)
		}
	}
	s.send(kind, call, payload)
}

// call returns the reply, and the result whose files it names.
func (s *script) call(ctx context.Context, name string, arguments jsontext.Value) (result *catalog.Result, kind protocol.Kind, payload []byte) {
	name, itemsPath, _ := strings.Cut(name, protocol.PageMark)
	var value catalog.Value
	var err error
	if arguments.Kind() != '{' || !arguments.IsValid() {
		err = failure.New(failure.InvalidArguments, "the arguments are not a JSON object with distinct keys")
	} else {
		if result, err = s.callTool(ctx, name, arguments); err == nil {
			value, err = result.Value()
		}
		s.callLog.record(name, arguments, err, ctx.Err() != nil)
	}
	if err == nil {
		value, err = s.lists.Record(name, arguments, result.Paging, value, itemsPath)
	}
	kind, payload = protocol.Answer, value.JSON
	if err == nil && (value.File != nil || len(value.Members) > 0) {
		kind = protocol.AnswerFiles
		payload, err = rawjson.Marshal(filesOf(value))
	}
	if err != nil {
		const prefix = len(`{"error":`)
		envelope := failure.From(err).Envelope()
		return result, protocol.Refusal, envelope[prefix : len(envelope)-1]
	}
	return result, kind, payload
}

func filesOf(value catalog.Value) protocol.Files {
	describe := func(file *spool.File) protocol.File {
		return protocol.File{Path: file.Path, IsText: file.Kind == spool.Text}
	}
	files := protocol.Files{JSON: value.JSON, Members: map[string]protocol.File{}}
	if value.File != nil {
		files.File = new(describe(value.File))
	}
	for name, file := range value.Members {
		files.Members[name] = describe(file)
	}
	return files
}

func (s *script) discardOutput() {
	s.stdout.discard()
	s.result.discard()
}

// answer is the result of a script that succeeded.
func (s *script) answer() (*catalog.Result, error) {
	answer := struct {
		Result     jsontext.Value `json:"result,omitzero"`
		Stdout     jsontext.Value `json:"stdout,omitzero"`
		Calls      int            `json:"calls"`
		Incomplete []string       `json:"incomplete,omitzero"`
		Note       string         `json:"note,omitzero"`
	}{Calls: s.callCount, Incomplete: s.lists.Incomplete(), Note: s.pictures.note()}
	result := &catalog.Result{Images: s.pictures.shown}
	var err error
	if answer.Result, err = s.result.finish("result", result); err == nil {
		answer.Stdout, err = s.stdout.finish("stdout", result)
	}
	if err == nil {
		result.Object, err = rawjson.Marshal(answer)
	}
	if err != nil {
		result.Release()
		return nil, failure.From(err)
	}
	return result, nil
}

// explain is the error of a script that failed.
func (s *script) explain(problem *protocol.Problem) error {
	explained := &failure.Error{Token: problem.Token, Message: problem.Message, Next: problem.Hint}
	if problem.Place.Line > 0 {
		explained.Message = fmt.Sprintf("line %d: %s", problem.Place.Line, problem.Message)
	}
	evidence := struct {
		protocol.Place
		Stdout    string       `json:"stdout,omitzero"`
		Calls     []*toolCalls `json:"calls,omitzero"`
		Failed    *failedCall  `json:"last_failed,omitzero"`
		Withdrawn int          `json:"withdrawn,omitzero"`
	}{problem.Place, s.stdout.tail(), s.callLog.byTool, s.callLog.failed, s.callLog.withdrawn}
	if !reflect.ValueOf(evidence).IsZero() {
		explained.Evidence = evidence
	}
	return explained
}
