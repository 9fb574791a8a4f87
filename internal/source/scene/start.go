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

type startArguments struct {
	Scene    string `json:"scene,omitzero" jsonschema:"A file to open"`
	Headless *bool  `json:"headless,omitzero" jsonschema:"Without a window. Default: only where there is no display"`
	New      bool   `json:"new,omitzero" jsonschema:"Start another host even if a fitting one is open"`
}

func (d *bridgeDriver) startTool() *catalog.Tool {
	return prepared(catalog.NewTool("vantage_start", catalog.Writes,
		"Start (launch) Blender, optionally with a scene file, and answer once it is ready. Uses a fitting Blender that is open already.", d.start),
		absolute("scene"))
}

type startAnswer struct {
	Started bool `json:"started"` // false if a host that was open is used
	hostState
}

func (d *bridgeDriver) start(ctx context.Context, call *catalog.Call, in startArguments) (any, error) {
	if err := optionalFile(in.Scene); err != nil {
		return nil, err
	}
	// Starts run one at a time, so that two agents that both find no host end up sharing one.
	unlock, err := d.starting.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()

	if !in.New {
		if state, err := d.reuse(ctx, call.Caller.Agent, in); state != nil || err != nil {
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
	host, err := d.launch(ctx, headless)
	if err != nil {
		return nil, err
	}
	d.hosts.bind(call.Caller.Agent, binding{host: host})
	if in.Scene != "" {
		if err := openFirst(ctx, host, in.Scene); err != nil {
			return nil, err
		}
	}
	state := checkHost(ctx, host, startWait)
	return startAnswer{true, state}, state.err()
}

// openFirst opens a file in a new host. It discards nothing: the artist or another agent may have begun to work there.
func openFirst(ctx context.Context, host *bridge.Host, path string) error {
	params, _ := rawjson.Marshal(openArguments{Path: path})
	if _, err := host.Call(ctx, bridge.Request{Method: "open_scene", Params: params, MayBlockFor: longWork}); err != nil {
		return failure.From(err).WithNext("%s is open without that file; vantage_open_scene can open one.", host)
	}
	return nil
}

// reuse returns the open host that fits the arguments, if there is one.
func (d *bridgeDriver) reuse(ctx context.Context, agent string, in startArguments) (*startAnswer, error) {
	open, _ := d.hosts.open(ctx)
	states := checkHosts(ctx, open)
	previous := d.hosts.current(agent).host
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
			previous = nil // The arguments say which host is wanted, so the earlier one does not count.
		}
		var err error
		if host, err = choose(fitting, previous, 0); failure.Is(err, failure.Conflict) {
			return nil, failure.From(err).WithNext("Pass host=PID with any scene tool to use one of them, or new=true here for another.")
		} else if err != nil {
			return nil, nil // The agent's host has ended and the others are not its own, so it needs a new one.
		}
	}
	d.hosts.bind(agent, binding{host: host})
	return &startAnswer{false, states[slices.Index(open, host)]}, nil
}

// launch starts Blender with the add-on from this binary, whether or not one is installed.
func (d *bridgeDriver) launch(ctx context.Context, headless bool) (*bridge.Host, error) {
	program, err := FindBlender(d.options.Settings.Program)
	if err != nil {
		return nil, err
	}
	addOn, err := blender.Extract(d.options.Home.Path("cache", "blender"))
	if err != nil {
		return nil, bridge.Unavailable(bridge.ProcessLink, "cannot unpack the add-on: %v", err)
	}
	d.hosts.removeDeadAnnouncements()
	arguments := []string{"--python-exit-code", "1", "--python", filepath.Join(addOn, "launch.py")}
	if headless {
		arguments = append([]string{"--background"}, arguments...)
	}
	// The program may be a wrapper, so its process id need not be the host's.
	token := rand.Text()
	process, err := spawn(func() *exec.Cmd {
		command := BlenderCommand(context.Background(), program, arguments...)
		command.Env = append(command.Env, home.Variable+"="+string(d.options.Home), "VANTAGE_BRIDGE_LAUNCHED="+token)
		return command
	}, d.options)
	if err != nil {
		return nil, err
	}

	var host *bridge.Host
	err = process.await(ctx, bridge.SignalLink, func() bool {
		open, _ := d.hosts.open(ctx)
		if i := slices.IndexFunc(open, func(host *bridge.Host) bool { return host.Launch == token }); i >= 0 {
			host = open[i]
		}
		return host != nil
	})
	if err != nil {
		// A headless host has had no call yet and holds no work. In a window, the artist may have begun to work.
		if headless {
			_ = process.Kill()
		}
		return nil, err
	}
	// Blender is still setting up, and may be silent for longer than an ordinary call would wait.
	err = process.await(ctx, bridge.ScriptLink, func() bool { return checkHost(ctx, host, startWait).err() == nil })
	return host, err
}

func hasDisplay() bool {
	return runtime.GOOS == "windows" || runtime.GOOS == "darwin" || os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
}
