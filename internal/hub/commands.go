package hub

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

// commandHandlers answers what the command line asks of the hub.
func (h *hub) commandHandlers() map[socket.Method]socket.Handler {
	return map[socket.Method]socket.Handler{
		socket.MethodTool:      socket.Handle(h.callTool),
		socket.MethodExplain:   socket.Handle(h.explain),
		socket.MethodReady:     socket.Handle(h.checkReady),
		socket.MethodReview:    socket.Handle(h.reviewProject),
		socket.MethodTrust:     socket.Handle(h.decideTrust),
		socket.MethodTrusted:   socket.Handle(h.trustedFile),
		socket.MethodForget:    socket.Handle(h.forgetNote),
		socket.MethodApprovals: withoutBody(func() (any, error) { return h.owner.Waiting(), nil }),
		socket.MethodDecide:    withBody(func(decision owner.Decision) (any, error) { return h.owner.Decide(decision) }),
		socket.MethodRevoke:    withBody(func(revocation owner.Revocation) (any, error) { return nil, h.owner.Revoke(revocation) }),
		socket.MethodChanges: socket.Handle(func(_ context.Context, caller *catalog.Caller, names []string) (any, error) {
			return h.owner.Definitions.AllChanges(caller.Project, names), h.checkSourceNames(caller, names)
		}),
		socket.MethodSeen:        withBody(func(acceptance owner.Acceptance) (any, error) { return nil, h.owner.AcceptChanges(acceptance) }),
		socket.MethodRecord:      withBody(func(change audit.Record) (any, error) { return nil, h.audit.WriteCommand(change) }),
		socket.MethodSync:        withoutBody(func() (any, error) { return nil, h.audit.Flush() }),
		socket.MethodAddress:     withoutBody(func() (any, error) { return h.http.URL(), nil }),
		socket.MethodRunning:     withoutBody(func() (any, error) { return h.tools.Running(), nil }),
		socket.MethodCancel:      withBody(func(id string) (any, error) { return h.tools.Cancel(id, "from the command line") }),
		socket.MethodVitals:      withoutBody(h.vitals),
		socket.MethodTokens:      withoutBody(func() (any, error) { return h.owner.Tokens.List() }),
		socket.MethodAddToken:    withBody(h.addToken),
		socket.MethodRevokeToken: withBody(h.revokeToken),
		socket.MethodStop:        withoutBody(func() (any, error) { return int(h.stop("it was stopped").Seconds()), nil }),
	}
}

func withBody[Body any](answer func(Body) (any, error)) socket.Handler {
	return socket.Handle(func(_ context.Context, _ *catalog.Caller, body Body) (any, error) { return answer(body) })
}

func withoutBody(answer func() (any, error)) socket.Handler {
	return withBody(func(any) (any, error) { return answer() })
}

func (h *hub) callTool(ctx context.Context, caller *catalog.Caller, call socket.ToolCall) (any, error) {
	if err := h.checkSourceNames(caller, caller.Only); err != nil {
		return nil, err
	}
	h.memory().Connected(caller)
	return h.tools.Answer(ctx, gate.Request{Caller: caller, Name: call.Name, Arguments: call.Arguments}).Result, nil
}

func (h *hub) addToken(request owner.TokenRequest) (any, error) {
	auth, err := h.owner.Unlock(request.Passphrase)
	if err != nil {
		return nil, err
	}
	return auth.AddToken(request, h.settings.Load())
}

func (h *hub) revokeToken(request owner.TokenRequest) (any, error) {
	auth, err := h.owner.Unlock(request.Passphrase)
	if err != nil {
		return nil, err
	}
	return nil, auth.RevokeToken(request.Name)
}

// checkReady returns the number of a source's tools once it has shown that it answers.
func (h *hub) checkReady(ctx context.Context, caller *catalog.Caller, name string) (any, error) {
	if err := h.checkSourceNames(caller, []string{name}); err != nil {
		return nil, err
	}
	src := h.catalog.SnapshotIn(caller.Project).Source(name)
	if src == nil {
		return nil, catalog.ErrStale
	}
	err := src.ReadyFor(ctx, caller)
	return len(src.ListingFor(caller).Tools), err
}

// checkSourceNames refuses a source that does not exist for the caller's role. One that a project hides is accepted,
// since a client has the same flags in every project.
func (h *hub) checkSourceNames(caller *catalog.Caller, names []string) error {
	snapshot, role := h.catalog.SnapshotIn(caller.Project), h.settings.Load().AccessOf(caller.Principal.Role)
	for _, name := range names {
		if snapshot.Source(name) == nil || !role.Reaches(name) {
			known := []string{}
			for _, src := range snapshot.Sources {
				if role.Reaches(src.Info.Name) {
					known = append(known, src.Info.Name)
				}
			}
			return fmt.Errorf("there is no source named %q; the sources are %q", name, known)
		}
	}
	return nil
}

func (h *hub) vitals() (any, error) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	calls := h.lifetime.Calls() - 1 // this request counts as one
	return socket.Vitals{PID: os.Getpid(), Goroutines: runtime.NumGoroutine(), LiveBytes: live[0].Value.Uint64(), Calls: calls}, nil
}
