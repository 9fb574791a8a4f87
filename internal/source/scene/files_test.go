package scene

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

func TestFilesAndDiscovery(t *testing.T) { inEachBlender(t, testFilesAndDiscovery) }

func testFilesAndDiscovery(s *fixture) {
	s.run("nothing is lost", nothingLost)
	s.run("interchange formats", interchange)
	s.run("what an export holds", exportedObjects)
	s.run("instances and hidden parents", exportedInstances)
	s.run("export options", exportOptions)
	s.run("append and link", appendAndLink)
	s.run("import", importModels)
	s.run("an import's scripts are off", importedScripts)
	s.run("audit", audit)
	s.run("audit and mend missing files", mendMissingFiles)
	s.run("what the probe tells", probeFacts)
	s.run("the probe's kinds", probeKinds)
	s.run("textures are kept", texturesKept)
	s.run("a new host keeps early edits", earlyEdit)
	s.run("scripts in a file do not run", noAutoRun)
	s.run("checkpoints", checkpoints)
	s.run("inventory and probe", discovery)
	s.run("reference", reference)
	s.run("snapshot", snapshot)
	s.run("changes without a keyframe", unkeyed)
	s.run("quit", func(s *fixture) {
		s.eval(cube + "['x'] = 1")
		s.fails(failure.Conflict, "vantage_quit", nil)
		s.want(s.do("vantage_quit", args{"discard": true}), "quit", "true")
		s.want(s.fails(failure.BridgeUnavailable, "vantage_ping", nil), "evidence.link", "process")
		if left, _ := os.ReadDir(s.home.Path("hosts")); len(left) > 0 {
			s.Errorf("the host left %v", left)
		}
	})
}

func nothingLost(s *fixture) {
	const name = `it's "a" \n; scène $x.blend`
	unsaved := func(want string) { s.Helper(); s.want(s.status(), "hosts.0.unsaved", want) }
	unsaved("false")
	s.evalFails(cube + ".location.x = 1\n1 / 0")
	unsaved("false")
	s.eval(cube + "['note'] = 'kept'")
	s.write("other.blend", "somebody's work")
	s.fails(failure.Conflict, "vantage_save_scene_as", args{"path": "other.blend"})
	s.fails(failure.Conflict, "vantage_open_scene", args{"path": "other.blend"})
	s.fails(failure.ToolFailed, "vantage_open_scene", args{"path": "other.blend", "discard": true})
	s.fails(failure.InvalidArguments, "vantage_open_scene", args{"path": "missing.blend", "discard": true})
	s.fails(failure.InvalidArguments, "vantage_save_scene_as", args{"path": "other"})
	s.holds(s.fails(failure.InvalidArguments, "vantage_save_scene_as", args{"path": "a.vantage"}), "next", ".blend")
	if s.read("other.blend") != "somebody's work" {
		s.Error("a refused save changed the file")
	}
	// Neither an export nor a copy saves the scene.
	s.do("vantage_save_scene_as", args{"path": "out.stl"})
	s.do("vantage_checkpoint", args{"action": "save"})
	unsaved("true")

	s.want(s.do("vantage_save_scene_as", args{"path": "new/" + name}), "saved", s.path("new/"+name))
	unsaved("false")
	s.eval(cube + "['note'] = 'dropped'")
	s.do("vantage_open_scene", args{"path": "new/" + name, "discard": true})
	s.is(cube+"['note']", `"kept"`)
	s.do("vantage_save_scene_as", args{"path": "other.blend", "overwrite": true})

	s.eval("bpy.data.images.new('paint', 4, 4).pixels[0] = 0.5")
	s.do("vantage_save_scene_as", args{"path": "painted.blend"})
	s.want(s.fails(failure.Conflict, "vantage_quit", nil), "evidence.unsaved_images.0", "paint")
	s.fails(failure.InvalidArguments, "vantage_save_scene_as", args{"path": ""})
}

// unkeyed sets animated properties without a keyframe, as an artist does while posing.
func unkeyed(s *fixture) {
	s.reset()
	const places = "o, light = " + cube + ", bpy.data.lights[0]\n" +
		"socket = bpy.data.materials['Material'].node_tree.nodes['Principled BSDF'].inputs['Roughness']\n"
	s.eval(places + `o['a "b".c'] = 1.0
for owner, path in (o, 'location'), (o, 'hide_render'), (o, r'["a \"b\".c"]'), (light, 'energy'), (light, 'type'), (socket, 'default_value'):
    owner.keyframe_insert(path)`)
	s.eval(places + `o.location.y, o.hide_render, o['a "b".c'], light.energy, light.type, socket.default_value = 3, True, 2.0, 5, 'SPOT', 0.25`)
	for name, act := range map[string]func(){
		"snapshot": func() { s.snapshot(cheapestSnapshot()) },
		"export":   func() { s.do("vantage_save_scene_as", args{"path": "posed.glb"}) },
		"rollback": func() { s.evalFails("mcpSceneObj.frame_set(7)\n1 / 0") },
		"undo":     func() { s.eval("mcpSceneObj.frame_set(7)"); s.do("vantage_undo", nil) },
	} {
		act()
		got := s.eval(places + `[o.matrix_world.translation.y, o.hide_render, o['a "b".c'], light.energy, light.type, socket.default_value]`)
		if got := got.Get("result").Raw; got != `[3.0,true,2.0,5.0,"SPOT",0.25]` {
			s.Fatalf("after the %s the values are %s", name, got)
		}
	}
}

func interchange(s *fixture) {
	s.reset()
	s.do("vantage_save_scene_as", args{"path": "base.blend"})
	index := s.do("vantage_reference", nil).Get("text").Str
	formats := strings.Fields(regexp.MustCompile(`Saves: \.blend(.*)`).FindStringSubmatch(index)[1])
	// Debian's builds lack USD and Alembic.
	if len(formats) < 6 || strings.Contains(s.Name(), "bpy-") && (!slices.Contains(formats, ".usdz") || !slices.Contains(formats, ".abc")) {
		s.Errorf("only %v can be saved", formats)
	}
	for _, suffix := range append(formats, ".GLB") {
		s.do("vantage_open_scene", args{"path": "base.blend", "discard": true})
		s.do("vantage_save_scene_as", args{"path": suffix[1:] + "/cube" + suffix})
		if suffix == ".x3d" {
			continue // Blender 3.4's importer fails on the Python that Debian builds it with
		}
		s.want(s.do("vantage_open_scene", args{"path": suffix[1:] + "/cube" + suffix}), "file", "")
		s.is("len([o for o in mcpSceneObj.objects if o.type == 'MESH'])", "1")
	}

	s.do("vantage_open_scene", args{"path": "base.blend", "discard": true})
	s.write("taken.mtl", "somebody's materials")
	s.holds(s.fails(failure.Conflict, "vantage_save_scene_as", args{"path": "taken.obj"}), "message", "taken.mtl")
	if s.read("taken.mtl") != "somebody's materials" || s.read("taken.obj") != "" {
		s.Error("a refused export wrote files")
	}
	for _, name := range []string{"junk.fbx", "junk.obj", "junk.glb"} {
		s.fails(failure.ToolFailed, "vantage_open_scene", args{"path": s.write(name, "junk")})
		s.want(s.status(), "hosts.0.file", s.path("base.blend"))
	}
}

func texturesKept(s *fixture) {
	s.reset()
	s.eval(`tree = bpy.data.materials['Material'].node_tree
node = tree.nodes.new('ShaderNodeTexImage')
node.image = bpy.data.images.new('wood', 4, 4)
node.image.pixels[0] = 0.5
node.image.pack()
tree.links.new(node.outputs['Color'], tree.nodes['Principled BSDF'].inputs['Base Color'])`)
	again := args{"path": "textured/a.gltf", "overwrite": true}
	s.holds(s.do("vantage_save_scene_as", again), "also_written", "wood.png")
	s.do("vantage_save_scene_as", again)
	s.write("textured/wood.png", "somebody's texture")
	s.holds(s.fails(failure.Conflict, "vantage_save_scene_as", again), "message", "wood.png")
	if s.read("textured/wood.png") != "somebody's texture" {
		s.Error("the export replaced a texture")
	}
}

func earlyEdit(s *fixture) {
	s.reset()
	s.do("vantage_save_scene_as", args{"path": "first.blend"})
	s.as("bo").eval(cube + "['early'] = 1")
	host, _, err := s.source.driver.(*bridgeDriver).hosts.pick(s.Context(), s.caller.Agent, 0)
	if err != nil {
		s.Fatal(err)
	}
	if err := openFirst(s.Context(), host, s.path("first.blend")); !failure.Is(err, failure.Conflict) {
		s.Errorf("got %v, want a conflict", err)
	}
	s.is(cube+"['early']", "1")
}

func noAutoRun(s *fixture) {
	s.reset()
	s.eval(`text = bpy.data.texts.new('run.py')
text.write("import bpy; bpy.data.objects['Cube'].name = 'Ran'")
text.use_module = bpy.context.preferences.filepaths.use_scripts_auto_execute = True`)
	s.do("vantage_checkpoint", args{"action": "save", "name": "with script"})
	s.do("vantage_checkpoint", args{"action": "restore", "name": "with script"})
	s.is("'Ran' in bpy.data.objects", "false")
	s.do("vantage_save_scene_as", args{"path": "script.blend"})
	s.do("vantage_open_scene", args{"path": "script.blend"})
	s.is("'Ran' in bpy.data.objects", "false")
}

func checkpoints(s *fixture) {
	s.reset()
	s.do("vantage_save_scene_as", args{"path": "shot.blend"})
	original := s.read("shot.blend")
	first := s.eval(cube + ".location.x = 1").Get("checkpoint").Str
	s.want(s.eval(cube+".location.x = 2"), "checkpoint", "")
	const name = `../"two"`
	s.do("vantage_checkpoint", args{"action": "save", "name": name})
	s.fails(failure.Conflict, "vantage_checkpoint", args{"action": "save", "name": name})
	s.want(s.do("vantage_checkpoint", args{"action": "list"}), "checkpoints.0.name", name)
	s.eval(cube + ".location.x = 3")

	replaced := s.do("vantage_checkpoint", args{"action": "restore", "name": name}).Get("replaced_scene_checkpoint").Str
	s.is("["+cube+".location.x, bpy.path.basename(bpy.data.filepath)]", `[2.0,"shot.blend"]`)
	s.want(s.status(), "hosts.0.unsaved", "true")
	for name, want := range map[string]string{first: "0.0", replaced: "3.0"} {
		s.do("vantage_checkpoint", args{"action": "restore", "name": name})
		s.is(cube+".location.x", want)
	}
	if s.read("shot.blend") != original {
		s.Error("a restore changed the artist's file")
	}
	s.fails(failure.InvalidArguments, "vantage_checkpoint", args{"action": "restore", "name": "never"})

	// Another agent's edit is not taken away unasked, and the scene keeps a name that it got later.
	s.eval("image = bpy.data.images.new('wood', 4, 4)\nimage.source, image.filepath, image.use_fake_user = 'FILE', '//wood.png', True")
	s.do("vantage_checkpoint", args{"action": "save", "name": "alone"})
	s.as("bo").eval(cube + ".location.y = 1")
	s.do("vantage_save_scene_as", args{"path": "shot 2.blend"})
	s.holds(s.fails(failure.Conflict, "vantage_checkpoint", args{"action": "restore", "name": "alone"}), "message", "another agent")
	s.want(s.do("vantage_checkpoint", args{"action": "restore", "name": "alone", "discard": true}), "file", s.path("shot 2.blend"))
	s.is("["+cube+".location.y, bpy.data.images['wood'].filepath]", `[0.0,"//wood.png"]`)

	// After the clock was set back, the newest checkpoint looks like the oldest.
	for n := range 20 {
		entry := fmt.Sprintf(`{"format":1,"name":"n","file":"other","session":"s","saved":1e10,"automatic":true,"bytes":%d}`, n)
		if err := os.WriteFile(s.home.Path("checkpoints", fmt.Sprint(n, ".json")), []byte(entry), 0o600); err != nil {
			s.Fatal(err)
		}
	}
	s.do("vantage_checkpoint", args{"action": "restore", "name": s.eval(cube + ".location.x = 4").Get("checkpoint").Str})
}

func discovery(s *fixture) {
	s.reset()
	const odd = `a'b"c\d [1]`
	s.eval(`for name in [r"""` + odd + `""", *(f"Tree.{i}" for i in range(30))]:
    mcpSceneObj.collection.objects.link(bpy.data.objects.new(name, None))
` + cube + `["size"] = {"of": [1, 2]}`)
	all := s.do("vantage_scene_inventory", nil)
	s.want(all, "[counts,samples.nodes.#,samples.lights.0.data\\.energy]", `[{"cameras":1,"lights":1,"nodes":32},10,1000.0]`)
	for match, want := range map[string]string{"tree": "30", "TREE.?": "10", "*.2*": "11", "[1]": "1", "*[1]": "1", "(": "0"} {
		s.want(s.do("vantage_scene_inventory", args{"match": match}), "counts.nodes", want)
	}
	s.want(s.do("vantage_scene_inventory", args{"selected": true, "fields": []string{"scale", "data.energy"}}),
		"samples.nodes", `[{"name":"Cube","scale":[1.0,1.0,1.0],"data.energy":null}]`)
	s.want(s.do("vantage_scene_inventory", args{"fields": []string{"name"}, "limit": 99}), "samples.nodes.#.name|0", odd)
	s.want(s.do("vantage_scene_inventory", args{"fields": []string{"name"}, "match": "tree", "limit": 2}),
		"samples", `{"cameras":[],"lights":[],"nodes":[{"name":"Tree.0"},{"name":"Tree.1"}]}`)
	s.want(s.do("vantage_scene_inventory", args{"kind": "lights"}), "samples.[lights.#,nodes.#]", "[1,0]")
	s.want(s.do("vantage_scene_inventory", args{"limit": 0}), "[counts.nodes,samples.nodes.#]", "[32,0]")
	s.want(s.fails(failure.InvalidArguments, "vantage_scene_inventory", args{"fields": []string{"locaton"}}), "evidence.near.0", "location")
	s.fails(failure.InvalidArguments, "vantage_scene_inventory", args{"fields": []string{"data.from_pydata.__globals__"}})

	s.want(s.eval(s.do("vantage_object_probe", args{"name": odd}).Get("access").Str), "result.name", odd)
	s.want(s.do("vantage_object_probe", args{"name": "Light"}), "data.[members.energy,reference]", `[1000.0,"vantage://reference/types/PointLight"]`)
	s.want(s.do("vantage_object_probe", args{"name": "Cube"}), "[custom_properties.size,data.members.materials]", `[{"of":[1,2]},["Material"]]`)
	brief, all := s.do("vantage_object_probe", args{"name": "Cube"}), s.do("vantage_object_probe", args{"name": "Cube", "all": true})
	s.want(brief, "[members.scale,members.pass_index,methods]", "[[1.0,1.0,1.0]]")
	s.want(all, `[members.pass_index,methods.#(=="ray_cast")]`, `[0,"ray_cast"]`)
	if len(brief.Raw) > len(all.Raw)/3 {
		s.Errorf("the probe has %d of %d bytes: %s", len(brief.Raw), len(all.Raw), brief.Raw)
	}
	s.eval(cube + ".pass_index = 4\n" + cube + ".visible_camera = False")
	s.want(s.do("vantage_object_probe", args{"name": "Cube"}), "members.[pass_index,visible_camera]", "[4,false]")
	s.want(s.fails(failure.InvalidArguments, "vantage_object_probe", args{"name": "Camra"}), "evidence.near.0", "Camera")
}

func reference(s *fixture) {
	read := func(uri string) string {
		s.Helper()
		_, text, err := s.source.ReadResource(s.Context(), s.caller, uri)
		if err != nil {
			s.Errorf("%s: %s", uri, failure.From(err).Envelope())
		}
		return text
	}
	links := regexp.MustCompile(`vantage://reference/[\w/]+`)
	for _, uri := range links.FindAllString(read(referenceIndex), -1) {
		for _, next := range links.FindAllString(read(uri), -1) {
			if last := next[strings.LastIndex(next, "/")+1:]; last != strings.ToUpper(last) { // not a placeholder
				read(next)
			}
		}
	}
	for path, want := range map[string]string{
		"types/Camera/lens": "default 50", "vscript-surface/camera/fov": "radians", "types/light/energy": "float", "types/Light/type": "POINT SUN",
		"types/Object/ray_cast": "origin", "return-values/Vector.length": "Length", "operators/mesh": "primitive_cube_add",
		"types/Scene/cycles": "- max_bounces (int)", "types/Scene/cycles/samples": "default", "types/CyclesRenderSettings/samples": "default",
		"types/Scene/eevee": "taa_render_samples", "types/ShaderNodeBsdfGlass": "'IOR' (value), default 1.",
		"types/GeometryNodeMeshCube/inputs": "'Size' (vector), default (1, 1, 1)",
	} {
		if text := read(referenceRoot + path); !strings.Contains(text, want) {
			s.Errorf("%s lacks %q:\n%s", path, want, text)
		}
	}
	s.want(s.fails(failure.InvalidArguments, "vantage_reference", args{"uri": referenceRoot + "types/Camera/lenz"}), "evidence.near.0", "lens")
	s.holds(s.do("vantage_reference", args{"query": "cycles max bounces"}), "text", "types/CyclesRenderSettings/max_bounces")
	s.is("len(bpy.data.node_groups)", "0")
	s.holds(s.do("vantage_reference", args{"query": "add uv sphere"}), "text", "operators/mesh/primitive_uv_sphere_add")
	if text := s.do("vantage_reference", args{"query": "bpy.ops.mesh.primitive_uv_sphere_add"}).Get("text").Str; strings.Count(text, "\n") != 2 {
		s.Errorf("an exact name finds:\n%s", text)
	}
	// Every page can be written, whatever odd members this version has.
	s.is(`import sys
reference = sys.modules['vantage_bridge_launched.reference']
pages = 0
for path, _ in reference.searchable():
    section, *rest = path.split('/')
    pages += bool(list((reference.type_page if section == 'types' else reference.operator_page)(*rest)))
pages > 5000`, "true")
}
