package scene

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/hosts/blender"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// startWait is how long a host may take to get ready.
const startWait = 2 * time.Minute

type started struct {
	Started bool `json:"started"` // false if a host that was open is used
	hostState
}

func (b *bridged) start(ctx context.Context, call *catalog.Call, in startArguments) (any, error) {
	if in.Scene != "" {
		if _, err := regularFile(in.Scene); err != nil {
			return nil, err
		}
	}
	// One at a time, so that two agents who both find no host end up with the same.
	select {
	case b.starting <- struct{}{}:
		defer func() { <-b.starting }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	if !in.New {
		if state, err := b.reuse(ctx, call.Caller.Agent, in); state != nil || err != nil {
			return state, err
		}
	}
	headless := !hasDisplay()
	if in.Headless != nil {
		if headless && !*in.Headless {
			return nil, bridge.Unavailable(bridge.ProcessLink, "there is no display for a window: the hub has neither DISPLAY nor WAYLAND_DISPLAY").
				WithNext("Pass headless=true, or have the artist open Blender with the add-on installed.")
		}
		headless = *in.Headless
	}
	host, err := b.launch(ctx, headless)
	if err != nil {
		return nil, err
	}
	b.hosts.bind(call.Caller.Agent, choice{host: host})
	if in.Scene != "" {
		if err := openFirst(ctx, host, in.Scene); err != nil {
			return nil, err
		}
	}
	state := examine(ctx, host, startWait)
	return started{true, state}, state.err()
}

// openFirst opens a file in a new host. It discards nothing: the artist or another agent may have begun to work there.
func openFirst(ctx context.Context, host *bridge.Host, path string) error {
	params, _ := rawjson.Marshal(openArguments{Path: path})
	if _, err := host.Call(ctx, bridge.Request{Method: "open_scene", Params: params, Budget: workBudget}); err != nil {
		return failure.From(err).WithNext("%s is open without that file; vantage_open_scene can open one.", host)
	}
	return nil
}

// reuse returns the open host that fits the arguments, if there is one.
func (b *bridged) reuse(ctx context.Context, agent string, in startArguments) (*started, error) {
	open, _ := b.hosts.open(ctx)
	states := examineAll(ctx, open)
	previous := b.hosts.current(agent).host
	var fitting []*bridge.Host
	for i, host := range open {
		if states[i].Error == nil && (in.Headless == nil || *in.Headless == host.Headless) &&
			(in.Scene == "" || in.Scene == gjson.GetBytes(states[i].Scene, "file").Str) {
			fitting = append(fitting, host)
		}
	}
	if len(fitting) == 0 {
		return nil, nil
	}
	host := previous
	if !slices.Contains(fitting, previous) {
		if in.Scene != "" || previous != nil && !previous.IsClosed() {
			previous = nil // the arguments say which host is wanted
		}
		var err error
		if host, err = choose(fitting, previous, 0); failure.Is(err, failure.Conflict) {
			return nil, failure.From(err).WithNext("Pass host=PID with any scene tool to use one of them, or new=true here for another.")
		} else if err != nil {
			return nil, nil // the agent's host has ended, and the others are not its own
		}
	}
	b.hosts.bind(agent, choice{host: host})
	return &started{false, states[slices.Index(open, host)]}, nil
}

// launch starts Blender with the add-on from this binary, whether or not one is installed.
func (b *bridged) launch(ctx context.Context, headless bool) (*bridge.Host, error) {
	program, err := FindBlender(b.options.Settings.Program)
	if err != nil {
		return nil, err
	}
	addOn, err := blender.Extract(b.options.Home.Path("cache", "blender"))
	if err != nil {
		return nil, bridge.Unavailable(bridge.ProcessLink, "cannot unpack the add-on: %v", err)
	}
	b.hosts.sweep()
	arguments := []string{"--python-exit-code", "1", "--python", filepath.Join(addOn, "launch.py")}
	if headless {
		arguments = append([]string{"--background"}, arguments...)
	}
	// The program may be a wrapper, so its process id need not be the host's.
	token := rand.Text()
	process, err := spawn(func() *exec.Cmd {
		command := BlenderCommand(context.Background(), program, arguments...)
		command.Env = append(command.Env, home.Variable+"="+string(b.options.Home), "VANTAGE_BRIDGE_LAUNCHED="+token)
		return command
	}, b.options)
	if err != nil {
		return nil, err
	}

	var host *bridge.Host
	err = process.await(ctx, bridge.SignalLink, func() bool {
		open, _ := b.hosts.open(ctx)
		if i := slices.IndexFunc(open, func(host *bridge.Host) bool { return host.Launch == token }); i >= 0 {
			host = open[i]
		}
		return host != nil
	})
	if err != nil {
		if headless { // no call has reached it, but in a window the artist may have begun to work
			_ = process.Kill()
		}
		return nil, err
	}
	// Blender is still setting up, and may be silent for longer than a call would bear.
	err = process.await(ctx, bridge.ScriptLink, func() bool { return examine(ctx, host, startWait).err() == nil })
	return host, err
}

func hasDisplay() bool {
	return runtime.GOOS == "windows" || runtime.GOOS == "darwin" || os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
}
