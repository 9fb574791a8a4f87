package scene

import (
	"context"
	"slices"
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

// revisedArguments lists, by method, the arguments that a Blender add-on without a revision would ignore.
var revisedArguments = map[string][]string{"save_scene_as": {"names", "selected", "options"}, "object_probe": {"kind"}}

// refuseIfOutdated keeps such an add-on from exporting the whole scene, or probing an object, when something else was asked for.
func refuseIfOutdated(host *bridge.Host, method string, call *catalog.Call) error {
	if host.Host != "blender" || host.Revision > 0 {
		return nil
	}
	for _, name := range revisedArguments[method] {
		if !slices.Contains([]string{"", "false", "[]", "{}", "object"}, gjson.GetBytes(call.Arguments, name).String()) {
			return failure.New(failure.UnknownTool, "this Blender's add-on is out of date, and does not know the argument %s; the call did not run", name).
				WithNext("The owner runs `vantage-mcp install blender` and restarts Blender.")
		}
	}
	return nil
}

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
	if err := refuseIfOutdated(host, request.Method, call); err != nil {
		return nil, err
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
