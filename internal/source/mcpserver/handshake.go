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
	discoverTimeout  = 5 * time.Second
)

// serverDetails holds a server's answer to initialize or server/discover.
type serverDetails struct {
	revision     string
	instructions string
	capabilities gjson.Result
}

func readServerDetails(result jsontext.Value, revision string) serverDetails {
	return serverDetails{revision, gjson.GetBytes(result, "instructions").Str, gjson.GetBytes(result, "capabilities")}
}

// hasCapability reports whether the server declared a capability, such as "resources" or "resources.subscribe".
func (g serverDetails) hasCapability(capability string) bool {
	declared := g.capabilities.Get(capability)
	return declared.IsObject() || declared.Type == gjson.True
}

// handshake tries initialize first, because older servers exit or fall silent at server/discover,
// whereas a server that speaks only the stateless revision says so.
func (inst *instance) handshake(ctx context.Context) (*session, error) {
	if live := inst.tryStateless(ctx); live != nil {
		return live, nil
	}
	live, err := inst.openSession(ctx, (*session).initialize)
	if _, refused := errors.AsType[*jsonrpc.Error](err); refused && ctx.Err() == nil && !errors.Is(err, oauth.ErrLoginNeeded) {
		if stateless, retryErr := inst.openSession(ctx, (*session).discover); retryErr == nil || errors.Is(retryErr, oauth.ErrLoginNeeded) {
			return stateless, retryErr
		}
	}
	return live, err
}

// tryStateless gives a stateless client's own instance the same revision, in which each question comes
// with the request that it belongs to.
func (inst *instance) tryStateless(ctx context.Context) *session {
	if inst.client == nil || inst.group.sessionsOnly.Load() {
		return nil
	}
	if peer := inst.client.latest.Load().Peer; peer == nil || !peer.Stateless() {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, discoverTimeout)
	defer cancel()
	live, err := inst.openSession(limited, (*session).discover)
	inst.group.sessionsOnly.Store(ctx.Err() == nil && (err != nil || live.meta == nil))
	return live
}

// openSession starts the process or connection, and negotiates a revision. After an error, nothing is left running.
func (inst *instance) openSession(ctx context.Context, negotiate func(*session, context.Context) error) (*session, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	live := newSession(inst)
	var caller *catalog.Caller
	if inst.client != nil {
		caller = inst.client.latest.Load()
	}
	live.capabilities = inst.capabilities(caller)
	connect := inst.launch
	if inst.settings.URL != "" {
		connect = inst.dial
	}
	var err error
	if live.transport, err = connect(live); err != nil {
		return nil, err
	}
	close(live.connected)
	inst.Work.Go(live.guard(func() { live.closeAtEnd(inst.Life) }))
	if err := live.startupStep(func() error { return negotiate(live, ctx) }); err != nil {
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

// initialize does the handshake of the revisions that have sessions.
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
	s.serverDetails = readServerDetails(result.Wire, revision)
	s.revision.Store(&revision)
	s.hasRoots = gjson.GetBytes(s.capabilities, "roots").Exists()
	s.transport.send(ctx, wire.Message{Method: "notifications/initialized", Params: jsontext.Value("{}")}, nil) //nolint:errcheck // the next request meets the same trouble
	return context.Cause(ctx)
}

// discover does the handshake of the stateless revision, and falls back to initialize if the server does not speak it.
func (s *session) discover(ctx context.Context) error {
	meta, _ := rawjson.Marshal(map[string]any{
		mcp.MetaKeyProtocolVersion: wire.StatelessRevision, mcp.MetaKeyClientInfo: clientInfo(), mcp.MetaKeyClientCapabilities: s.capabilities,
	})
	result, err := s.request(ctx, "server/discover", jsontext.Value("{}"), requestOptions{meta: meta})
	result.Release()
	if err != nil || !gjson.GetBytes(result.Wire, fmt.Sprintf("supportedVersions.#(==%q)", wire.StatelessRevision)).Exists() {
		return s.initialize(ctx)
	}
	s.serverDetails, s.meta = readServerDetails(result.Wire, wire.StatelessRevision), meta
	var wanted jsontext.Value
	for _, list := range []string{"tools", "prompts", "resources"} {
		if s.hasCapability(list + ".listChanged") {
			wanted = rawjson.SetMember(wanted, list+"ListChanged", jsontext.Value("true"))
		}
	}
	if wanted != nil {
		go s.guard(func() { s.listen(s.accepting, rawjson.SetMember(nil, "notifications", wanted), nil) })()
	}
	return nil
}

// startupStep runs one step of starting a session. If the step fails or panics, the session is closed before this
// returns, because two processes of one server may not get along.
func (s *session) startupStep(step func() error) (err error) {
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
	case <-s.life.Done():
	case <-hub.Done():
		s.end(errClosed)
	}
	s.transport.close()
}
