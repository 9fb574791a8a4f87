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

type importArguments struct {
	Path  string   `json:"path"`
	Names []string `json:"names,omitzero" jsonschema:"Only these objects, or a .blend's collections, materials, worlds or node groups"`
	Link  bool     `json:"link,omitzero" jsonschema:"Link to the .blend file instead of copying from it"`
	hostArgument
}

func (d *bridgeDriver) importTool() *catalog.Tool {
	return prepared(catalog.NewTool("vantage_import", catalog.Writes,
		"Add a file to the open 3D scene as one undo step: append or link from a .blend, import a model (.glb .fbx .obj .usd .abc and others), "+
			"or light the world with an .hdr or .exr image (HDRI). Scripts inside the file do not run.", forward[importArguments](d, "import", longWork)),
		absolute("path"), existingFile)
}

// existingFile fails early, so that the owner is not asked about a file that is not there.
func existingFile(call *catalog.Call) error {
	_, err := regularFile(gjson.GetBytes(call.Arguments, "path").Str)
	return err
}

type saveArguments struct {
	Path      string         `json:"path" jsonschema:"Its suffix picks the format"`
	Names     []string       `json:"names,omitzero" jsonschema:"Export only these objects or collections; default the scene's visible objects"`
	Selected  bool           `json:"selected,omitzero" jsonschema:"Export only the selected objects"`
	Options   map[string]any `json:"options,omitzero" jsonschema:"Arguments of Blender's export operator, such as export_yup"`
	Overwrite bool           `json:"overwrite,omitzero" jsonschema:"Replace an existing file, also the scene's own"`
	hostArgument
}

func (d *bridgeDriver) saveSceneAsTool() *catalog.Tool {
	return prepared(catalog.NewTool("vantage_save_scene_as", catalog.Writes,
		"Save the 3D scene as a .blend file, or export it as .glb .gltf .fbx .obj .stl .ply .usd .abc .dae. An export says what the format lost.",
		forward[saveArguments](d, "save_scene_as", longWork)),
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
