package scene

import (
	"context"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
)

// quitWait is how long vantage_quit waits to see the process end.
const quitWait = 15 * time.Second

type quitArguments struct {
	Discard bool `json:"discard,omitzero" jsonschema:"Lose unsaved changes; headless only"`
	hostArgument
}

func (d *bridgeDriver) quitTool() *catalog.Tool {
	return catalog.NewTool("vantage_quit", catalog.Destructive,
		"Quit (close) Blender. With unsaved changes, a window asks the artist, and a headless host refuses.", d.quit)
}

func (d *bridgeDriver) quit(ctx context.Context, call *catalog.Call, in quitArguments) (any, error) {
	host, _, err := d.hosts.pick(ctx, call.Caller.Agent, in.Host)
	if err != nil {
		return nil, err
	}
	result, err := d.call(ctx, call, in.Host, bridge.Request{Method: "quit"})
	if err != nil || !gjson.GetBytes(result.Object, "quit").Bool() {
		return result, err
	}
	ctx, cancel := context.WithTimeout(ctx, quitWait)
	defer cancel()
	select {
	case <-host.Closed():
	case <-ctx.Done():
		return map[string]any{"quit": false, "next": "The host agreed to quit, but is still open. See vantage_status."}, nil
	}
	// The bridge closes a moment before its process does.
	ctx, cancel = context.WithTimeout(ctx, time.Second)
	defer cancel()
	poll(ctx, func() bool { return !bridge.ProcessExists(host.PID) })
	return result, nil
}
