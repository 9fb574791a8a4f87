package scene

import (
	"context"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
)

const (
	searchHint = "3D scene (Blender): vantage_start(scene?, headless?), vantage_scene_inventory(match?), " +
		"vantage_eval(code), vantage_snapshot(), vantage_render(path); also import, audit, save, undo."

	instructions = "Scene tools drive a live Blender; vantage_start opens one. Look first: vantage_scene_inventory, vantage_object_probe, vantage_audit. " +
		"vantage_eval runs Python with bpy and mcpSceneObj (the Scene) and gives the last expression; names do not persist. " +
		"Objects: mcpSceneObj.objects[exact name]; a light's or camera's settings are in .data. " +
		"Radians, metres; vectors come back as lists. Prove a write by reading it back, or with vantage_snapshot. Final frames: vantage_render, never in an eval. " +
		"A writing eval is one undo step, rolled back if it fails. Reduce big data in the code. " +
		"Exact members: vantage://reference/index. " +
		"Failures: script_error (near names), conflict (unsaved work), BridgePipeBusy (retry), BridgeUnavailable (vantage_start)."
)

// hostArgument is the argument with which each tool can name its host.
type hostArgument struct {
	Host int `json:"host,omitzero" jsonschema:"Only with several hosts open: the one to use from now on, as vantage_status lists them"`
}

func (h hostArgument) pid() int { return h.Host }

// describe lists the tools. Each is defined beside its arguments, in the file of its group.
func (d *bridgeDriver) describe(listing *catalog.Listing) {
	listing.SearchHint, listing.HubInstructions = searchHint, instructions
	listing.Offer = d.workInSceneOffer()
	listing.Tools = catalog.WithReturns([]*catalog.Tool{
		d.pingTool(), d.startTool(), d.openSceneTool(), d.importTool(), d.saveSceneAsTool(),
		d.sceneInventoryTool(), d.objectProbeTool(), d.auditTool(),
		d.openScriptTool(), d.evalTool(), d.evalJSONTool(),
		d.snapshotTool(), d.renderTool(),
		d.undoTool(), d.checkpointTool(), d.referenceTool(), d.quitTool(),
	}, bridgeReturns())
}

type handler[In any] = func(context.Context, *catalog.Call, In) (any, error)

// namesHost is met by all arguments that embed hostArgument.
type namesHost interface{ pid() int }

// forward returns a handler that passes a tool's arguments to the host's method as they are.
func forward[In namesHost](d *bridgeDriver, method string, mayBlockFor time.Duration) handler[In] {
	return func(ctx context.Context, call *catalog.Call, in In) (any, error) {
		return d.call(ctx, call, in.pid(), bridge.Request{Method: method, MayBlockFor: mayBlockFor})
	}
}
