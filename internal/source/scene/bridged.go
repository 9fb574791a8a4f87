package scene

import (
	"context"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
)

const (
	// statusWait is how long a status waits for a busy main thread.
	statusWait = time.Second
	// workBudget is how long loading, saving or rendering may keep a host from answering pings.
	workBudget = 2 * time.Minute
)

// bridged drives hosts that speak the bridge protocol.
type bridged struct {
	options  Options
	hosts    *hosts
	starting chan struct{} // holds a token during a vantage_start
}

func newBridged(options Options, presence *presence) *bridged {
	return &bridged{
		options: options, starting: make(chan struct{}, 1),
		hosts: &hosts{
			folder: options.Home.Path("hosts"), patience: options.Patience, presence: presence,
			attached: map[string]*bridge.Host{}, chosen: map[string]choice{},
		},
	}
}

func (b *bridged) close() { b.hosts.close() }

// call sends a request to the caller's host. Without params of its own, it takes the call's arguments.
func (b *bridged) call(ctx context.Context, call *catalog.Call, pid int, request bridge.Request) (*catalog.Result, error) {
	host, replaced, err := b.hosts.pick(ctx, call.Caller.Agent, pid)
	if err != nil {
		return nil, err
	}
	if replaced && (gjson.GetBytes(call.Arguments, "discard").Bool() || gjson.GetBytes(call.Arguments, "overwrite").Bool()) {
		return nil, failure.New(failure.Conflict, "the host that you worked in has ended, and %s holds another scene; the call did not run", host).
			WithNext("See vantage_status. If you do mean that one, repeat the call with host=%d.", host.PID)
	}
	request.Agent = call.Caller.Agent
	if request.Params == nil {
		request.Params = call.Arguments
	}
	if request.Store = b.options.Spool.Create; call.Caller.Script != nil {
		request.Store = b.options.Spool.CreateScratch
	} else if b.options.ResultBytes != nil {
		request.Inline = b.options.ResultBytes()
	}
	result, err := host.Call(ctx, request)
	if err == nil && replaced {
		b.hosts.bind(call.Caller.Agent, choice{host: host})
		result.Object, err = sjson.SetBytes(result.Object, "new_host", host.PID)
	}
	return result, err
}

// A hostState is what vantage_status says of one host.
type hostState struct {
	PID      int            `json:"host"`
	App      string         `json:"app"`
	Version  string         `json:"version"`
	Headless bool           `json:"headless"`
	Yours    bool           `json:"yours,omitzero"`
	State    string         `json:"state"` // ready, busy or unavailable
	Running  jsontext.Value `json:"running,omitzero"`
	Error    *failure.Error `json:"error,omitzero"`
	Scene    jsontext.Value `json:",embed"` //nolint:staticcheck // the host's own status, by an option that it does not know
}

// examine follows the chain of readiness, waiting up to wait for the main thread.
func examine(ctx context.Context, host *bridge.Host, wait time.Duration) hostState {
	state := hostState{PID: host.PID, App: host.Host, Version: host.Version, Headless: host.Headless, State: "unavailable"}
	pong, err := host.Ping(ctx)
	if err != nil {
		state.Error = failure.From(err)
		return state
	}
	status, err := host.Ask(ctx, bridge.Request{Method: "status", Wait: wait})
	switch {
	case failure.Is(err, failure.BridgePipeBusy):
		state.State = "busy"
		if running := gjson.GetBytes(pong, "running"); running.Exists() {
			state.Running = jsontext.Value(running.Raw)
		}
	case err != nil:
		state.Error = bridge.Unavailable(bridge.ScriptLink, "%s gives no status: %v", host, err)
	case !gjson.GetBytes(status, "scripting").Bool():
		state.Error = bridge.Unavailable(bridge.ScriptLink, "%s cannot run scripts", host)
	default:
		state.State, state.Scene = "ready", status
	}
	return state
}

func (s hostState) err() error {
	switch {
	case s.Error != nil:
		return s.Error
	case s.State == "busy":
		return bridge.Unavailable(bridge.ScriptLink, "%s (host %d) answers pings, but its main thread is busy", s.App, s.PID)
	}
	return nil
}

func examineAll(ctx context.Context, open []*bridge.Host) []hostState {
	states := make([]hostState, len(open))
	var all sync.WaitGroup
	for i, host := range open {
		all.Go(func() { states[i] = examine(ctx, host, statusWait) })
	}
	all.Wait()
	return states
}

func (b *bridged) ready(ctx context.Context) error {
	open, err := b.hosts.open(ctx)
	for _, state := range examineAll(ctx, open) {
		// A host that is running a call has proved its script runtime.
		if err = state.err(); err == nil || state.Running != nil {
			return nil
		}
	}
	return err
}

func (b *bridged) ping(ctx context.Context) (any, error) {
	open, err := b.hosts.open(ctx)
	for _, host := range open {
		var answer *pong
		if answer, err = pingHost(ctx, host); err == nil {
			return answer, nil
		}
	}
	return nil, err
}

type pong struct {
	OK           bool           `json:"ok"`
	PID          int            `json:"host,omitzero"`
	App          string         `json:"app"`
	Version      string         `json:"version,omitzero"`
	Milliseconds float64        `json:"ms"`
	Rest         jsontext.Value `json:",embed"` //nolint:staticcheck // an option that it does not know
}

func pingHost(ctx context.Context, host *bridge.Host) (*pong, error) {
	began := time.Now()
	rest, err := host.Ping(ctx)
	if err != nil {
		return nil, err
	}
	return &pong{true, host.PID, host.Host, host.Version, millisecondsSince(began), rest}, nil
}

func millisecondsSince(began time.Time) float64 {
	return float64(time.Since(began).Microseconds()) / 1000
}

// A report is the scene's part of vantage_status.
type report struct {
	Ready bool        `json:"ready"`
	Hosts []hostState `json:"hosts"`
	Next  string      `json:"next,omitzero"`
}

func (b *bridged) report(ctx context.Context, caller *catalog.Caller) any {
	open, _ := b.hosts.open(ctx)
	answer := report{Hosts: examineAll(ctx, open), Next: "Call vantage_start."}
	yours := b.hosts.current(caller.Agent).host
	if len(open) > 0 && (yours == nil || yours.IsClosed()) {
		if yours, _ = choose(open, yours, 0); yours == nil {
			answer.Next = "Pass host=PID with your next scene call."
		}
	}
	for i, host := range open {
		answer.Ready = answer.Ready || answer.Hosts[i].Error == nil
		if host == yours {
			answer.Hosts[i].Yours, answer.Next = true, ""
		}
	}
	return answer
}

func (b *bridged) diagnose(ctx context.Context) any {
	type links struct {
		File         string              `json:"file"`
		Announcement bridge.Announcement `json:"announcement"`
		Process      bool                `json:"process"`
		Ping         any                 `json:"ping"`
		Status       any                 `json:"status,omitzero"`
	}
	all := []links{}
	for _, announcement := range bridge.Announcements(b.hosts.folder) {
		found := links{File: announcement.Path, Announcement: announcement, Process: bridge.ProcessExists(announcement.PID)}
		host, err := bridge.Attach(ctx, announcement, b.options.Patience, nil)
		if found.Ping = orError(nil, err); err == nil {
			found.Ping = orError(pingHost(ctx, host))
			found.Status = orError(host.Ask(ctx, bridge.Request{Method: "status", Wait: statusWait}))
			host.Detach()
		}
		all = append(all, found)
	}
	return map[string]any{"host": config.Blender, "protocol": bridge.Protocol, "program": orError(FindBlender(b.options.Settings.Program)), "hosts": all}
}

func orError(value any, err error) any {
	if err != nil {
		return failure.From(err).Envelope()
	}
	return value
}
