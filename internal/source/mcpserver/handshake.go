package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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

func (s *session) readServerDetails(result jsontext.Value, revision string) {
	capabilities := gjson.GetBytes(result, "capabilities")
	s.serverDetails = serverDetails{revision, gjson.GetBytes(result, "instructions").Str, capabilities}
	if s.isTeamHub() {
		s.instructions = "" // they are about its meta tools, which it does not list for us
	}
	if !capabilities.IsObject() {
		s.noteRepair("its capabilities are not an object, and are ignored")
		return
	}
	for name, declared := range capabilities.ForEach {
		if !declared.IsObject() && declared.Type != gjson.Null {
			s.noteRepair("its capability %.40q is not an object, and is read as if it were", name.Str)
		}
	}
}

// hasCapability reports whether the server declared a capability, such as "resources" or "resources.subscribe".
func (g serverDetails) hasCapability(capability string) bool {
	declared := g.capabilities.Get(capability)
	return declared.Type == gjson.JSON || declared.Type == gjson.True // PHP writes an empty object as []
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
	inst.group.sessionsOnly.Store(ctx.Err() == nil && (err != nil || !live.isStateless()))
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
func (s *session) initialize(ctx context.Context) error { return s.initializeAs(ctx, lastWithSessions) }

// initializeAnyRevision is for the servers that refuse a revision which they do not know, instead of naming their own.
func (s *session) initializeAnyRevision(ctx context.Context) (err error) {
	for _, revision := range []string{lastWithSessions, "2025-06-18", "2025-03-26", "2024-11-05"} {
		err = s.initializeAs(ctx, revision)
		if err == nil && revision != lastWithSessions {
			s.noteRepair("it refuses to negotiate a revision of MCP, and is asked for %s", revision)
		}
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); !ok || !strings.Contains(strings.ToLower(refusal.Message), "version") {
			break
		}
	}
	return err
}

func (s *session) initializeAs(ctx context.Context, wanted string) error {
	params, _ := rawjson.Marshal(map[string]any{"protocolVersion": wanted, "clientInfo": clientInfo(), "capabilities": s.capabilities})
	result, err := s.request(ctx, "initialize", params, requestOptions{})
	if err != nil {
		return err
	}
	result.Release()
	// Tools are listed and called in the same way in all revisions with sessions.
	revision := gjson.GetBytes(result.Wire, "protocolVersion").String()
	if !slices.Contains(mcp.SupportedProtocolVersions(), revision) || revision > lastWithSessions {
		s.noteRepair("it names the revision %.40q of MCP, and is spoken to in %s", revision, wanted)
		revision = wanted
	}
	s.readServerDetails(result.Wire, revision)
	s.revision.Store(&revision)
	s.hasRoots = gjson.GetBytes(s.capabilities, "roots").Exists()
	s.notify(ctx, "notifications/initialized", jsontext.Value("{}"))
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
		return s.initializeAnyRevision(ctx)
	}
	if s.readServerDetails(result.Wire, wire.StatelessRevision); s.isTeamHub() { // without a session each, our agents would count as one there
		return s.initialize(ctx)
	}
	s.meta = meta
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
