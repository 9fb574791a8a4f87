package session

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// A conversation is a stateless client's request during which a server may ask it something.
//
// Such a client cannot be sent a request. It is answered input_required, and repeats its own with the
// answers. Meanwhile the call waits here, so it passes the gate once and needs one approval, however
// many rounds it takes. The requestState is only a random key to it, good once.
type conversation struct {
	peer    *peer
	subject func() string // what a repeat has in common with the first request
	cancel  context.CancelCauseFunc
	ended   context.Context // ends when the work has returned
	// given holds answers that came with the first request.
	given sync.Map

	questions chan *asked
	replies   chan reply
}

// asked is a set of questions on their way to the client.
type asked struct {
	open     map[string]catalog.Question
	answers  map[string]jsontext.Value
	answered chan struct{}
	dropped  chan struct{} // the client came back without the answers
}

// A round is what a request says of the conversation that it begins or continues.
type round struct {
	subject   func() string
	state     string
	responses mcp.InputResponseMap
	collects  func() string // nil, or gives the id of the call that the request collects
}

// A pause is a conversation between two requests.
type pause struct {
	*conversation
	asked *asked
}

// conversationKey names a pause by its requestState, or a conversation that answered "not yet" by its call's id.
type conversationKey struct{ agent, id string }

// converse serves a stateless client's request, which either begins a conversation or continues one.
func (p *peer) converse(r round, work func(context.Context) reply) reply {
	s, ctx := p.session.service, p.first.ctx
	if r.state != "" {
		key := conversationKey{p.caller.Agent, r.state}
		stored, _ := s.pauses.Load(key)
		paused, known := stored.(*pause)
		if !known || paused.subject() != r.subject() || !s.pauses.CompareAndDelete(key, stored) {
			return reply{err: &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "the requestState is not one that was given for this request, " +
				"or it was used, has expired or is from before a restart; the call may have taken effect in part"}}
		}
		return paused.resume(p, r.responses)
	}
	c := &conversation{peer: p, subject: r.subject, questions: make(chan *asked), replies: make(chan reply, 1)}
	if slow := s.slowConversation(p.caller.Agent, r); slow != nil {
		c.questions = slow.questions // its client is back, and can be asked
		s.askAgain(slow)
	}
	for key, response := range r.responses {
		encoded, _ := json.Marshal(response)
		c.given.Store(key, jsontext.Value(encoded))
	}
	working, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	ended, end := context.WithCancel(context.Background())
	p.conversation, c.cancel, c.ended = c, cancel, ended
	go func() {
		defer end()
		defer cancel(nil)
		defer context.AfterFunc(p.session.life, func() { cancel(nil) })() // between rounds no request ends with the client
		c.run(working, work)
	}()
	return c.attend(ctx)
}

// slowConversation returns the conversation that answered "not yet", if the request collects or repeats its call.
func (s *Service) slowConversation(agent string, r round) *conversation {
	for stored, value := range s.slowConversations.Range {
		if key, slow := stored.(conversationKey), value.(*conversation); key.agent == agent && (r.collects != nil && key.id == r.collects() || slow.subject() == r.subject()) {
			return slow
		}
	}
	return nil
}

// askAgain takes back the questions of a conversation that wait for an answer. A client may drop them without a word.
func (s *Service) askAgain(slow *conversation) {
	for key, stored := range s.pauses.Range {
		if paused := stored.(*pause); paused.questions == slow.questions && s.pauses.CompareAndDelete(key, stored) {
			paused.asked.dropped <- struct{}{}
		}
	}
}

// run does the work and passes on its reply. It returns when the call has ended, which for a slow one is much later.
func (c *conversation) run(ctx context.Context, work func(context.Context) reply) {
	var r reply
	if panicked := panics.Catch(func() { r = work(ctx) }); panicked != nil {
		r = reply{err: asRPCError(panicked)}
	}
	if r.pendingID != "" {
		slow, key := &c.peer.session.service.slowConversations, conversationKey{c.peer.caller.Agent, r.pendingID}
		if _, known := slow.LoadOrStore(key, c); !known {
			context.AfterFunc(c.ended, func() { slow.Delete(key) })
		}
	}
	if c.replies <- r; r.done != nil {
		<-r.done
	}
}

// attend keeps the client's request open until there is a reply or a question.
func (c *conversation) attend(ctx context.Context) reply {
	defer c.peer.latest.Load().close()
	defer context.AfterFunc(ctx, func() { c.cancel(context.Cause(ctx)) })()
	select {
	case r := <-c.replies:
		return r
	case questions := <-c.questions:
		return c.pause(questions)
	}
}

// pause answers input_required, and keeps the conversation for the client's next request.
func (c *conversation) pause(questions *asked) reply {
	pauses, key := &c.peer.session.service.pauses, conversationKey{c.peer.caller.Agent, rand.Text()}
	pauses.Store(key, &pause{c, questions})
	time.AfterFunc(questionPatience, func() { pauses.Delete(key) })
	result, err := rawjson.Marshal(map[string]any{"inputRequests": questions.open, "requestState": key.id})
	return reply{rawResult: rawResult{json: result, resultType: "input_required"}, err: err}
}

// resume takes the answers that a repeated request brings, and waits for the next reply or question.
func (c *pause) resume(next *peer, responses mcp.InputResponseMap) reply {
	for key := range c.asked.open {
		if response, ok := responses[key]; ok {
			c.asked.answers[key], _ = json.Marshal(response)
			delete(c.asked.open, key)
		}
	}
	if len(c.asked.open) > 0 {
		return c.pause(c.asked)
	}
	c.peer.latest.Store(&next.first)
	var early *reply
	select {
	case r := <-c.replies:
		early = &r
	default:
	}
	close(c.asked.answered)
	if early == nil {
		return c.attend(next.first.ctx)
	}
	id := early.pendingID
	if id == "" { // the server gave up waiting
		next.first.close()
		return *early
	}
	// The time that the person took does not count against limits.wait.
	collecting, stop := context.WithCancelCause(context.WithoutCancel(next.first.ctx))
	c.cancel = stop
	collect := gate.Request{Caller: &c.peer.caller, Name: tools.ReadResult, Arguments: fmt.Appendf(nil, `{"id":%q}`, id)}
	go func() {
		defer stop(nil)
		c.run(collecting, func(ctx context.Context) reply { return c.peer.call(ctx, collect) })
	}()
	return c.attend(next.first.ctx)
}

// ask waits until the client has come back with an answer to each question.
func (c *conversation) ask(ctx context.Context, questions map[string]catalog.Question) (map[string]jsontext.Value, error) {
	a := &asked{open: maps.Clone(questions), answers: map[string]jsontext.Value{}, answered: make(chan struct{}), dropped: make(chan struct{}, 1)}
	for key, question := range questions {
		if answer, ok := c.given.LoadAndDelete(key); ok {
			a.answers[key] = answer.(jsontext.Value)
			delete(a.open, key)
		} else if question.Params == nil {
			a.open[key] = catalog.Question{Method: question.Method, Params: jsontext.Value("{}")}
		}
	}
	if len(a.open) == 0 {
		return a.answers, nil
	}
	for questions := c.questions; ; {
		select {
		case questions <- a:
			defer c.peer.session.service.Calls.Attend(c.peer.caller.Agent)() // the client has no request open while its user answers
			questions = nil
		case <-a.dropped:
			questions = c.questions
		case <-a.answered:
			return a.answers, nil
		case <-c.ended.Done():
			return nil, errors.New("the client can be asked only during a call")
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
