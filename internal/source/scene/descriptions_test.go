package scene

import (
	"math"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

func TestAnswersFitTheirResults(t *testing.T) {
	inEachBlender(t, func(s *fixture) {
		s.run("only what moves has a clip", exportedClips)
		s.run("an evenly lit picture", evenLight)
		s.run("cameras of which none is active", inactiveCameras)
		s.run("an unfinished render", unfinishedRender)
	})
}

func exportedClips(s *fixture) {
	s.reset()
	s.eval(`for name in 'Still', 'Child':
    mcpSceneObj.collection.objects.link(bpy.data.objects.new(name, bpy.data.meshes['Cube']))
bpy.data.objects['Child'].parent = cube = ` + cube + `
for cube.location.x in 1, 5:
    cube.keyframe_insert('location', frame=cube.location.x)`)
	answer := s.do("vantage_save_scene_as", args{"path": "moving.gltf"})
	file := gjson.Parse(s.read("moving.gltf"))
	s.want(file, "animations.#", "1")
	s.want(file, "nodes."+file.Get("animations.0.channels.0.target.node").Raw+".name", "Cube")
	s.want(answer, "lost.#.what", `["the world's light"]`)

	s.eval("mcpSceneObj.world.node_tree.nodes['Background'].inputs['Strength'].default_value = 0")
	s.want(s.do("vantage_save_scene_as", args{"path": "dark.gltf"}), "lost", "")
}

func evenLight(s *fixture) {
	look := func(code string) float64 {
		s.build(code)
		answer, picture := s.look(args{"mode": "viewport"})
		s.holds(answer, "differs", "evenly lit")
		mean, _ := brightness(picture)
		return mean
	}
	const room = "bpy.ops.mesh.primitive_cube_add(size=30)\n"
	unlit := look(room + "bpy.data.lights[0].energy = 0")
	lit := look(room + "bpy.data.lights[0].energy = 50_000\nbpy.data.lights[0].keyframe_insert('energy')")
	if math.Abs(lit-unlit) > 2 || unlit < 100 {
		s.Errorf("a closed room has a brightness of %.0f with its lamp and %.0f without", lit, unlit)
	}
}

func inactiveCameras(s *fixture) {
	s.build("mcpSceneObj.collection.objects.link(bpy.data.objects.new('Wide', bpy.data.cameras[0]))\nmcpSceneObj.camera = None")
	answer, _ := s.look(args{})
	for _, words := range []string{"no active camera", "Camera", "Wide"} {
		s.holds(answer, "differs", words)
	}
	s.holds(s.fails(failure.InvalidArguments, "vantage_render", args{"path": "unseen"}), "message", "Wide")
}

func unfinishedRender(s *fixture) {
	s.build("")
	s.interruptAtFrameTwo("half")
	answer, _ := s.look(args{"render": "half"})
	s.holds(answer, "differs", "lacks 2 of its 4 pictures")
	s.render(args{"path": "half"})
	if answer, _ = s.look(args{"render": "half"}); strings.Contains(answer.Raw, "lacks") {
		s.Errorf("the finished render: %s", answer.Raw)
	}
}
