package scene

import (
	"fmt"
	"os"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

func problem(report gjson.Result, kind string) gjson.Result {
	return report.Get(`problems.#(kind=="` + kind + `")`)
}

func audit(s *fixture) {
	s.reset()
	s.eval("bpy.data.batch_remove([m for m in bpy.data.materials if not m.users])")
	s.want(s.do("vantage_audit", nil), "[problems,weight.render_faces]", "[[],6]")
	s.eval(`def add(name, mesh=bpy.data.meshes['Cube']):
    mcpSceneObj.collection.objects.link(item := bpy.data.objects.new(name, mesh))
    return item
add('Mirrored').scale.x = -1
add('Stretched').scale.z = 3
add('Ghost').hide_set(True)
add('Guide').hide_render = True
off = add('Off')
off.hide_viewport = off.hide_render = True
add('Twin', bpy.data.meshes['Cube'].copy())
add('Other', bpy.data.meshes['Cube'].copy()).data.vertices[0].co.x = 9
brass = bpy.data.materials['Material']
brass.copy().use_fake_user = True
rough = brass.copy()
rough.use_fake_user, rough.node_tree.nodes['Principled BSDF'].inputs['Roughness'].default_value = True, 0.9
bpy.data.cameras.new('Unused')
add('Driven').driver_add('location', 0).driver.variables.new()
add('Fine').driver_add('location', 0).driver.expression = 'frame'
dense = add('Dense').modifiers.new('Smooth', 'SUBSURF')
dense.levels, dense.render_levels = 0, 9
bpy.data.images.new('Huge', 4, 4).use_fake_user = True
bpy.data.images['Huge'].generated_width = bpy.data.images['Huge'].generated_height = 8192
mcpSceneObj.camera = None`)
	s.do("vantage_save_scene_as", args{"path": "flawed.blend"})
	report := s.do("vantage_audit", nil)
	want := map[string]string{
		"negative_scale": `["Mirrored"]`, "unapplied_scale": `["Stretched"]`,
		"hidden_in_viewport_only": `["Ghost"]`, "hidden_in_render_only": `["Guide"]`,
		"orphaned_data": `["cameras['Unused']"]`, "no_camera": `[{"cameras_in_scene":["Camera"]}]`,
		"duplicate_data": `[{"same":["meshes['Cube']","meshes['Cube.001']"],"copies":2},{"same":["materials['Material']","materials['Material.001']"],"copies":2}]`,
		"invalid_driver": `[{"data":"objects['Driven']","path":"location","why":"the variable var has no target"}]`,
		"heavy_geometry": `[{"object":"Dense","render_faces":1572864}]`,
		"heavy_texture":  `[{"data":"images['Huge']","size":[8192,8192]}]`,
	}
	for kind, examples := range want {
		s.want(problem(report, kind), "examples", examples)
	}
	s.want(report, "problems.#", fmt.Sprint(len(want)))
	s.want(s.status(), "hosts.0.unsaved", "false")
}

func mendMissingFiles(s *fixture) {
	s.reset()
	s.eval(cube + ".name = 'Chair'")
	s.do("vantage_save_scene_as", args{"path": "film/lib/chairs.blend"})
	s.reset()
	s.do("vantage_save_scene_as", args{"path": "film/shots/one.blend"})
	s.do("vantage_import", args{"path": "film/lib/chairs.blend", "names": []string{"Chair"}, "link": true})
	s.eval(`for name, path in ('Oak', '//tex/oak.png'), ('Lost', '//tex/lost.png'), ('Tile', r'C:\Users\x\TILE.png'):
    image = bpy.data.images.new(name, 4, 4)
    image.source, image.filepath, image.use_fake_user = 'FILE', path, True`)
	s.do("vantage_save_scene_as", args{"path": "film/shots/one.blend", "overwrite": true})
	if err := os.Rename(s.path("film/lib"), s.path("film/assets")); err != nil {
		s.Fatal(err)
	}
	s.write("film/assets/oak.png", "")
	s.write("film/assets/tile.png", "")
	s.do("vantage_open_scene", args{"path": "film/shots/one.blend"})

	report := s.do("vantage_audit", nil)
	s.want(problem(report, "missing_file"), "[count,examples.#.found_at]", fmt.Sprintf("[3,[%q,%q]]", s.path("film/assets/oak.png"), s.path("film/assets/tile.png")))
	s.holds(problem(report, "missing_linked_data"), "examples.0", "Chair")
	probed := s.do("vantage_object_probe", args{"name": "Chair"})
	s.holds(probed, "missing", "placeholder")
	s.holds(probed, "linked_from", "chairs.blend")
	s.want(s.do("vantage_scene_inventory", args{"match": "chair"}), "samples.nodes.0.missing", "true")

	library := problem(report, "missing_library").Get("examples.0")
	s.eval(fmt.Sprintf("library = bpy.data.%s\nlibrary.filepath = %q\nlibrary.reload()", library.Get("data").Str, library.Get("found_at").Str))
	s.want(s.do("vantage_audit", nil), `problems.#(kind%"missing*")#.kind`, `["missing_file"]`)
	s.is("bpy.data.objects['Chair'].type", `"MESH"`)
}

func probeFacts(s *fixture) {
	s.reset()
	s.eval(`o, camera = ` + cube + `, mcpSceneObj.camera
o.location.x = 10
o.keyframe_insert('location', index=0, frame=1)
o.modifiers.new('Edge', 'BEVEL').segments = 3
camera.parent, camera.location = o, (1, 2, 3)
camera.data.driver_add('lens').driver.expression = 'frame + 30'`)
	s.want(s.do("vantage_object_probe", args{"name": "Cube"}), "[animation,world_bounds.min.0,modifiers.0.segments]",
		`[[{"path":"location","index":0,"key_count":1,"keys":[[1.0,10.0]]}],9.0,3]`)
	s.want(s.do("vantage_object_probe", args{"name": "Camera"}), "[members.location,world.location,data.animation.0.driver]",
		`[[1.0,2.0,3.0],[11.0,2.0,3.0],"frame + 30"]`)
	s.want(s.do("vantage_scene_inventory", nil), "samples.cameras.0.world_location", "[11.0,2.0,3.0]")
}

func probeKinds(s *fixture) {
	s.reset()
	s.eval("bpy.data.node_groups.new('Grid', 'GeometryNodeTree').nodes.new('GeometryNodeMeshGrid')\nmcpSceneObj.render.engine = 'CYCLES'\nmcpSceneObj.cycles.samples = 7")
	material := s.do("vantage_object_probe", args{"kind": "material", "name": "Material"})
	s.want(material, `[nodes.#(name=="Principled BSDF").inputs.[Metallic,Weight],links,used_by.names]`,
		`[[0.0],["Principled BSDF.outputs['BSDF'] -> Material Output.inputs['Surface']"],["meshes['Cube']"]]`)
	s.want(s.eval(material.Get("access").Str), "result.name", "Material")
	s.want(s.do("vantage_object_probe", args{"kind": "node_group", "name": "Grid"}), "nodes.0.[type,outputs.0]", `["GeometryNodeMeshGrid","Mesh"]`)
	s.want(s.do("vantage_object_probe", args{"kind": "collection", "name": "Collection"}), "[objects.count,world_bounds.max]", "[3,[1.0,1.0,1.0]]")
	settings := s.do("vantage_object_probe", args{"kind": "render"})
	s.want(settings, "[camera,render.members.engine,cycles.members.samples]", `["Camera","CYCLES",7]`)
	s.do("vantage_reference", args{"uri": settings.Get("cycles.reference").Str})
	for _, kind := range []string{"world", "collection", "render"} {
		s.do("vantage_object_probe", args{"kind": kind, "all": true})
	}
	s.holds(s.fails(failure.InvalidArguments, "vantage_object_probe", args{"name": "Material"}), "next", "kind='material'")
	s.fails(failure.InvalidArguments, "vantage_object_probe", nil)
}
