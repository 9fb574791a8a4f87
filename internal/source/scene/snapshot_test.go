package scene

import (
	"fmt"
	"image"
	"image/color"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/picture"
)

// settings is all that a snapshot could leave changed.
const settings = `str([[(p.identifier, str(getattr(each, p.identifier))) for p in each.bl_rna.properties if p.type not in ('POINTER', 'COLLECTION')]
    for each in (mcpSceneObj, mcpSceneObj.render, mcpSceneObj.render.image_settings, mcpSceneObj.cycles)]
    + [mcpSceneObj.camera, bpy.data.scenes.keys(), bpy.data.objects.keys(), bpy.data.cameras.keys(), bpy.data.images.keys(), bpy.data.worlds.keys()])`

func snapshot(s *fixture) {
	s.build("")
	before := s.eval(settings).Get("result").Str
	s.do("vantage_save_scene_as", args{"path": "lit.blend"})
	picture := s.snapshot(args{"size": 96})
	lit, contrast := brightness(picture)
	if size := picture.Bounds().Size(); size.X != 96 || size.Y != 54 || contrast < 50 {
		s.Errorf("the picture is %v with a contrast of %.0f", size, contrast)
	}
	if _, contrast := brightness(s.snapshot(args{"size": 96, "mode": "viewport", "camera": "Camera"})); contrast < 5 {
		s.Errorf("the viewport's contrast is %.0f", contrast)
	}
	s.want(s.status(), "hosts.0.unsaved", "false")
	s.want(s.eval(settings), "result", before)

	s.eval("bpy.data.lights[0].energy = 0")
	if dark, _ := brightness(s.snapshot(args{"size": 96})); dark > lit-3 {
		s.Errorf("without the light the brightness is %.1f, with it %.1f", dark, lit)
	}
	s.want(s.do("vantage_snapshot", args{"size": 16}), "next", "")
	s.eval("mcpSceneObj.world = None")
	s.holds(s.do("vantage_snapshot", args{"size": 16}), "next", "almost black")
	s.eval("bpy.data.objects.remove(mcpSceneObj.camera)\nbpy.data.lights[0].energy = 1000")
	if _, contrast := brightness(s.snapshot(args{"size": 96})); contrast < 50 {
		s.Errorf("without a camera the contrast is %.0f", contrast)
	}
	s.fails(failure.InvalidArguments, "vantage_snapshot", args{"camera": "Cube"})
	s.fails(failure.InvalidArguments, "vantage_snapshot", args{"size": 100_000})
}

// quickCycles makes the default scene cheap to render. Without a graphics card, EEVEE takes many seconds to start.
const quickCycles = `r = mcpSceneObj.render
r.engine, r.resolution_x, r.resolution_y = 'CYCLES', 64, 36
mcpSceneObj.cycles.samples, mcpSceneObj.cycles.use_denoising = 4, False
`

// cheapestSnapshot returns arguments with which a copy is saved and rendered in Cycles, whatever the scene's engine.
func cheapestSnapshot() args {
	return args{"size": 16, "samples": 1, "mode": "viewport", "view": "corner"}
}

// sceneHelpers are functions for building scenes in any version of Blender.
const sceneHelpers = `
def material(item, kind):
    made = bpy.data.materials.new(kind)
    made.use_nodes = True
    shader = made.node_tree.nodes.new(kind)
    made.node_tree.links.new(shader.outputs[0], made.node_tree.nodes['Material Output'].inputs[0])
    item.data.materials.clear()
    item.data.materials.append(made)
    return made.node_tree, shader

def camera(name, location):
    made = bpy.data.objects.new(name, bpy.data.cameras.new(name))
    made.location = location
    made.rotation_euler = Vector(location).to_track_quat('Z', 'Y').to_euler()
    mcpSceneObj.collection.objects.link(made)
    return made

def compositor():
    if bpy.app.version >= (5, 0):
        tree = mcpSceneObj.compositing_node_group = bpy.data.node_groups.new('c', 'CompositorNodeTree')
        tree.interface.new_socket('Image', in_out='OUTPUT', socket_type='NodeSocketColor')
        mcpSceneObj.render.compositor_device = 'CPU'
        layers, end = tree.nodes.new('CompositorNodeRLayers'), tree.nodes.new('NodeGroupOutput')
        tree.links.new(layers.outputs[0], end.inputs[0])
        return tree, layers, end
    mcpSceneObj.use_nodes = True
    tree = mcpSceneObj.node_tree
    return tree, tree.nodes['Render Layers'], tree.nodes['Composite']

def file_output(tree, layers, folder, name):
    node = tree.nodes.new('CompositorNodeOutputFile')
    node.label = 'passes'
    if bpy.app.version >= (5, 0):
        node.format.media_type = 'IMAGE'
        node.directory = folder
        node.file_output_items.new('RGBA', name)
    else:
        node.base_path, node.file_slots[0].path = folder, name
    node.format.file_format = 'PNG'
    tree.links.new(layers.outputs[0], node.inputs[0])
`

// build opens the default scene, makes it cheap to render, and runs the code.
func (s *fixture) build(code string) {
	s.Helper()
	s.reset()
	s.eval(quickCycles + sceneHelpers + code + "\nNone")
}

func (s *fixture) look(arguments args) (gjson.Result, image.Image) {
	s.Helper()
	if arguments["size"] == nil {
		arguments["size"] = 64
	}
	result := s.result("vantage_snapshot", arguments)
	decoded, err := picture.Decode(result.Images[0].Data)
	if err != nil {
		s.Fatal(err)
	}
	s.keep(result)
	return gjson.ParseBytes(result.Object), decoded
}

// keep saves a result's picture in $VANTAGE_TEST_PICTURES, for a person to look at.
func (s *fixture) keep(result *catalog.Result) {
	if folder := os.Getenv("VANTAGE_TEST_PICTURES"); folder != "" {
		name := fmt.Sprintf("%s-%d.png", filepath.Base(s.Name()), time.Now().UnixMilli())
		_ = os.WriteFile(filepath.Join(folder, name), result.Images[0].Data, 0o600)
	}
}

func (s *fixture) picture(name string) image.Image {
	s.Helper()
	decoded, err := picture.Decode([]byte(s.read(name)))
	if err != nil {
		s.Fatalf("%s: %v", name, err)
	}
	return decoded
}

// ownRender has the open Blender render its scene, as the artist would.
func (s *fixture) ownRender() image.Image {
	s.Helper()
	s.eval(fmt.Sprintf("bpy.ops.render.render()\nbpy.data.images['Render Result'].save_render(%q)", s.path("own.png")))
	return s.picture("own.png")
}

func (s *fixture) wantAlike(what string, a, b image.Image) {
	s.Helper()
	if changed := picture.Changed(a, b); changed > 0.01 {
		s.Errorf("%s: %.0f%% of the pixels differ", what, 100*changed)
	}
}

func centre(shown image.Image) color.NRGBA {
	size := shown.Bounds().Size()
	return color.NRGBAModel.Convert(shown.At(size.X/2, size.Y/2)).(color.NRGBA)
}

func (s *fixture) wantRed(what string, shown image.Image) {
	s.Helper()
	if pixel := centre(shown); pixel.R < 150 || int(pixel.G)+60 > int(pixel.R) || int(pixel.B)+60 > int(pixel.R) {
		s.Errorf("%s: the centre is %v, want red", what, pixel)
	}
}

func TestSnapshot(t *testing.T) { inEachBlender(t, looking) }

func looking(s *fixture) {
	s.run("it looks like the scene's own render", func(s *fixture) {
		s.build(`
for distance in 3, 3.5, 4:
    bpy.ops.mesh.primitive_cube_add(size=1)
    pane = bpy.context.object
    pane.matrix_world = mcpSceneObj.camera.matrix_world @ Matrix.Translation((0, 0, -distance)) @ Matrix.Diagonal((2, 1, 0.02, 1))
    material(pane, 'ShaderNodeBsdfGlass')[1].inputs['Roughness'].default_value = 0
tree, layers, end = compositor()
exposure = tree.nodes.new('CompositorNodeExposure')
exposure.inputs[1].default_value = 2
tree.links.new(layers.outputs[0], exposure.inputs[0])
tree.links.new(exposure.outputs[0], end.inputs[0])
r.film_transparent = True`)
		answer, shown := s.look(args{})
		s.wantAlike("glass, exposure and film", shown, s.ownRender())
		s.want(answer, "[engine,samples,camera,differs]", `["CYCLES",4,"Camera",[]]`)
		if answer.Get("transparent").Num < 0.1 {
			s.Errorf("the film is not transparent: %s", answer)
		}
	})

	s.run("it writes no file through the compositor", func(s *fixture) {
		s.build(fmt.Sprintf("file_output(*compositor()[:2], %q, 'pass')\nr.use_border = True", s.path("leak")))
		answer, _ := s.look(args{"size": 32, "samples": 2})
		if _, err := os.Stat(s.path("leak")); err == nil {
			s.Error("the File Output node wrote")
		}
		for _, difference := range []string{"32x18 pixels, not 64x36", "2 samples, not 4", "render region"} {
			s.holds(answer, "differs", difference)
		}
	})

	s.run("it tells the samples that were taken", func(s *fixture) {
		s.build("c = mcpSceneObj.cycles\nc.time_limit, c.use_adaptive_sampling = 0.01, False")
		answer, _ := s.look(args{"samples": 4096, "size": 128})
		if samples := answer.Get("samples").Int(); samples < 1 || samples >= 4096 {
			s.Errorf("a snapshot that was cut short says %s", answer)
		}
		s.holds(answer, "differs", "stopped early")
	})

	s.run("it looks anywhere, and changes nothing", func(s *fixture) {
		s.build(`
camera('Side', (0, -9, 0))
bpy.ops.mesh.primitive_uv_sphere_add(radius=0.1, location=(-3, 3, -2))
ball = bpy.context.object
material(ball, 'ShaderNodeEmission')[1].inputs[0].default_value = (1, 0, 0, 1)
ball.keyframe_insert('location', frame=1)
ball.location.x = 30
ball.keyframe_insert('location', frame=10)
mcpSceneObj.frame_set(1)`)
		before := s.eval(settings).Get("result").Str
		// From the scene's camera, the cube hides the ball.
		for _, arguments := range []args{{}, {"view": "top"}, {"view": []int{5, 5, 5}}, {"frames": 10}} {
			arguments["focus"] = "Sphere"
			_, shown := s.look(arguments)
			s.wantRed(fmt.Sprint(arguments), shown)
		}
		answer, _ := s.look(args{"frames": "1-10x9", "cameras": []string{"Camera", "Side"}, "size": 128})
		s.want(answer, "pictures.#.label", `["Camera frame 1","Side frame 1","Camera frame 10","Side frame 10"]`)
		s.want(s.eval(settings), "result", before)
		s.want(s.fails(failure.InvalidArguments, "vantage_snapshot", args{"focus": "sphere"}), "evidence.near.0", "Sphere")
	})

	s.run("before and after, with paths that are relative", func(s *fixture) {
		s.build(fmt.Sprintf(`
image = bpy.data.images.new('red', 2, 2)
image.pixels = (1, 0, 0, 1) * 4
image.filepath_raw = %q
image.save()
tree, shader = material(bpy.data.objects['Cube'], 'ShaderNodeEmission')
texture = tree.nodes.new('ShaderNodeTexImage')
texture.image = image
tree.links.new(texture.outputs[0], shader.inputs[0])
library = %q
linked = bpy.data.objects.new('Linked', bpy.data.objects['Cube'].data.copy())
linked.data.materials.clear()
linked.location = (2, 2, 0)
bpy.data.libraries.write(library, {linked})
bpy.data.objects.remove(linked)
with bpy.data.libraries.load(library, link=True) as (_, wanted):
    wanted.objects = ['Linked']
mcpSceneObj.collection.objects.link(wanted.objects[0])`, s.path("red.png"), s.path("library.blend")))
		s.do("vantage_save_scene_as", args{"path": "relative.blend"})
		s.is("bpy.ops.file.make_paths_relative()\n[bpy.data.images['red'].filepath, bpy.data.libraries[0].filepath]", `["//red.png","//library.blend"]`)
		s.do("vantage_checkpoint", args{"action": "save", "name": "red"})
		_, shown := s.look(args{})
		s.wantRed("the live scene", shown)
		s.wantAlike("the live scene", shown, s.ownRender())
		answer, _ := s.look(args{"compare": "red"})
		s.want(answer, "changed", "0")
		// What is painted and not saved is in no .blend file.
		s.eval("bpy.data.images['red'].pixels = (0, 1, 0, 1) * 4")
		if answer, _ = s.look(args{"compare": "red", "size": 160}); answer.Get("changed").Num < 0.05 {
			s.Errorf("painting changed nothing: %s", answer)
		}
		s.holds(answer, "pictures.0.label", "before: red")
		s.fails(failure.InvalidArguments, "vantage_snapshot", args{"compare": "none"})
	})

	s.run("a simulation is run up to the frame", func(s *fixture) {
		s.build("bpy.ops.rigidbody.object_add()")
		answer, _ := s.look(args{"frames": []int{1, 60}})
		if levels := answer.Get("pictures.#.brightness").Array(); levels[0].Num == levels[1].Num {
			s.Errorf("the cube did not fall: %s", answer)
		}
	})

	s.run("a file's scripts stay off", func(s *fixture) {
		s.build(fmt.Sprintf("text = bpy.data.texts.new('start.py')\ntext.write(%q)\ntext.use_module = True", fmt.Sprintf("open(%q, 'w').write('ran')", s.path("ran"))))
		s.eval("bpy.context.preferences.filepaths.use_scripts_auto_execute = True")
		defer s.eval("bpy.context.preferences.filepaths.use_scripts_auto_execute = False")
		s.look(args{"size": 16})
		s.do("vantage_save_scene_as", args{"path": "scripted.blend"})
		s.do("vantage_open_scene", args{"path": "scripted.blend"})
		answer, _ := s.look(args{"size": 16})
		s.holds(answer, "differs", "scripts and Python drivers did not run")
		if s.read("ran") != "" {
			s.Error("looking ran the file's script")
		}
	})

	const toonShaded = `
r.engine = 'BLENDER_EEVEE_NEXT' if (4, 2) <= bpy.app.version < (5, 0) else 'BLENDER_EEVEE'
tree, shader = material(bpy.data.objects['Cube'], 'ShaderNodeEmission')
red, to_rgb = tree.nodes.new('ShaderNodeEmission'), tree.nodes.new('ShaderNodeShaderToRGB')
red.inputs[0].default_value = (1, 0, 0, 1)
tree.links.new(red.outputs[0], to_rgb.inputs[0])
tree.links.new(to_rgb.outputs[0], shader.inputs[0])`
	s.run("EEVEE", func(s *fixture) {
		s.build(toonShaded)
		answer, shown := s.look(args{"size": 32, "samples": 1})
		s.holds(answer, "engine", "EEVEE")
		s.wantRed("Shader to RGB", shown)
	})

	s.run("EEVEE without a graphics card", func(s *fixture) {
		s.build(toonShaded)
		s.Setenv("__EGL_VENDOR_LIBRARY_FILENAMES", s.path("none"))
		answer, _ := s.look(args{"size": 32, "samples": 1})
		s.want(answer, "engine", "CYCLES")
		s.holds(answer, "differs", "graphics card")
		s.holds(s.fails(failure.ToolFailed, "vantage_render", args{"path": "eevee"}), "message", "needs a graphics card")
	})

	if left, _ := os.ReadDir(s.home.Path("renders")); len(left) > 0 {
		s.Errorf("the snapshots left %v behind", left)
	}
}
