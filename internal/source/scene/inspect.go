package scene

import "github.com/vantage-mcp/vantage-mcp/internal/catalog"

type inventoryArguments struct {
	Kind     string   `json:"kind,omitzero" enum:"cameras,lights,nodes" jsonschema:"Sample only this kind; nodes are all other objects"`
	Match    string   `json:"match,omitzero" jsonschema:"Part of the name, or a glob; any letter case"`
	Selected bool     `json:"selected,omitzero" jsonschema:"Only the selected objects"`
	Fields   []string `json:"fields,omitzero" jsonschema:"Members to sample, such as location or data.energy"`
	Limit    int      `json:"limit,omitzero" jsonschema:"Samples per kind; default 10"`
	hostArgument
}

func (d *bridgeDriver) sceneInventoryTool() *catalog.Tool {
	return prepared(catalog.NewTool("vantage_scene_inventory", catalog.Reads,
		"List what is in the 3D scene: counts and samples of its cameras, lights and nodes (meshes and all other objects).",
		forward[inventoryArguments](d, "scene_inventory", 0)), inRange("limit", 0, 10_000_000))
}

type probeArguments struct {
	Name string `json:"name,omitzero" jsonschema:"Its exact name; not needed for render, or for the scene's world"`
	Kind string `json:"kind,omitzero" enum:"object,material,world,node_group,collection,render" jsonschema:"Default object; render is the render settings"`
	All  bool   `json:"all,omitzero" jsonschema:"Also methods, and members at their defaults"`
	hostArgument
}

func (d *bridgeDriver) objectProbeTool() *catalog.Tool {
	return catalog.NewTool("vantage_object_probe", catalog.Reads,
		"Inspect one object, camera, light, material, world, node group or collection of the 3D scene, or its render settings: "+
			"live values, nodes with sockets and links, animation, world-space bounds and reference URIs.",
		forward[probeArguments](d, "object_probe", 0))
}

func (d *bridgeDriver) auditTool() *catalog.Tool {
	return catalog.NewTool("vantage_audit", catalog.Reads,
		"Check the 3D scene for problems, each with its fix: missing textures, files and libraries (and where they are now), invalid drivers, "+
			"bad scale, duplicate and unused data, half-hidden objects, no camera, and what makes it heavy or slow.",
		forward[hostArgument](d, "audit", longWork))
}
