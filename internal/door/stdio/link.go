package stdio

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/session"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
)

const (
	// headStart lets the newer binary be the one that starts the next hub.
	headStart = 500 * time.Millisecond
	// A request that is safe to repeat is given up after this many hubs have died with it.
	maxResends = 3
	// answerDepth leaves room for whatever the hub accepts from a server.
	answerDepth = 10_000
)

// connect opens the link to a hub. The caller holds the sending lock.
func (f *forwarder) connect() error {
	f.mu.Lock()
	setup := f.setup
	f.setup.Resumed = true
	f.mu.Unlock()
	link, err := f.dial(f.ctx, setup)
	if err == nil {
		f.link = link
		go f.relay(link)
	}
	return err
}

// flush writes the outbox to the hub, after finding one if need be. The caller holds the sending lock.
func (f *forwarder) flush() {
	queued := f.queued
	defer func() {
		if f.outbox, f.queued = f.outbox[:0], queued[:0]; cap(f.outbox) > 4*flushBytes {
			f.outbox = nil
		}
		clear(queued)
	}()
	if f.link == nil {
		if len(queued) > 0 { // a notification is no reason to start a hub
			f.resume()
		}
		return
	}
	if len(f.outbox) == 0 {
		return
	}
	written, err := f.link.Write(f.outbox)
	for _, r := range queued {
		r.sent = written > 0
	}
	if err != nil {
		f.link.SetReadDeadline(time.Now().Add(time.Second)) //nolint:errcheck // relay reads what is left, and then finds another hub
	}
}

// resume finds a hub and sends it the unanswered requests, or fails them.
func (f *forwarder) resume() {
	err := f.connect()
	for _, r := range f.unanswered() {
		if err != nil {
			f.fail(r, failure.New(failure.SourceUnavailable, "%v", err).WithNext("Tell the user. The next call tries again."))
			continue
		}
		written, _ := f.link.Write(r.Append(nil))
		r.sent = written > 0
	}
}

func (f *forwarder) fail(r *request, cause error) {
	f.deliver(r.Fail(cause))
	f.client.flush()
}

// relay passes on what a hub sends, for as long as it lives.
func (f *forwarder) relay(link *socket.Conn) {
	connected := time.Now()
	var farewell *socket.Farewell
	for {
		line, _, err := link.Lines.Next()
		if err != nil {
			break
		}
		message, err := wire.Parse(line, answerDepth)
		switch {
		case err != nil: // the hub died in the middle of it
		case message.Method == socket.FarewellNotification:
			farewell = new(socket.Farewell)
			json.Unmarshal(message.Params, farewell) //nolint:errcheck // without a successor nothing is repeated
		case message.Method == "":
			f.deliver(message)
		default:
			f.passOn(message)
		}
		if !link.Lines.HasMessage() {
			f.client.flush()
		}
	}
	link.Close()
	f.dropQuestions()
	f.client.flush()
	f.afterHubEnded(farewell, time.Since(connected))
}

// deliver gives the client an answer, unless it has cancelled the request.
func (f *forwarder) deliver(answer wire.Message) {
	f.relaying.Lock()
	defer f.relaying.Unlock()
	r := f.untrack(answer.ID)
	if r == nil {
		return
	}
	if answer.Result != nil && r.Method != "tools/call" {
		f.remember(r, answer)
	}
	f.client.send(answer, r.batch)
	select {
	case f.answered <- struct{}{}:
	default:
	}
}

// remember keeps what the next hub must know of the session.
func (f *forwarder) remember(r *request, answer wire.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch r.Method {
	case "initialize":
		f.setup.Initialize, f.setup.Revision = r.Params, gjson.GetBytes(answer.Result, "protocolVersion").Str
	case "tools/list":
		f.setup.ListDigest = session.ListDigest(answer.Result)
	case "prompts/list", "resources/list", "resources/templates/list":
		f.setup.ListedOthers = true
	case "logging/setLevel":
		f.setup.LogLevel = gjson.GetBytes(r.Params, "level").Str
	case "resources/subscribe", "resources/unsubscribe":
		uri := gjson.GetBytes(r.Params, "uri").Str
		f.setup.Subscriptions = slices.DeleteFunc(slices.Clone(f.setup.Subscriptions), func(other string) bool { return other == uri })
		if r.Method == "resources/subscribe" {
			f.setup.Subscriptions = append(f.setup.Subscriptions, uri)
		}
	}
}

// afterHubEnded sends the unanswered requests to the next hub. It fails a tool call that the last hub may have begun.
func (f *forwarder) afterHubEnded(farewell *socket.Farewell, lasted time.Duration) {
	f.sending.Lock()
	defer f.sending.Unlock()
	f.link = nil
	replaced := farewell != nil && farewell.Successor != nil
	awaited := false
	for _, r := range f.unanswered() {
		isListen := r.Method == "subscriptions/listen"
		if r.resent++; r.sent && !replaced && (r.Method == "tools/call" || !isListen && r.resent > maxResends) {
			f.fail(r, failure.New(failure.OutcomeUnknown, "the hub ended during the call, which may or may not have taken effect").
				WithNext("Check before you repeat it. A call that still awaited approval did not run."))
		} else if !isListen {
			awaited = true
		}
	}
	if f.shortLivedHubs++; lasted > time.Second {
		f.shortLivedHubs = 0
	}
	// A hub that was stopped, or that keeps dying as soon as it starts, is not started again until it is needed.
	if !awaited && !replaced && (farewell != nil || f.shortLivedHubs > maxResends) {
		return
	}
	if replaced && farewell.Successor.IsNewerThan(buildinfo.Current()) {
		time.Sleep(headStart)
	}
	f.resume()
}
