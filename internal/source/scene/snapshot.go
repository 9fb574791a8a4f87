package scene

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
)

const (
	maxSnapshotPictures = 36
	maxSnapshotSide     = 4096

	viewSchema = `[{"type":"string","enum":["front","back","left","right","top","bottom","corner"]},` +
		`{"type":"array","items":{"type":"number"},"minItems":3,"maxItems":3}]`
)

type snapshotArguments struct {
	Mode    string   `json:"mode,omitzero" enum:"render,viewport" jsonschema:"render (default) shows the lighting; viewport what the artist sees"`
	Camera  string   `json:"camera,omitzero" jsonschema:"A camera's name; default the active one"`
	Cameras []string `json:"cameras,omitzero" jsonschema:"Several, on one sheet"`
	framesArgument
	Focus   string `json:"focus,omitzero" jsonschema:"An object or collection to fill the picture"`
	View    any    `json:"view,omitzero" jsonschema:"Look from this side, or from a point [x, y, z], instead of a camera"`
	Compare string `json:"compare,omitzero" jsonschema:"A checkpoint to show beside the scene, as before and after"`
	Render  string `json:"render,omitzero" jsonschema:"Look at a finished render instead: its file or folder"`
	Size    int    `json:"size,omitzero" jsonschema:"Pixels along each picture's longer side; default 512"`
	Samples int    `json:"samples,omitzero" jsonschema:"More gives less noise; default up to 16"`
	pathArgument
	hostArgument
}

// isPlain reports whether the arguments are all among those that any host's own method snapshot takes.
func (a snapshotArguments) isPlain() bool {
	return len(a.Cameras) == 0 && a.Frames == nil && a.Focus == "" && a.View == nil && a.Compare == ""
}

func (d *bridgeDriver) snapshotTool() *catalog.Tool {
	tool := catalog.NewTool("vantage_snapshot", catalog.Reads,
		"Take a picture (preview, screenshot) of the 3D scene: a small, quick render that looks like the final one, and lists how it differs. "+
			"Look from anywhere, at one object, or at several frames or cameras on one sheet. Changes nothing.", d.snapshot)
	acceptAnyOf(tool, "frames", framesSchema)
	acceptAnyOf(tool, "view", viewSchema)
	return withSnapshotHandling(tool, checkSnapshot, absolute("render"), d.asksUnlessRendered)
}

// exclusiveArguments lists, for an argument of the snapshot, the others that it would silently override.
var exclusiveArguments = [][]string{
	{"camera", "cameras"},
	{"view", "camera", "cameras"},
	{"render", "mode", "camera", "cameras", "frames", "focus", "view", "compare", "samples"},
}

func checkSnapshot(call *catalog.Call) error {
	isGiven := func(name string) bool {
		value := gjson.GetBytes(call.Arguments, name)
		return value.String() != "" && value.Raw != "[]" && (name != "mode" || value.Str != "render")
	}
	for _, names := range exclusiveArguments {
		if other := slices.IndexFunc(names[1:], isGiven); other >= 0 && isGiven(names[0]) {
			return failure.New(failure.InvalidArguments, "%s and %s do not go together", names[0], names[1+other]).WithNext("Leave one out.")
		}
	}
	count, err := countPictures(call, "cameras")
	if isGiven("compare") {
		count *= 2
	}
	if count > maxSnapshotPictures {
		return failure.New(failure.TooLarge, "that makes %d pictures, and a sheet has at most %d", count, maxSnapshotPictures).
			WithNext(`Take every tenth frame, as in "1-250x10", or use vantage_render.`)
	}
	return err
}

func (d *bridgeDriver) snapshot(ctx context.Context, call *catalog.Call, in snapshotArguments) (any, error) {
	if in.Render != "" {
		return d.lookAtRender(ctx, call, in)
	}
	byHost := func() (*catalog.Result, error) {
		return d.call(ctx, call, in.Host, bridge.Request{Method: "snapshot", MayBlockFor: longWork})
	}
	// A host answers unknown_tool for what it cannot do: Blender draws only an open 3D view itself,
	// and another application saves no copy for Blender to render.
	if in.Mode == "viewport" && in.isPlain() {
		if result, err := byHost(); !failure.Is(err, failure.UnknownTool) {
			return result, err
		}
	}
	result, err := d.lookAtCopy(ctx, call, in)
	if failure.Is(err, failure.UnknownTool) && in.isPlain() {
		return byHost()
	}
	return result, err
}
