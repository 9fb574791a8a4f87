package scene

import (
	"cmp"
	"context"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
)

const (
	defaultTimeout = 30 * time.Second
	maxTimeout     = 3600
	// quitWait is how long vantage_quit waits to see the process end.
	quitWait = 15 * time.Second

	pitch = "3D scene (Blender): vantage_start(scene?, headless?), vantage_scene_inventory(match?), " +
		"vantage_eval(code), vantage_snapshot(); also open, save, undo, probe."

	briefing = "Scene tools drive a live Blender; vantage_start opens one. Look first: vantage_scene_inventory, vantage_object_probe. " +
		"vantage_eval runs Python with bpy and mcpSceneObj (the Scene) and gives the last expression; names do not persist. " +
		"Find objects by exact name in mcpSceneObj.objects; a light's or camera's settings are in .data. " +
		"Radians, metres; vectors come back as lists. Prove a write by reading it back, or with vantage_snapshot. " +
		"A writing eval is one undo step, rolled back if it fails. Reduce big data inside the code. " +
		"Exact members: vantage_reference or vantage://reference/index. " +
		"Failures: script_error (near names), conflict (unsaved work), BridgePipeBusy (retry), BridgeUnavailable (vantage_start)."
)

// onHost is the argument with which each tool can name its host.
type onHost struct {
	Host int `json:"host,omitzero" jsonschema:"Only with several hosts open: the one to use from now on, as vantage_status lists them"`
}

func (h onHost) pid() int { return h.Host }

type startArguments struct {
	Scene    string `json:"scene,omitzero" jsonschema:"A file to open"`
	Headless *bool  `json:"headless,omitzero" jsonschema:"Without a window. Default: only where there is no display"`
	New      bool   `json:"new,omitzero" jsonschema:"Start another host even if a fitting one is open"`
}

type openArguments struct {
	Path    string `json:"path"`
	Discard bool   `json:"discard,omitzero" jsonschema:"Lose the open scene's unsaved changes"`
	onHost
}

type saveArguments struct {
	Path      string `json:"path" jsonschema:"Its suffix picks the format"`
	Overwrite bool   `json:"overwrite,omitzero" jsonschema:"Replace an existing file, also the scene's own"`
	onHost
}

type scriptArguments struct {
	Path string `json:"path" jsonschema:"A Python file"`
	onHost
}

type inventoryArguments struct {
	Kind     string   `json:"kind,omitzero" enum:"cameras,lights,nodes" jsonschema:"Sample only this kind; nodes are all other objects"`
	Match    string   `json:"match,omitzero" jsonschema:"Part of the name, or a glob; any letter case"`
	Selected bool     `json:"selected,omitzero" jsonschema:"Only the selected objects"`
	Fields   []string `json:"fields,omitzero" jsonschema:"Members to sample, such as location or data.energy"`
	Limit    int      `json:"limit,omitzero" jsonschema:"Samples per kind; default 10"`
	onHost
}

type probeArguments struct {
	Name string `json:"name" jsonschema:"The object's exact name"`
	All  bool   `json:"all,omitzero" jsonschema:"Also methods, and members at their defaults"`
	onHost
}

type evalArguments struct {
	Code    string  `json:"code"`
	Timeout float64 `json:"timeout,omitzero" jsonschema:"Seconds until the code is stopped; default 30"`
	onHost
}

type snapshotArguments struct {
	Mode    string `json:"mode,omitzero" enum:"render,viewport" jsonschema:"render (default) shows the lighting; viewport what the artist sees"`
	Camera  string `json:"camera,omitzero" jsonschema:"A camera's name; default the active one"`
	Size    int    `json:"size,omitzero" jsonschema:"Pixels along the longer side; default 512"`
	Samples int    `json:"samples,omitzero" jsonschema:"More gives less noise; default 16"`
	pictureFile
	onHost
}

type checkpointArguments struct {
	Action string `json:"action" enum:"save,list,restore"`
	Name   string `json:"name,omitzero"`
	onHost
}

type referenceArguments struct {
	URI   string `json:"uri,omitzero" jsonschema:"Such as vantage://reference/types/Camera/lens; default the index"`
	Query string `json:"query,omitzero" jsonschema:"Words to search for instead"`
	onHost
}

type quitArguments struct {
	Discard bool `json:"discard,omitzero" jsonschema:"Lose unsaved changes; headless only"`
	onHost
}

func (b *bridged) describe(listing *catalog.Listing) {
	listing.SearchHint, listing.HubInstructions = pitch, briefing
	listing.Tools = []*catalog.Tool{
		catalog.NewTool("vantage_ping", catalog.Reads,
			"Check that the 3D host's bridge answers. Works during a long call, and says what is running.", b.pingTool),
		prepared(catalog.NewTool("vantage_start", catalog.Writes,
			"Start (launch) Blender, optionally with a scene file, and answer once it is ready. Uses a fitting Blender that is open already.", b.start),
			absolute("scene")),
		prepared(catalog.NewTool("vantage_open_scene", catalog.Writes,
			"Open (load) a 3D scene in Blender: a .blend file, or import .glb .gltf .fbx .obj .stl .ply .usd .abc .dae into an empty scene. "+
				"Refuses to lose unsaved changes. Scripts inside the file do not run.", relay[openArguments](b, "open_scene", workBudget)),
			absolute("path"), destructiveIf("discard")),
		prepared(catalog.NewTool("vantage_save_scene_as", catalog.Writes,
			"Save the 3D scene as a .blend file, or export it as .glb .gltf .fbx .obj .stl .ply .usd .abc .dae.", relay[saveArguments](b, "save_scene_as", workBudget)),
			absolute("path"), destructiveIf("overwrite"), vacantPath),
		prepared(catalog.NewTool("vantage_scene_inventory", catalog.Reads,
			"List what is in the 3D scene: counts and samples of its cameras, lights and nodes (meshes and all other objects).",
			relay[inventoryArguments](b, "scene_inventory", 0)), inRange("limit", 0, 10_000_000)),
		catalog.NewTool("vantage_object_probe", catalog.Reads,
			"Inspect one object, camera or light of the 3D scene: its live members and their values, with reference URIs.",
			relay[probeArguments](b, "object_probe", 0)),
		prepared(catalog.NewTool("vantage_open_script", catalog.Destructive,
			"Load a Python file into Blender. If it defines a class MyLogic, MyLogic(sceneObj) is built and stays running beside later evals, "+
				"which see it as mcpLogic. Its update() is called 30 times a second, and stop() when it is replaced.", b.openScript),
			absolute("path"), attachScript),
		prepared(catalog.NewTool("vantage_eval", catalog.Destructive,
			"Run Python in Blender to read or change the 3D scene: create, move, delete, light, set materials, animate. "+
				"It has bpy, mcpSceneObj (the Scene), math and Vector. Answers result (the last expression), stdout, stderr and scene_changed. "+
				"A change is one undo step; code that fails or times out is rolled back.", b.eval("eval")),
			inRange("timeout", 0, maxTimeout)),
		prepared(catalog.NewTool("vantage_eval_json", catalog.Destructive,
			"Like vantage_eval, but result is exactly the JSON value that the code marks with mcp_result(value).", b.eval("eval_json")),
			inRange("timeout", 0, maxTimeout)),
		snapshotTool(catalog.NewTool("vantage_snapshot", catalog.Reads,
			"Take a picture (render, screenshot) of the 3D scene: by default a quick preview that shows the lighting. Changes no setting.",
			relay[snapshotArguments](b, "snapshot", workBudget))),
		catalog.NewTool("vantage_undo", catalog.Writes,
			"Undo your latest change to the 3D scene. Refuses if the artist or another agent has edited since.",
			relay[onHost](b, "undo", workBudget)),
		prepared(catalog.NewTool("vantage_checkpoint", catalog.Writes,
			"Save, list or restore checkpoints: copies of the whole 3D scene. One is saved before your first change, and before each restore.",
			relay[checkpointArguments](b, "checkpoint", workBudget)), listingReads),
		catalog.NewTool("vantage_reference", catalog.Reads,
			"Look up Blender's Python API (bpy documentation) for the running version: types, members, operators and value shapes.",
			relay[referenceArguments](b, "reference", 0)),
		catalog.NewTool("vantage_quit", catalog.Destructive,
			"Quit (close) Blender. With unsaved changes, a window asks the artist, and a headless host refuses.", b.quit),
	}
}

type handler[In any] = func(context.Context, *catalog.Call, In) (any, error)

type hosted interface{ pid() int }

// relay passes a tool's arguments to the host's method as they are.
func relay[In hosted](b *bridged, method string, budget time.Duration) handler[In] {
	return func(ctx context.Context, call *catalog.Call, in In) (any, error) {
		return b.call(ctx, call, in.pid(), bridge.Request{Method: method, Budget: budget})
	}
}

func (b *bridged) eval(method string) handler[evalArguments] {
	return func(ctx context.Context, call *catalog.Call, in evalArguments) (any, error) {
		budget := cmp.Or(time.Duration(in.Timeout*float64(time.Second)), defaultTimeout)
		return b.call(ctx, call, in.Host, bridge.Request{Method: method, Budget: budget, Stoppable: true})
	}
}

func (b *bridged) openScript(ctx context.Context, call *catalog.Call, in scriptArguments) (any, error) {
	params, err := sjson.SetBytes(call.Arguments, "code", call.Attachment)
	if err != nil {
		return nil, err
	}
	return b.call(ctx, call, in.Host, bridge.Request{Method: "open_script", Params: params, Budget: defaultTimeout, Stoppable: true})
}

func (b *bridged) pingTool(ctx context.Context, call *catalog.Call, in onHost) (any, error) {
	host, _, err := b.hosts.pick(ctx, call.Caller.Agent, in.Host)
	if err != nil {
		return nil, err
	}
	return pingHost(ctx, host)
}

func (b *bridged) quit(ctx context.Context, call *catalog.Call, in quitArguments) (any, error) {
	host, _, err := b.hosts.pick(ctx, call.Caller.Agent, in.Host)
	if err != nil {
		return nil, err
	}
	result, err := b.call(ctx, call, in.Host, bridge.Request{Method: "quit"})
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

// poll reports whether the condition came true before the context ended.
func poll(ctx context.Context, condition func() bool) bool {
	for !condition() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(20 * time.Millisecond):
		}
	}
	return true
}
