package scene

import (
	"context"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// statusWait is how long a status request waits for a busy main thread.
const statusWait = time.Second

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
	// Scene is the host's own status, whose members appear beside those above.
	Scene jsontext.Value `json:",embed"` //nolint:staticcheck // The linter does not know the embed option.
}

func unavailableState(host *bridge.Host) hostState {
	return hostState{PID: host.PID, App: host.Host, Version: host.Version, Headless: host.Headless, State: "unavailable"}
}

// checkHost finds out whether a host answers a ping and can run scripts. It waits up to wait for the main thread.
func checkHost(ctx context.Context, host *bridge.Host, wait time.Duration) hostState {
	state := unavailableState(host)
	pinged, err := host.Ping(ctx)
	if err != nil {
		state.Error = failure.From(err)
		return state
	}
	status, err := host.CallUnqueued(ctx, bridge.Request{Method: "status", Wait: wait})
	switch {
	case failure.Is(err, failure.BridgePipeBusy):
		state.State = "busy"
		if running := gjson.GetBytes(pinged, "running"); running.Exists() {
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

func checkHosts(ctx context.Context, open []*bridge.Host) []hostState {
	states := make([]hostState, len(open))
	var all sync.WaitGroup
	for i, host := range open {
		all.Go(panics.Guard(func() { states[i] = checkHost(ctx, host, statusWait) }, func(err error) {
			states[i] = unavailableState(host)
			states[i].Error = failure.From(err)
		}))
	}
	all.Wait()
	return states
}

func (d *bridgeDriver) ready(ctx context.Context) error {
	open, err := d.hosts.open(ctx)
	for _, state := range checkHosts(ctx, open) {
		// A host that is running a call has proved that it can run scripts.
		if err = state.err(); err == nil || state.Running != nil {
			return nil
		}
	}
	return err
}

func (d *bridgeDriver) pingTool() *catalog.Tool {
	return catalog.NewTool("vantage_ping", catalog.Reads,
		"Check that the 3D host's bridge answers. Works during a long call, and says what is running.", d.pingCallersHost)
}

func (d *bridgeDriver) pingCallersHost(ctx context.Context, call *catalog.Call, in hostArgument) (any, error) {
	host, _, err := d.hosts.pick(ctx, call.Caller.Agent, in.Host)
	if err != nil {
		return nil, err
	}
	return pingHost(ctx, host)
}

// ping returns the answer of the first host that answers.
func (d *bridgeDriver) ping(ctx context.Context) (any, error) {
	open, err := d.hosts.open(ctx)
	for _, host := range open {
		var answer *pingAnswer
		if answer, err = pingHost(ctx, host); err == nil {
			return answer, nil
		}
	}
	return nil, err
}

type pingAnswer struct {
	OK           bool           `json:"ok"`
	PID          int            `json:"host,omitzero"`
	App          string         `json:"app"`
	Version      string         `json:"version,omitzero"`
	Milliseconds float64        `json:"ms"`
	Rest         jsontext.Value `json:",embed"` //nolint:staticcheck // The linter does not know the embed option.
}

func pingHost(ctx context.Context, host *bridge.Host) (*pingAnswer, error) {
	began := time.Now()
	rest, err := host.Ping(ctx)
	if err != nil {
		return nil, err
	}
	return &pingAnswer{true, host.PID, host.Host, host.Version, millisecondsSince(began), rest}, nil
}

func millisecondsSince(began time.Time) float64 {
	return float64(time.Since(began).Microseconds()) / 1000
}

// A report is the scene's part of vantage_status.
type report struct {
	Ready   bool          `json:"ready"`
	Hosts   []hostState   `json:"hosts"`
	Renders []RenderState `json:"renders,omitzero"`
	Next    string        `json:"next,omitzero"`
}

func (d *bridgeDriver) report(ctx context.Context, caller *catalog.Caller) any {
	open, _ := d.hosts.open(ctx)
	answer := report{Hosts: checkHosts(ctx, open), Renders: d.openRenders(caller), Next: "Call vantage_start."}
	yours := d.hosts.current(caller.Agent).host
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

func (d *bridgeDriver) diagnose(ctx context.Context) any {
	type links struct {
		File         string              `json:"file"`
		Announcement bridge.Announcement `json:"announcement"`
		Process      bool                `json:"process"`
		Ping         any                 `json:"ping"`
		Status       any                 `json:"status,omitzero"`
	}
	all := []links{}
	for _, announcement := range bridge.Announcements(d.hosts.folder) {
		found := links{File: announcement.Path, Announcement: announcement, Process: bridge.ProcessExists(announcement.PID)}
		host, err := bridge.Attach(ctx, announcement, d.options.Timeouts, nil)
		if found.Ping = orError(nil, err); err == nil {
			found.Ping = orError(pingHost(ctx, host))
			found.Status = orError(host.CallUnqueued(ctx, bridge.Request{Method: "status", Wait: statusWait}))
			host.Detach()
		}
		all = append(all, found)
	}
	return map[string]any{"host": config.Blender, "protocol": bridge.Protocol, "program": orError(FindBlender(d.options.Settings.Program)), "hosts": all}
}

// orError returns the value, or the error as an agent would see it.
func orError(value any, err error) any {
	if err != nil {
		return failure.From(err).Envelope()
	}
	return value
}
