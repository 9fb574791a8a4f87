package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
)

const (
	lastWithSessions = "2025-11-25"
	probePatience    = 5 * time.Second
)

// A greeting is a server's answer to initialize or server/discover.
type greeting struct {
	revision     string
	instructions string
	capabilities gjson.Result
}

func readGreeting(result jsontext.Value, revision string) greeting {
	return greeting{revision, gjson.GetBytes(result, "instructions").Str, gjson.GetBytes(result, "capabilities")}
}

// offers reports whether the server declared a capability, such as "resources" or "resources.subscribe".
func (g greeting) offers(capability string) bool {
	declared := g.capabilities.Get(capability)
	return declared.IsObject() || declared.Type == gjson.True
}

// handshake tries initialize first, because older servers exit or fall silent at server/discover,
// whereas a server that speaks only the stateless revision says so.
func (s *Server) handshake(ctx context.Context) (*session, error) {
	if live := s.tryStateless(ctx); live != nil {
		return live, nil
	}
	live, err := s.openSession(ctx, (*session).initialize)
	if _, refused := errors.AsType[*jsonrpc.Error](err); refused && ctx.Err() == nil && !errors.Is(err, oauth.ErrLoginNeeded) {
		if stateless, retryErr := s.openSession(ctx, (*session).discover); retryErr == nil || errors.Is(retryErr, oauth.ErrLoginNeeded) {
			return stateless, retryErr
		}
	}
	return live, err
}

// tryStateless gives a stateless client's own instance the same revision, in which each question comes
// with the request that it belongs to.
func (s *Server) tryStateless(ctx context.Context) *session {
	if s.client == nil || s.group.sessionsOnly.Load() {
		return nil
	}
	if peer := s.client.latest.Load().Peer; peer == nil || !peer.Stateless() {
		return nil
	}
	patient, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	live, err := s.openSession(patient, (*session).discover)
	s.group.sessionsOnly.Store(ctx.Err() == nil && (err != nil || live.meta == nil))
	return live
}

// openSession starts the process or connection, and greets the server. With an error, nothing is left running.
func (s *Server) openSession(ctx context.Context, greet func(*session, context.Context) error) (*session, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	live := newSession(s)
	var caller *catalog.Caller
	if s.client != nil {
		caller = s.client.latest.Load()
	}
	live.capabilities = s.capabilities(caller)
	connect := s.launch
	if s.settings.URL != "" {
		connect = s.dial
	}
	var err error
	if live.link, err = connect(live); err != nil {
		return nil, err
	}
	close(live.linked)
	s.Work.Go(live.guard(func() { live.closeAtEnd(s.Life) }))
	if err := live.attempt(func() error { return greet(live, ctx) }); err != nil {
		if refusal := live.wantsLogin.Load(); refusal != nil {
			return nil, *refusal
		}
		return nil, err
	}
	return live, nil
}

func clientInfo() *mcp.Implementation {
	return &mcp.Implementation{Name: buildinfo.Name, Version: buildinfo.Version()}
}

// initialize greets a server in a revision that has sessions.
func (s *session) initialize(ctx context.Context) error {
	params, _ := rawjson.Marshal(map[string]any{"protocolVersion": lastWithSessions, "clientInfo": clientInfo(), "capabilities": s.capabilities})
	result, err := s.request(ctx, "initialize", params, requestOptions{})
	if err != nil {
		return err
	}
	result.Release()
	revision := gjson.GetBytes(result.Wire, "protocolVersion").Str
	if !slices.Contains(mcp.SupportedProtocolVersions(), revision) {
		return fmt.Errorf("it speaks the revision %.40q of MCP, which is not supported", revision)
	}
	s.greeting = readGreeting(result.Wire, revision)
	s.revision.Store(&revision)
	s.hasRoots = gjson.GetBytes(s.capabilities, "roots").Exists()
	s.link.send(ctx, wire.Message{Method: "notifications/initialized", Params: jsontext.Value("{}")}, nil) //nolint:errcheck // the next request meets the same trouble
	return context.Cause(ctx)
}

// discover greets a server in the stateless revision, and falls back to initialize if the server does not speak it.
func (s *session) discover(ctx context.Context) error {
	meta, _ := rawjson.Marshal(map[string]any{
		mcp.MetaKeyProtocolVersion: wire.StatelessRevision, mcp.MetaKeyClientInfo: clientInfo(), mcp.MetaKeyClientCapabilities: s.capabilities,
	})
	result, err := s.request(ctx, "server/discover", jsontext.Value("{}"), requestOptions{meta: meta})
	result.Release()
	if err != nil || !gjson.GetBytes(result.Wire, fmt.Sprintf("supportedVersions.#(==%q)", wire.StatelessRevision)).Exists() {
		return s.initialize(ctx)
	}
	s.greeting, s.meta = readGreeting(result.Wire, wire.StatelessRevision), meta
	var wanted jsontext.Value
	for _, list := range []string{"tools", "prompts", "resources"} {
		if s.offers(list + ".listChanged") {
			wanted = rawjson.SetMember(wanted, list+"ListChanged", jsontext.Value("true"))
		}
	}
	if wanted != nil {
		go s.guard(func() { s.listen(s.taking, rawjson.SetMember(nil, "notifications", wanted), nil) })()
	}
	return nil
}

// attempt runs one step of starting a session. If the step fails or panics, the session is closed before attempt
// returns, because two processes of one server may not get along.
func (s *session) attempt(step func() error) (err error) {
	s.guard(func() { err = step() })()
	if err != nil {
		s.end(err)
	}
	if err = cmp.Or(s.endedBy(), err); err != nil {
		<-s.closed
	}
	return err
}

// closeAtEnd frees the process or connection once the session or the hub has ended.
func (s *session) closeAtEnd(hub context.Context) {
	defer close(s.closed)
	select {
	case <-s.done:
	case <-hub.Done():
		s.end(errRetired)
	}
	s.link.close()
}
