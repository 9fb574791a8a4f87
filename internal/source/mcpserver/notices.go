package mcpserver

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

const (
	// lingering is how long a cancelled request is taken to go on, and perhaps to log.
	lingering = time.Minute
	// maxLogData bounds each of the many messages that may wait for a slow client.
	maxLogData = 64 << 10
)

// notice takes a notification of the server's. It never blocks.
func (s *session) notice(message wire.Message) {
	switch message.Method {
	case "notifications/progress":
		s.progress(message.Params)
	case "notifications/tools/list_changed":
		signal(s.toolsChanged)
	case "notifications/prompts/list_changed", "notifications/resources/list_changed":
		s.extrasStale.Store(true)
		signal(s.extrasChanged)
	case "notifications/resources/updated":
		s.server.updated(gjson.GetBytes(message.Params, "uri").Str)
	case "notifications/subscriptions/acknowledged":
		if w := s.waiter(gjson.GetBytes(message.Params, "_meta."+gjson.Escape(mcp.MetaKeySubscriptionID)).Int()); w != nil && w.acknowledged != nil {
			w.acknowledged()
		}
	case "notifications/cancelled":
		if withdraw, ok := s.questions.Load(gjson.GetBytes(message.Params, "requestId").Raw); ok {
			withdraw.(context.CancelFunc)()
		}
	case "notifications/message":
		s.tell(message.Method, s.server.asLogMessage(message.Params))
	case "notifications/elicitation/complete":
		if s.server.client != nil {
			s.tell(message.Method, message.Params)
		}
	}
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

func (s *session) waiter(id int64) *waiter {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting[id]
}

func (s *session) progress(params jsontext.Value) {
	fields := gjson.ParseBytes(params).Map()
	if w := s.waiter(fields["progressToken"].Int()); w != nil && w.progress != nil {
		w.progress(fields["progress"].Num, fields["total"].Num, s.server.Secrets.Redact(fields["message"].Str))
	}
}

func (s *session) tell(method string, params jsontext.Value) {
	if peer := s.addressee(); peer != nil && params.Kind() == jsontext.KindBeginObject {
		peer.Tell(s.server.name, method, params)
	}
}

// addressee is the client that the server is talking to. Its messages do not say which request they
// belong to, so where several clients share it, that is nobody unless one alone has requests open, or has ever made any.
func (s *session) addressee() catalog.Peer {
	own := s.server.client
	s.mu.Lock()
	defer s.mu.Unlock()
	var found *catalog.Caller
	var newest int64
	for id, w := range s.waiting {
		if w.caller == nil {
			continue
		}
		if found != nil && !isSameClient(found, w.caller) {
			return nil
		}
		if id > newest {
			found, newest = w.caller, id
		}
	}
	if own != nil && !own.Anonymous {
		if found == nil {
			found = own.latest.Load()
		}
		return found.Peer
	}
	if found == nil && s.soleCaller != nil {
		return s.soleCaller.Peer
	}
	if found == nil || time.Since(s.cancelledAt) < lingering && (s.cancelledBy == nil || !isSameClient(s.cancelledBy, found)) {
		return nil
	}
	return found.Peer
}

func isSameClient(a, b *catalog.Caller) bool {
	return a.Agent == b.Agent && a.Connection.ID == b.Connection.ID && (!a.Connection.Anonymous || a.Peer == b.Peer)
}

// noteCaller needs the lock.
func (s *session) noteCaller(caller *catalog.Caller) {
	if s.manyCallers = s.soleCaller != nil && !isSameClient(s.soleCaller, caller); s.manyCallers {
		caller = nil
	}
	s.soleCaller = caller
}

// noteCancelled remembers whose request may still be running. CancelledBy is nil if several clients' are.
func (s *session) noteCancelled(caller *catalog.Caller) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.cancelledAt) < lingering && (s.cancelledBy == nil || !isSameClient(s.cancelledBy, caller)) {
		caller = nil
	}
	s.cancelledBy, s.cancelledAt = caller, time.Now()
}

// asLogMessage takes out the secrets, shortens what is long, and names the server if the message names no logger.
func (s *Server) asLogMessage(params jsontext.Value) jsontext.Value {
	if params.Kind() != jsontext.KindBeginObject {
		return nil
	}
	params = s.Secrets.RedactJSON(rawjson.SetMember(params, "_meta", nil))
	if len(params) > maxLogData {
		short := rawjson.SetMember(nil, "data", wire.Quote(display.Shorten(gjson.GetBytes(params, "data").String(), maxLogData)))
		params = rawjson.SetMember(short, "level", wire.Quote(display.Shorten(gjson.GetBytes(params, "level").Str, 20)))
	}
	if !gjson.GetBytes(params, "logger").Exists() {
		params = rawjson.SetMember(params, "logger", wire.Quote(s.name))
	}
	return params
}

// raiseLogLevel makes a server with sessions as talkative as its most curious client wants. Each client's own level filters.
func (s *session) raiseLogLevel(ctx context.Context, level string) {
	if !s.offers("logging") {
		return
	}
	s.leveling.Lock()
	defer s.leveling.Unlock()
	if s.logLevel != "" && catalog.Severity(s.logLevel) <= catalog.Severity(level) {
		return
	}
	s.logLevel = level
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	s.request(ctx, "logging/setLevel", rawjson.SetMember(nil, "level", wire.Quote(level)), requestOptions{}) //nolint:errcheck // the call matters more
}
