package scene

import (
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

func (d *bridgeDriver) undoTool() *catalog.Tool {
	return catalog.NewTool("vantage_undo", catalog.Writes,
		"Undo your latest change to the 3D scene. Refuses if the artist or another agent has edited since.",
		forward[hostArgument](d, "undo", longWork))
}

type checkpointArguments struct {
	Action  string `json:"action" enum:"save,list,restore"`
	Name    string `json:"name,omitzero"`
	Discard bool   `json:"discard,omitzero" jsonschema:"Restore even though the artist or another agent has edited since"`
	hostArgument
}

func (d *bridgeDriver) checkpointTool() *catalog.Tool {
	return prepared(catalog.NewTool("vantage_checkpoint", catalog.Writes,
		"Save, list or restore checkpoints: copies of the whole 3D scene. One is saved before your first change, and before each restore.",
		forward[checkpointArguments](d, "checkpoint", longWork)), destructiveIf("discard"), readsIfListing)
}

func readsIfListing(call *catalog.Call) error {
	if gjson.GetBytes(call.Arguments, "action").Str == "list" {
		call.Category = catalog.Reads
	}
	return nil
}
