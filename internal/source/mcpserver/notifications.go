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
	// cancelledGrace is how long a cancelled request is assumed to keep running, and perhaps logging.
	cancelledGrace = time.Minute
	// maxLogData bounds each of the many messages that may wait for a slow client.
	maxLogData = 64 << 10
)

// handleNotification takes a notification of the server's. It never blocks.
func (s *session) handleNotification(message wire.Message) {
	switch message.Method {
	case "notifications/progress":
		s.progress(message.Params)
	case "notifications/tools/list_changed":
		signal(s.toolsChanged)
	case "notifications/prompts/list_changed", "notifications/resources/list_changed":
		s.otherListsStale.Store(true)
		signal(s.otherListsChanged)
	case "notifications/resources/updated":
		s.instance.updated(gjson.GetBytes(message.Params, "uri").Str)
	case "notifications/subscriptions/acknowledged":
		if waiting := s.pendingByID(gjson.GetBytes(message.Params, "_meta."+gjson.Escape(mcp.MetaKeySubscriptionID)).Int()); waiting != nil && waiting.acknowledged != nil {
			waiting.acknowledged()
		}
	case "notifications/cancelled":
		if withdraw, ok := s.questions.Load(gjson.GetBytes(message.Params, "requestId").Raw); ok {
			withdraw.(context.CancelFunc)()
		}
	case "notifications/message":
		s.notifyClient(message.Method, s.instance.asLogMessage(message.Params))
	case "notifications/elicitation/complete":
		if s.instance.client != nil {
			s.notifyClient(message.Method, message.Params)
		}
	}
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

func (s *session) pendingByID(id int64) *pendingRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending[id]
}

func (s *session) progress(params jsontext.Value) {
	fields := gjson.ParseBytes(params).Map()
	if waiting := s.pendingByID(fields["progressToken"].Int()); waiting != nil && waiting.progress != nil {
		waiting.progress(fields["progress"].Num, fields["total"].Num, s.instance.Secrets.Redact(fields["message"].Str))
	}
}

func (s *session) notifyClient(method string, params jsontext.Value) {
	if peer := s.currentPeer(); peer != nil && params.Kind() == jsontext.KindBeginObject {
		peer.Tell(s.instance.name, method, params)
	}
}

// currentPeer returns the client that a server's log message or question is meant for, or nil if that is not certain.
// Such a message does not name its request. So in a session that several clients share, it goes to a client only if
// no other has a request open, or if no other has ever made one.
func (s *session) currentPeer() catalog.Peer {
	own := s.instance.client
	s.mu.Lock()
	defer s.mu.Unlock()
	var found *catalog.Caller
	var newest int64
	for id, waiting := range s.pending {
		if waiting.caller == nil {
			continue
		}
		if found != nil && !isSameClient(found, waiting.caller) {
			return nil
		}
		if id > newest {
			found, newest = waiting.caller, id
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
	if found == nil || time.Since(s.cancelledAt) < cancelledGrace && (s.cancelledBy == nil || !isSameClient(s.cancelledBy, found)) {
		return nil
	}
	return found.Peer
}

func isSameClient(a, b *catalog.Caller) bool {
	return a.Agent == b.Agent && a.Connection.ID == b.Connection.ID && (!a.Connection.Anonymous || a.Peer == b.Peer)
}

// noteCaller records whether more than one client has used the session. The caller holds the lock.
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
	if time.Since(s.cancelledAt) < cancelledGrace && (s.cancelledBy == nil || !isSameClient(s.cancelledBy, caller)) {
		caller = nil
	}
	s.cancelledBy, s.cancelledAt = caller, time.Now()
}

// asLogMessage takes out the secrets, shortens what is long, and names the server if the message names no logger.
func (inst *instance) asLogMessage(params jsontext.Value) jsontext.Value {
	if params.Kind() != jsontext.KindBeginObject {
		return nil
	}
	params = inst.Secrets.RedactJSON(rawjson.SetMember(params, "_meta", nil))
	if len(params) > maxLogData {
		short := rawjson.SetMember(nil, "data", wire.Quote(display.Shorten(gjson.GetBytes(params, "data").String(), maxLogData)))
		params = rawjson.SetMember(short, "level", wire.Quote(display.Shorten(gjson.GetBytes(params, "level").Str, 20)))
	}
	if !gjson.GetBytes(params, "logger").Exists() {
		params = rawjson.SetMember(params, "logger", wire.Quote(inst.name))
	}
	return params
}

// raiseLogLevel sets the server to the most verbose level that any client has asked for. Each client's messages
// are filtered by its own level later.
func (s *session) raiseLogLevel(ctx context.Context, level string) {
	if !s.hasCapability("logging") {
		return
	}
	s.logLevelMu.Lock()
	defer s.logLevelMu.Unlock()
	if s.logLevel != "" && catalog.Severity(s.logLevel) <= catalog.Severity(level) {
		return
	}
	s.logLevel = level
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	s.request(ctx, "logging/setLevel", rawjson.SetMember(nil, "level", wire.Quote(level)), requestOptions{}) //nolint:errcheck // the call matters more
}
