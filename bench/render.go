package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const (
	cycles = `r = mcpSceneObj.render
r.engine, r.resolution_x, r.resolution_y = 'CYCLES', %d, %d
mcpSceneObj.cycles.samples, mcpSceneObj.cycles.use_denoising = %d, False
`
	turntable = `cube = bpy.data.objects['Cube']
cube.keyframe_insert('rotation_euler', frame=1)
cube.rotation_euler.z = math.tau
cube.keyframe_insert('rotation_euler', frame=25)
mcpSceneObj.frame_end = 24
`
	// heavyScene has a million faces, and a camera for each of eight frames.
	heavyScene = `bpy.ops.mesh.primitive_grid_add(x_subdivisions=1000, y_subdivisions=1000, size=20, location=(0, 0, -1))
for i in range(8):
    camera = bpy.data.objects.new(f'View{i}', mcpSceneObj.camera.data)
    camera.matrix_world = Matrix.Rotation(i * math.tau / 8, 4, 'Z') @ mcpSceneObj.camera.matrix_world
    mcpSceneObj.collection.objects.link(camera)
    mcpSceneObj.timeline_markers.new('', frame=i + 1).camera = camera
`
	// timeCopies measures, inside Blender, each request for a copy from its start to its answer.
	timeCopies = `import sys, time
server = sys.modules['vantage_bridge_launched.host'].current.server
def timed(job, copy_scene=server.methods['copy_scene'], now=time.perf_counter):
    began = now()
    answer = copy_scene(job)
    server.held = now() - began
    return answer
server.methods['copy_scene'] = timed`
	lastHeld = "import sys\nsys.modules['vantage_bridge_launched.host'].current.server.held"
)

// renders compares vantage_render with Blender's own command line.
func renders(r *run) {
	product := testkit.NewBlenderProduct(r)
	product.Configure("[policy]\npreset = 'trusted'\ndestructive = 'allow'\n[limits]\nwait = '1h'\n[scene]\nprogram = %q\n", testkit.Blender(r))
	agent := r.open(product.Command(product.Program, "--stdio"), withSessions)
	folder := r.TempDir()
	file := filepath.Join(folder, "scene.blend")
	build := func(code string) {
		agent.call("vantage_eval", script(code+"None"))
		agent.call("vantage_save_scene_as", fmt.Sprintf(`{"path":%q,"overwrite":true}`, file))
	}
	ours := func(arguments string) func() {
		return func() {
			agent.call("vantage_render", fmt.Sprintf(`{"path":%q,"overwrite":true,%s}`, filepath.Join(folder, "ours"), arguments))
		}
	}
	blender := func(arguments ...string) {
		r.check(product.Command(testkit.Blender(r), append([]string{"-b", file, "-o", folder + "/own/"}, arguments...)...).Run())
	}
	agent.call("vantage_start", `{"headless":true}`)

	build(fmt.Sprintf(cycles, 320, 180, 16) + turntable)
	took := medians(3, 1, ours(`"frames":"1-24"`), func() { blender("-a") })
	compare("24 frames of 320x180", took[0], "blender -b -a", took[1], "1.1x")

	agent.call("vantage_eval", script("bpy.ops.wm.read_homefile(load_ui=False)"))
	build(fmt.Sprintf(cycles, 160, 90, 4) + heavyScene)
	took = medians(3, 1, ours(`"cameras":["View0","View1","View2","View3","View4","View5","View6","View7"]`), ours(`"frames":"1-8"`), func() {
		for frame := 1; frame <= 8; frame++ {
			blender("-f", strconv.Itoa(frame))
		}
	})
	compare("Eight stills of a million faces, as cameras", took[0], "eight runs of blender -b", took[2], "0.5x")
	compare("The same, as frames", took[1], "eight runs of blender -b", took[2], "0.5x")

	seconds := func(code string) time.Duration {
		return time.Duration(gjson.Get(agent.call("vantage_eval", script(code)), "result").Num * float64(time.Second))
	}
	agent.call("vantage_eval", script(timeCopies))
	var held, saves []time.Duration
	for range 7 {
		ours(`"percent":10,"samples":1`)()
		held = append(held, seconds(lastHeld))
		saves = append(saves, seconds("import time\nbegan = time.perf_counter()\nbpy.ops.wm.save_mainfile(compress=False)\ntime.perf_counter() - began"))
	}
	compare("The artist's Blender is held", median(held), "a save", median(saves), "1.25x")
}
