package scene

import (
	"context"
	"fmt"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

func changedData(s *fixture) {
	s.reset()
	s.eval("bpy.data.materials.new('spare').use_fake_user = True\n" + cube + "['rig'] = {'arm': {}}")
	const modifiedCube = `[["objects['Cube']"]]`
	for code, want := range map[string]string{
		cube + ".location.x = 1":                               modifiedCube,
		cube + "['note'] = 1":                                  modifiedCube,
		cube + ".modifiers.new('b', 'BEVEL')":                  modifiedCube,
		"at = " + cube + ".scale\nat *= 2":                     modifiedCube,
		cube + "['rig']['arm']['length'] = 2":                  modifiedCube,
		cube + ".scale.normalize()":                            modifiedCube,
		"setattr(" + cube + ", 'pass_index', 2)":               modifiedCube,
		`exec("` + cube + `.location.x = 1")`:                  modifiedCube,
		cube + ".name = 'Box'":                                 `[["objects['Box']"]]`,
		shader + ".inputs['Roughness'].default_value = 0.1":    `[["materials['Material']"]]`,
		"bpy.data.materials['spare'].roughness = 0.1":          `[["materials['spare']"]]`,
		"bpy.data.lights[0].energy = 1":                        `[["lights['Light']"]]`,
		"mcpSceneObj.render.resolution_x = 9":                  `[["scenes['Scene']"]]`,
		"mcpSceneObj.frame_set(3)":                             `[["scenes['Scene']"]]`,
		cube + ".data.vertices.foreach_set('co', [1.0] * 24)":  `[["meshes['Cube']"]]`,
		"import bmesh\nbmesh.new().to_mesh(" + cube + ".data)": `[["meshes['Cube']"]]`,
	} {
		s.want(s.eval(code), "changed.[modified.names,added,removed]", want)
		s.do("vantage_undo", nil)
	}
	// A write that cannot be seen still counts.
	s.want(s.eval("from random import seed\nseed = bpy.data.materials['spare'].id_properties_clear\nseed()"), "scene_changed", "true")
	s.want(s.eval("bpy.ops.mesh.primitive_cone_add()"), "changed", `{"added":{"count":2,"names":["objects['Cone']","meshes['Cone']"]}}`)
	replaced := s.eval("bpy.data.objects.remove(bpy.data.objects['Cone'])\nbpy.data.objects.new('Cone', None)")
	s.want(replaced, "changed.[added.names,removed.names]", `[["objects['Cone']"],["objects['Cone']"]]`)
	s.want(s.eval("for i in range(99): bpy.data.objects.new(f'n{i:02}', None)"), "changed.added.[count,names.#,names.0]", `[99,10,"objects['n00']"]`)

	for _, label := range []string{"Warm the key light", "it's\n" + strings.Repeat("é", 99)} {
		s.do("vantage_eval", args{"code": "bpy.data.lights[0].energy += 1", "label": label})
		s.evalFails("bpy.data.lights[0].energy = 0\n1 / 0")
		s.holds(s.do("vantage_undo", nil), "undone", ": "+label[:4])
	}
	s.is("bpy.data.lights[0].energy", "1000.0")
	// The code runs as it was written, whatever is added to watch it.
	s.is(`class Box(dict):
    def __init__(self):
        super().__init__()
        self.__n = [1]
        self.__n[0] += 1
        self['n'] = self.__n.pop()
def key():
    calls.append(1)
    return 'n'
calls, box = [], Box()
box[key()] += 1
[box, calls]`, `[{"n":3},[1]]`)
}

func readingIsNotWriting(s *fixture) {
	s.reset()
	s.do("vantage_save_scene_as", args{"path": "read.blend"})
	const count = "import bmesh\nbm = bmesh.new()\nbm.from_mesh(" + cube + ".data)\nbmesh.ops.triangulate(bm, faces=bm.faces)\n" +
		"areas = {0: 0}\nfor f in bm.faces:\n    areas[0] += f.calc_area()\nn = len(bm.faces)\nbm.free()\nn"
	for _, code := range []string{
		count,
		"o = " + cube + ".evaluated_get(bpy.context.evaluated_depsgraph_get())\nm = o.to_mesh()\nm.calc_loop_triangles()\no.to_mesh_clear()",
		"m = " + cube + ".to_mesh()\nm.transform(Matrix.Scale(2, 4))\nm.polygons[0].area",
		"from collections import defaultdict\nkinds = defaultdict(list)\nfor o in bpy.data.objects: kinds[type(o.data).__name__].append(o)",
		"from bpy_extras.object_utils import world_to_camera_view as view\nview(mcpSceneObj, mcpSceneObj.camera, Vector())",
		"with open(bpy.data.filepath, 'rb') as file: file.read(4)",
		"import numpy\nco = numpy.zeros(24)\n" + cube + ".data.vertices.foreach_get('co', co)\nco.max()",
		"m = bpy.data.meshes.new_from_object(" + cube + ")\nbpy.data.meshes.remove(m)",
		"at = " + cube + ".location.copy()\nat.x = 5\nat.normalize()",
		"mcpSceneObj.ray_cast(bpy.context.evaluated_depsgraph_get(), (0, 0, 9), (0, 0, -1))[0]",
	} {
		if s.eval(code).Get("scene_changed").Bool() {
			s.Errorf("this only reads:\n%s", code)
		}
	}
	s.evalFails(cube + ".location.x = 1\n1 / 0")
	s.want(s.status(), "hosts.0.unsaved", "false")
	s.do("vantage_open_scene", args{"path": "read.blend"})

	// It is no undo step either, so it does not stand between an agent and its own edit.
	s.eval(cube + ".location.x = 1")
	s.as("bob").is(count, "12")
	s.fails(failure.Conflict, "vantage_open_scene", args{"path": "read.blend"})
	s.do("vantage_undo", nil)
	s.is(cube+".location.x", "0.0")
}

func whatStays(s *fixture) {
	s.reset()
	s.eval(cube + ".name = 'Prop'")
	s.do("vantage_save_scene_as", args{"path": "props.blend"})
	s.reset()
	s.do("vantage_import", args{"path": "props.blend", "names": []string{"Prop"}, "link": true})
	const outcome = "evidence.[rolled_back,scene_changed,not_rolled_back.@keys]"
	for code, want := range map[string]string{
		"bpy.data.objects['Prop'].location.x += 1":                                `[false,true,["linked_data"]]`,
		"bpy.app.timers.register(lambda: None)":                                   `[false,false,["registered"]]`,
		"bpy.types.Scene.mine = bpy.props.IntProperty()":                          `[false,false,["registered"]]`,
		"class P(bpy.types.PropertyGroup): pass\nbpy.utils.register_class(P)":     `[false,false,["registered"]]`,
		"bpy.context.preferences.edit.use_duplicate_light = False":                `[false,false,["preferences"]]`,
		"bpy.context.preferences.addons['cycles'].preferences.peer_memory = True": `[false,false,["preferences"]]`,
		fmt.Sprintf("open(%q, 'w').write('x')", s.path("note.txt")):               `[false,false,["files"]]`,
	} {
		s.want(s.evalFails(code+"\n1 / 0"), outcome, want)
	}
	failed := s.evalFails(fmt.Sprintf("open(%q).read()\n", s.path("props.blend")) + "1 / 0")
	s.want(failed, "evidence.rolled_back", "true")
	failed = s.evalFails("bpy.app.handlers.frame_change_post.append(print)\nbpy.app.driver_namespace['mine'] = 1\n1 / 0")
	s.want(failed, "evidence.rolled_back", "true")
	s.is("[print in bpy.app.handlers.frame_change_post, 'mine' in bpy.app.driver_namespace]", "[false,false]")

	s.eval("bpy.data.objects['Prop'].location.x += 1")
	s.holds(s.do("vantage_undo", nil), "not_undone.linked_data.0", "Prop")
}

func renderInEval(s *fixture) {
	s.reset()
	s.eval(fmt.Sprintf(`r = mcpSceneObj.render
r.engine, r.resolution_x, r.resolution_y, r.filepath = 'CYCLES', 64, 64, %q
c = mcpSceneObj.cycles
c.use_denoising = c.use_adaptive_sampling = False
c.samples, c.time_limit = 1_000_000, 2`, s.path("frame")))
	late := s.fails(failure.ScriptLimit, "vantage_eval", args{"code": "bpy.ops.render.render(write_still=True)", "timeout": 1})
	s.holds(late, "message", "ran to its end")
	s.holds(late, "next", "vantage_render")
	s.want(late, "evidence.[rolled_back,not_rolled_back.files.0]", fmt.Sprintf("[false,%q]", s.path("frame.png")))

	ctx, cancel := context.WithCancelCause(s.Context())
	ended := make(chan error)
	go func() {
		_, err := s.try(ctx, "vantage_eval", args{"code": "bpy.ops.render.render()\nwhile True: pass", "timeout": 600})
		ended <- err
	}()
	s.until("ping tells of the render", func() bool { return s.do("vantage_ping", nil).Get("running.advice").Exists() })
	cancel(catalog.Cancellation("by its agent"))
	if err := <-ended; !failure.Is(err, failure.Cancelled) || !strings.Contains(failure.From(err).Next, "vantage_render") {
		s.Errorf("the cancelled call ended with %v", err)
	}
	s.holds(s.eval("mcpSceneObj.cycles.samples = 1\nbpy.ops.render.render()"), "next", "vantage_render")
}

func othersEditMode(s *fixture) {
	s.reset()
	s.as("bob").eval("bpy.ops.object.mode_set(mode='EDIT')")
	s.want(s.as("bob").eval("bpy.ops.mesh.subdivide()"), "note", "")
	s.holds(s.eval("bpy.ops.mesh.primitive_cone_add()"), "note", "Object Mode")
	s.holds(s.evalFails("bpy.ops.mesh.primitive_torus_add()\n1 / 0"), "evidence.note", "Object Mode")
	s.is("[bpy.context.mode, [o.name for o in bpy.context.view_layer.objects.selected], len("+cube+".data.vertices), bpy.data.meshes.keys()]",
		`["EDIT_MESH",["Cube"],26,["Cone","Cube"]]`)
	s.eval("bpy.data.objects.remove(" + cube + ")")
	s.is("bpy.context.mode", `"OBJECT"`)
}

// windowParts runs what the add-on does only beside an artist, since the later versions are tested without a window.
func windowParts(s *fixture) {
	s.is(`import sys
from unittest.mock import Mock
presence = sys.modules['vantage_bridge_launched.host'].current.presence
bpy.utils.register_class(presence.switch)
bpy.types.STATUSBAR_HT_header.append(presence.draw)
bpy.ops.wm.vantage_pause_agents()
presence.refresh(connected=True)
presence.draw(header := Mock(), None)
bpy.ops.wm.vantage_pause_agents()
presence.close()
'Resume Agents' in str(header.mock_calls)`, "true")
	// A render adds an image, which must not look like an edit by the artist.
	s.is(`import sys
state = sys.modules['vantage_bridge_launched.changes'].untracked_state
before = state()
bpy.data.images.new('shown', 4, 4)
after_image = state()
mcpSceneObj['note'] = 1
[after_image == before, state() == before]`, "[true,false]")
}
