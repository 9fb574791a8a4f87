package scene

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

const sceneObjects = "sorted(mcpSceneObj.objects.keys())"

func exportedObjects(s *fixture) {
	s.reset()
	s.eval(`def add(name, collection=mcpSceneObj.collection):
    item = bpy.data.objects.new(name, bpy.data.meshes['Cube'])
    collection.objects.link(item)
    return item
def group(name):
    mcpSceneObj.collection.children.link(made := bpy.data.collections.new(name))
    return made
add('Secret', bpy.data.scenes.new('Other').collection)
add('Eye').hide_set(True)
add('Unrendered').hide_render = True
add('Locked', group('Set')).hide_select = True
add('Draft', group('Drafts'))
bpy.data.collections['Drafts'].hide_render = True
bpy.data.lights[0].type = 'AREA'
tree = bpy.data.materials['Material'].node_tree
tree.links.new(tree.nodes.new('ShaderNodeTexNoise').outputs['Color'], tree.nodes['Principled BSDF'].inputs['Base Color'])`)
	s.do("vantage_save_scene_as", args{"path": "set.blend"})
	const state = "str([(o.name, o.select_get(), o.hide_get(), o.hide_select, o.hide_render) for o in mcpSceneObj.objects])"
	before := s.eval(state).Get("result").Str
	export := func(name string, arguments args, want string) gjson.Result {
		s.Helper()
		arguments["path"] = name + ".gltf"
		answer := s.do("vantage_save_scene_as", arguments)
		s.want(gjson.Parse(s.read(name+".gltf")), `[scenes.#,nodes.#(mesh>=0)#.name]`, want)
		return answer
	}
	answer := export("visible", args{}, `[1,["Cube","Locked"]]`)
	s.want(answer, "[unsaved,hidden_left_out.names,lost.#.names.0]", `[false,["Draft","Eye","Unrendered"],["Light","Material: Noise Texture","World"]]`)
	export("hidden", args{"names": []string{"Eye"}}, `[1,["Eye"]]`)
	export("collection", args{"names": []string{"Set"}}, `[1,["Locked"]]`)
	export("selected", args{"selected": true}, `[1,["Cube"]]`)
	s.want(s.eval(state), "result", before)
	s.want(s.fails(failure.InvalidArguments, "vantage_save_scene_as", args{"path": "no.glb", "names": []string{"cube"}}), "evidence.near.0", "Cube")

	index := s.do("vantage_reference", nil).Get("text").Str
	for _, suffix := range strings.Fields(regexp.MustCompile(`Saves: \.blend(.*)`).FindStringSubmatch(index)[1]) {
		s.do("vantage_save_scene_as", args{"path": "all/set" + suffix, "overwrite": true})
		if leak := regexp.MustCompile("Secret|Unrendered").FindString(s.read("all/set" + suffix)); leak != "" {
			s.Errorf("the %s file has %s", suffix, leak)
		}
	}
	if triangles := (len(s.read("all/set.stl")) - 84) / 50; triangles != 24 {
		s.Errorf("two cubes make %d triangles", triangles)
	}
}

func exportedInstances(s *fixture) {
	s.reset()
	s.eval(`kit = bpy.data.collections.new('Kit')
kit.objects.link(bpy.data.objects.new('Part', bpy.data.meshes['Cube']))
mcpSceneObj.collection.objects.link(instance := bpy.data.objects.new('Instance', None))
instance.instance_type, instance.instance_collection = 'COLLECTION', kit
mcpSceneObj.collection.objects.link(root := bpy.data.objects.new('Root', None))
root.location.x, ` + cube + `.parent = 5, root
root.hide_set(True)`)
	for _, name := range []string{"instances.gltf", "instances.obj"} {
		s.do("vantage_save_scene_as", args{"path": name})
	}
	for _, name := range []string{"instances.gltf", "instances.obj"} {
		s.do("vantage_open_scene", args{"path": name, "discard": true})
		s.is("sorted(round(max((o.matrix_world @ v.co).x for v in o.data.vertices)) for o in mcpSceneObj.objects if o.type == 'MESH')", "[1,6]")
	}
}

func exportOptions(s *fixture) {
	s.reset()
	s.eval(cube + ".location = 0, 0, 5")
	s.do("vantage_save_scene_as", args{"path": "z.gltf", "selected": true, "options": args{"export_yup": false}})
	s.want(gjson.Parse(s.read("z.gltf")), "nodes.0.translation.2", "5")
	s.do("vantage_save_scene_as", args{"path": "z.fbx", "options": args{"object_types": []string{"MESH"}}})
	refused := func(path string, options args) gjson.Result {
		s.Helper()
		return s.fails(failure.InvalidArguments, "vantage_save_scene_as", args{"path": path, "options": options})
	}
	s.want(refused("bad.gltf", args{"export_yupp": false}), "[evidence.near.0,reference]", `["export_yup","vantage://reference/operators/export_scene/gltf"]`)
	refused("bad.gltf", args{"export_image_format": "GIF"})
	refused("bad.gltf", args{"filepath": s.path("other.gltf")})
	refused("bad.gltf", args{"export_texture_dir": "../up"})
	refused("bad.blend", args{"compress": true})
}

func appendAndLink(s *fixture) {
	s.reset()
	s.eval("for o in bpy.data.objects[:]: o.name = 'Kit' + o.name\nbpy.data.collections[0].name = 'Kit'\nbpy.data.materials['Material'].name = 'Brass'")
	s.do("vantage_save_scene_as", args{"path": "kit.blend"})
	s.fails(failure.InvalidArguments, "vantage_import", args{"path": "kit.blend"})
	s.reset()
	const all = `["Camera","Cube","KitCamera","KitCube","KitLight","Light"]`
	for _, link := range []bool{false, true} {
		for _, c := range []struct {
			names []string
			want  string
		}{{nil, all}, {[]string{"Kit"}, all}, {[]string{"KitCube"}, `["Camera","Cube","KitCube","Light"]`}, {[]string{"Brass"}, `["Camera","Cube","Light"]`}} {
			arguments := args{"path": "kit.blend", "link": link}
			if c.names != nil {
				arguments["names"] = c.names
			}
			s.holds(s.do("vantage_import", arguments), "changed.added.names", "Brass")
			s.is(sceneObjects, c.want)
			s.is("[bool(bpy.data.materials['Brass'].library), len(bpy.data.scenes), len(bpy.data.worlds)]", fmt.Sprintf("[%t,1,1]", link))
			s.holds(s.do("vantage_undo", nil), "undone", "Import kit.blend")
			s.is("[len(bpy.data.objects), 'Brass' in bpy.data.materials]", "[3,false]")
		}
	}
	s.want(s.fails(failure.InvalidArguments, "vantage_import", args{"path": "kit.blend", "names": []string{"KitCube", "brass"}}), "evidence.near.0", "Brass")
	s.is("len(bpy.data.objects)", "3")

	// What was linked is still there after a reload.
	s.do("vantage_import", args{"path": "kit.blend", "link": true})
	s.do("vantage_save_scene_as", args{"path": "shots/linked.blend"})
	s.do("vantage_open_scene", args{"path": "shots/linked.blend"})
	s.is(sceneObjects, all)
}

func importModels(s *fixture) {
	s.reset()
	s.do("vantage_save_scene_as", args{"path": "model.glb"})
	s.want(s.do("vantage_import", args{"path": "model.glb", "names": []string{"Cube"}}), "objects.names", `["Cube.001"]`)
	s.is("[len(bpy.data.cameras), len(mcpSceneObj.objects)]", "[1,4]")
	s.do("vantage_undo", nil)
	for _, name := range []string{"junk.blend", "junk.glb", "junk.obj", "junk.hdr"} {
		s.want(s.fails(failure.ToolFailed, "vantage_import", args{"path": s.write(name, "junk")}), "evidence.rolled_back", "true")
	}
	s.fails(failure.InvalidArguments, "vantage_import", args{"path": "model.glb", "link": true})
	s.fails(failure.InvalidArguments, "vantage_import", args{"path": "absent.glb"})
	s.holds(s.fails(failure.InvalidArguments, "vantage_import", args{"path": s.write("a.max", "")}), "next", ".hdr")
	s.is("[len(bpy.data.objects), len(bpy.data.worlds), 'junk.hdr' in bpy.data.images]", "[3,1,false]")

	s.write("sky.hdr", "#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 2 +X 4\n"+strings.Repeat("\x80\x80\x80\x81", 8))
	s.want(s.do("vantage_import", args{"path": "sky.hdr"}), "[world,previous_world]", `["sky","World"]`)
	s.want(s.do("vantage_object_probe", args{"kind": "world"}), `nodes.#(type=="ShaderNodeTexEnvironment").image`, "sky.hdr")
	s.is("mcpSceneObj.world.node_tree.nodes['Background'].inputs['Color'].is_linked", "true")
}

func importedScripts(s *fixture) {
	s.reset()
	s.eval(fmt.Sprintf(`bpy.context.preferences.filepaths.use_scripts_auto_execute = False
o = %s
o.name = 'Rig'
o.driver_add('location', 0).driver.expression = "bpy.app.driver_namespace.setdefault('ran', 1)"
o.driver_add('location', 1).driver.expression = 'frame * 2'
o['script'] = bpy.data.texts.new('rig.py')
o['script'].use_module = True`, cube))
	s.do("vantage_save_scene_as", args{"path": "rig.blend"})
	for _, link := range []bool{false, true} {
		s.reset()
		s.eval("bpy.context.preferences.filepaths.use_scripts_auto_execute = True\nbpy.app.driver_namespace.pop('ran', 0)")
		s.want(s.do("vantage_import", args{"path": "rig.blend", "names": []string{"Rig"}, "link": link}), "scripts_off.count", "2")
		s.eval("mcpSceneObj.frame_set(3)")
		s.is("[bpy.data.objects['Rig'].location, 'ran' in bpy.app.driver_namespace and 'ran', bpy.data.texts[0].use_module][1:]", "[false,false]")
		s.is("bpy.data.objects['Rig'].location.y", "6.0")
	}
	s.eval("bpy.context.preferences.filepaths.use_scripts_auto_execute = False")
}
