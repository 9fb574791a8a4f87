package scene

import (
	"fmt"
	"os"
	"testing"
)

func TestReloadedLibrary(t *testing.T) { inEachBlender(t, testReloadedLibrary) }

func testReloadedLibrary(s *fixture) {
	s.eval(cube + ".name = 'Prop'")
	s.do("vantage_save_scene_as", args{"path": "props.blend"})
	s.reset()
	s.do("vantage_import", args{"path": "props.blend", "names": []string{"Prop"}, "link": true})
	s.do("vantage_save_scene_as", args{"path": "shot.blend"})
	const (
		library = "bpy.data.libraries['props.blend']"
		scene   = "[len(mcpSceneObj.objects['Prop'].data.vertices), " + cube + ".location.x]"
		move    = "\n" + cube + ".location.x = 1"
	)
	check := func(code string) {
		s.do("vantage_open_scene", args{"path": "shot.blend", "discard": true})
		failed := s.evalFails(code + move + "\n1 / 0")
		s.want(failed, "evidence.[rolled_back,scene_changed]", "[false,true]")
		s.holds(failed, "evidence.not_rolled_back.linked_data", "libraries['props.blend']")
		s.holds(failed, "next", "before-agent-")
		s.is(scene, "[8,0.0]")

		s.do("vantage_open_scene", args{"path": "shot.blend", "discard": true})
		checkpoint := s.eval(cube + ".location.y = 1").Get("checkpoint").Str
		s.eval(code + move)
		undone := s.do("vantage_undo", nil)
		s.holds(undone, "not_undone.linked_data", "libraries['props.blend']")
		s.holds(undone, "next", checkpoint)
		s.is(scene, "[8,0.0]")
		s.do("vantage_undo", nil)
		s.is(scene, "[8,0.0]")
		s.do("vantage_checkpoint", args{"action": "restore", "name": checkpoint})
		s.is(library+".filepath.endswith('props.blend')", "true")
	}
	moved := s.path("moved.blend")
	s.write("moved.blend", s.read("props.blend"))
	check(library + ".reload()")
	check(fmt.Sprintf("exec(%q)", fmt.Sprintf("%s.filepath = %q", library, moved)))
	os.Remove(s.path("props.blend"))
	check(fmt.Sprintf("l = %s\nl.filepath = %q\nl.reload()", library, moved))
}
