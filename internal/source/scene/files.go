package scene

import (
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

type openArguments struct {
	Path    string `json:"path"`
	Discard bool   `json:"discard,omitzero" jsonschema:"Lose the open scene's unsaved changes"`
	hostArgument
}

func (d *bridgeDriver) openSceneTool() *catalog.Tool {
	return prepared(catalog.NewTool("vantage_open_scene", catalog.Writes,
		"Open (load) a 3D scene in Blender: a .blend file, or import .glb .gltf .fbx .obj .stl .ply .usd .abc .dae into an empty scene. "+
			"Refuses to lose unsaved changes. Scripts inside the file do not run.", forward[openArguments](d, "open_scene", longWork)),
		absolute("path"), destructiveIf("discard"))
}

type saveArguments struct {
	Path      string `json:"path" jsonschema:"Its suffix picks the format"`
	Overwrite bool   `json:"overwrite,omitzero" jsonschema:"Replace an existing file, also the scene's own"`
	hostArgument
}

func (d *bridgeDriver) saveSceneAsTool() *catalog.Tool {
	return prepared(catalog.NewTool("vantage_save_scene_as", catalog.Writes,
		"Save the 3D scene as a .blend file, or export it as .glb .gltf .fbx .obj .stl .ply .usd .abc .dae.", forward[saveArguments](d, "save_scene_as", longWork)),
		absolute("path"), destructiveIf("overwrite"), refuseExistingFile)
}

// refuseExistingFile fails early, so that the owner is not asked about a save that would be refused.
// The host checks again for each file that it writes.
func refuseExistingFile(call *catalog.Call) error {
	path := gjson.GetBytes(call.Arguments, "path").Str
	if _, err := regularFile(path); err == nil && !gjson.GetBytes(call.Arguments, "overwrite").Bool() {
		return failure.New(failure.Conflict, "%s exists already", path).WithNext("Choose another path, or pass overwrite=true.")
	}
	return nil
}
