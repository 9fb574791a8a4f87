package session

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/gate"
)

// A reply answers a client's request.
type reply struct {
	rawResult
	err error
	// pendingID and done are set if the reply says that a tool call goes on: see tools.Answer.
	pendingID string
	done      <-chan struct{}
}

func (r reply) toSDK() (mcp.Result, error) {
	if r.err != nil {
		return nil, r.err
	}
	return &r.rawResult, nil
}

// serve does what a request asks, during which a server may send the client questions and notifications.
func (p *peer) serve(r round, work func(context.Context) reply) (mcp.Result, error) {
	if p.Stateless() {
		return p.converse(r, work).toSDK()
	}
	defer p.first.close()
	return work(p.first.ctx).toSDK()
}

func (p *peer) callTool(params *mcp.CallToolParamsRaw) (mcp.Result, error) {
	s := p.session.service
	call := gate.Request{Caller: &p.caller, Name: params.Name, Arguments: []byte(params.Arguments), Progress: p.progress()}
	r := round{
		subject: func() string { return s.Fingerprint(call) }, collects: func() string { return s.CollectedID(call) },
		state: params.RequestState, responses: params.InputResponses,
	}
	return p.serve(r, func(ctx context.Context) reply { return p.call(ctx, call) })
}

func (p *peer) call(ctx context.Context, call gate.Request) reply {
	defer p.session.linger.hold()()
	answer := p.session.service.Answer(ctx, call)
	if answer.Done != nil {
		release := p.session.linger.hold()
		go func() {
			<-answer.Done
			release()
		}()
	}
	if answer.PendingID != "" && p.session.service.MayIdle(&p.caller, answer.PendingID) {
		p.session.service.Calls.KeepWhile(p.session.life, p.caller.Agent, answer.PendingID)
	}
	if refusal := p.refusal.Load(); refusal != nil {
		return reply{err: refusal}
	}
	if !p.session.service.IsRelay(&p.caller) { // a person's hub adapts it to its own client
		answer.Result = adapt(answer.Result, p.caller.Client, p.revision)
	}
	return reply{rawResult: rawResult{json: answer.Result}, pendingID: answer.PendingID, done: answer.Done}
}
