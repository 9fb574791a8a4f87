package scene

import (
	"context"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/render"
)

// longWork is how long loading, saving or rendering may keep a host from answering pings.
const longWork = 2 * time.Minute

// bridgeDriver drives hosts that speak the bridge protocol.
type bridgeDriver struct {
	options Options
	hosts   *hosts
	jobs    *render.Jobs

	starting       semaphore // held during a vantage_start
	startingRender semaphore // held while a vantage_render finds or starts its job
	snapshots      semaphore // one place for each Blender that takes a snapshot
}

func newBridgeDriver(options Options, counter *hostCounter, jobs *render.Jobs) *bridgeDriver {
	return &bridgeDriver{
		options: options, jobs: jobs,
		starting: make(semaphore, 1), startingRender: make(semaphore, 1), snapshots: make(semaphore, maxSnapshots),
		hosts: &hosts{
			folder: options.Home.Path("hosts"), timeouts: options.Timeouts, counter: counter,
			attached: map[string]*bridge.Host{}, bindings: map[string]binding{},
		},
	}
}

func (d *bridgeDriver) close() { d.hosts.close() }

// call sends a request to the caller's host. A request without Params gets the call's arguments.
func (d *bridgeDriver) call(ctx context.Context, call *catalog.Call, pid int, request bridge.Request) (*catalog.Result, error) {
	host, replaced, err := d.hosts.pick(ctx, call.Caller.Agent, pid)
	if err != nil {
		return nil, err
	}
	if replaced && (gjson.GetBytes(call.Arguments, "discard").Bool() || gjson.GetBytes(call.Arguments, "overwrite").Bool()) {
		return nil, failure.New(failure.Conflict, "the host that you worked in has ended, and %s holds another scene; the call did not run", host).
			WithNext("See vantage_status. If you do mean that one, repeat the call with host=%d.", host.PID)
	}
	request.Agent, request.AgentName = call.Caller.Agent, call.Caller.Client
	if request.Params == nil {
		request.Params = call.Arguments
	}
	if request.Store = d.options.Spool.Create; call.Caller.Script != nil {
		request.Store = d.options.Spool.CreateScratch
	} else if d.options.ResultBytes != nil && request.Inline == 0 {
		request.Inline = d.options.ResultBytes()
	}
	result, err := host.Call(ctx, request)
	if err == nil && replaced {
		d.hosts.bind(call.Caller.Agent, binding{host: host})
		result.Object, err = sjson.SetBytes(result.Object, "new_host", host.PID)
	}
	return result, err
}
