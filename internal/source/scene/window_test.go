package scene

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
)

// simulateArtist has a timer run the Python in a file, and delete it: edits that do not come through the bridge.
func (s *fixture) simulateArtist() {
	s.eval(fmt.Sprintf(`import os
def artist(path=%q):
    if os.path.exists(path):
        try:
            exec(open(path).read())
        finally:
            os.remove(path)
    return 0.02
bpy.app.timers.register(artist, persistent=True)`, s.path("artist.py")))
}

func (s *fixture) artist(code string) {
	_ = os.Rename(s.write("draft.py", code), s.path("artist.py"))
	s.until("the artist has edited", func() bool { return s.read("artist.py") == "" })
}

func TestWindow(t *testing.T) {
	s := withBlenderWindow(t)
	s.until("the new scene counts as saved", func() bool { return s.status().Get("hosts.0.unsaved").Raw == "false" })
	s.simulateArtist()

	s.run("the window knows of unsaved work", func(s *fixture) {
		s.do("vantage_checkpoint", args{"action": "save"})
		s.artist("pass")
		s.until("Blender would prompt", func() bool { return s.eval("bpy.data.is_dirty").Get("result").Bool() })
		s.do("vantage_save_scene_as", args{"path": "a.blend"})
		s.artist("pass")
		s.do("vantage_open_scene", args{"path": "a.blend"})
		s.artist(cube + "['by'] = 'artist'")
		s.fails(failure.Conflict, "vantage_open_scene", args{"path": "a.blend"})
	})
	s.run("each eval is one step for the artist", func(s *fixture) {
		for x := range 3 {
			s.eval(fmt.Sprintf("%s.location.x = %d", cube, x+1))
			s.eval(cube + ".location.x")
			s.artist("pass")
		}
		s.artist("bpy.ops.ed.undo(); bpy.ops.ed.undo()")
		s.is(cube+".location.x", "1.0")
		s.fails(failure.Conflict, "vantage_undo", nil)
	})
	s.run("the artist's edits survive", func(s *fixture) {
		for i, c := range []struct{ edit, read string }{
			{cube + ".location.y = %d.0; bpy.ops.ed.undo_push(message='Move')", cube + ".location.y"},
			{cube + ".location.z = %d.0", cube + ".location.z"},
			{cube + "['mine'] = %d.0", cube + "['mine']"},
			{"mcpSceneObj = bpy.context.scene; mcpSceneObj.frame_set(%d)", "float(mcpSceneObj.frame_current)"},
			{"bpy.data.materials.new('spare').roughness = 1 / %d", "float(round(1 / bpy.data.materials['spare'].roughness))"},
		} {
			want := fmt.Sprintf("%d.0", i+10)
			s.eval(cube + ".scale.x += 1")
			s.artist(fmt.Sprintf(c.edit, i+10))
			s.fails(failure.Conflict, "vantage_undo", nil)
			s.want(s.evalFails(cube+".scale.y = 9\n1 / 0"), "evidence.rolled_back", "true")
			s.eval(cube + ".scale.z = 9")
			s.artist("pass")
			s.do("vantage_undo", nil)
			s.fails(failure.Conflict, "vantage_undo", nil)
			s.is("["+c.read+", "+cube+".scale.yz]", "["+want+",[1.0,1.0]]")
		}
		s.artist("bpy.ops.object.mode_set(mode='EDIT'); bpy.ops.mesh.subdivide('EXEC_DEFAULT', True)")
		s.want(s.evalFails("bpy.ops.mesh.subdivide()\n1 / 0"), "evidence.rolled_back", "true")
		s.is("[len("+cube+".data.vertices), bpy.context.mode]", `[26,"EDIT_MESH"]`)
		s.artist("bpy.ops.object.mode_set(mode='OBJECT')")
	})
	s.run("edits wait for a drag, and reads do not", func(s *fixture) {
		s.eval("import sys\nsys.modules['vantage_bridge_launched.host'].current.artist.is_at_work = lambda: bpy.context.scene.get('dragging')")
		s.artist("bpy.context.scene['dragging'] = True")
		s.is("mcpSceneObj['dragging'] == 1", "true")
		host := s.source.driver.(*bridgeDriver).hosts.current(s.caller.Agent).host
		edit := bridge.Request{Method: "eval", Params: []byte(`{"code":"mcpSceneObj.name = 'edited'"}`), Wait: 200 * time.Millisecond}
		if _, err := host.Call(s.Context(), edit); !failure.Is(err, failure.BridgePipeBusy) {
			s.Errorf("an edit during a drag: %v", err)
		}
		s.artist("bpy.context.scene['dragging'] = False")
		s.is("mcpSceneObj.name", `"Scene"`)
	})
	s.run("runaway", runaway)
	s.run("changes without a keyframe", unkeyed)
	s.run("snapshot", snapshot)
	s.run("viewport", func(s *fixture) {
		if _, contrast := brightness(s.snapshot(args{"size": 128, "mode": "viewport"})); contrast < 50 {
			s.Errorf("the contrast is %.0f", contrast)
		}
	})
	s.run("import and restore", func(s *fixture) {
		s.do("vantage_save_scene_as", args{"path": "kept.blend"})
		s.do("vantage_save_scene_as", args{"path": "a.glb"})
		s.do("vantage_checkpoint", args{"action": "save", "name": "before import"})
		s.do("vantage_open_scene", args{"path": "a.glb", "discard": true})
		s.do("vantage_checkpoint", args{"action": "restore", "name": "before import"})
		s.is("bpy.path.basename(bpy.data.filepath)", `"kept.blend"`)
	})
	s.run("a restore keeps the artist's edits and file", restoreUnderTheArtist)
	s.run("reading is not writing", readingIsNotWriting)
	s.run("the artist's Edit Mode", func(s *fixture) {
		s.artist("bpy.ops.object.mode_set(mode='EDIT')")
		s.holds(s.eval("bpy.ops.mesh.primitive_cone_add()"), "note", "Object Mode")
		s.is("[bpy.context.mode, bpy.context.object.name, 'Cone' in bpy.data.objects]", `["EDIT_MESH","Cube",true]`)
		s.artist("bpy.ops.object.mode_set(mode='OBJECT')")
		s.is("len("+cube+".data.vertices)", "8")
	})
	s.run("presence", presence)
	s.run("quit", func(s *fixture) {
		s.eval("bpy.context.preferences.view.use_save_prompt = False")
		s.fails(failure.InvalidArguments, "vantage_quit", args{"discard": true})
		s.fails(failure.Conflict, "vantage_quit", nil)
		s.eval("bpy.context.preferences.view.use_save_prompt = True")
		s.want(s.do("vantage_quit", nil), "quit", "false")
		s.artist("pass")
		s.do("vantage_save_scene_as", args{"path": "last.blend"})
		// An edit that is next in line must not be told that it worked, and then be lost.
		host := s.source.driver.(*bridgeDriver).hosts.current(s.caller.Agent).host
		if result, err := host.Call(s.Context(), bridge.Request{Method: "quit"}); err != nil || string(result.Object) != `{"quit":true}` {
			s.Fatalf("quit: %v, %v", result, err)
		}
		edit := bridge.Request{Method: "eval", Params: []byte(`{"code":"mcpSceneObj.name = 'lost'"}`)}
		if _, err := host.Call(s.Context(), edit); !failure.Is(err, failure.BridgeUnavailable) {
			s.Errorf("an edit after quit: %v", err)
		}
		s.until("Blender has ended", func() bool { return !bridge.ProcessExists(host.PID) })
	})
}

func restoreUnderTheArtist(s *fixture) {
	s.reset()
	s.do("vantage_save_scene_as", args{"path": "shot.blend"})
	restore := args{"action": "restore", "name": s.eval(cube + ".location.x = 1").Get("checkpoint").Str}
	s.artist("pass")
	s.do("vantage_checkpoint", restore)
	s.eval(cube + ".location.x = 1")
	s.artist(cube + ".location.y = 2")
	s.holds(s.fails(failure.Conflict, "vantage_undo", nil), "next", "would take their edits away")
	s.eval(cube + ".location.z = 3")
	s.holds(s.fails(failure.Conflict, "vantage_checkpoint", restore), "message", "the artist")
	s.is(cube+".location", "[1.0,2.0,3.0]")

	restore["discard"] = true
	s.do("vantage_checkpoint", restore)
	s.is("["+cube+".location, bpy.path.basename(bpy.data.filepath)]", `[[0.0,0.0,0.0],"shot.blend"]`)
	s.until("Blender would prompt", func() bool { return s.eval("bpy.data.is_dirty").Get("result").Bool() })
	// This is what Ctrl+S does.
	s.artist("bpy.data.objects['Cube'].name = 'Saved'; bpy.ops.wm.save_mainfile()")
	s.do("vantage_open_scene", args{"path": "shot.blend", "discard": true})
	s.is("'Saved' in bpy.data.objects", "true")

	s.do("vantage_save_scene_as", args{"path": "other/film.blend"})
	delete(restore, "discard")
	s.holds(s.fails(failure.Conflict, "vantage_checkpoint", restore), "message", "film.blend")
}

func presence(s *fixture) {
	s.caller.Client = "Claude Code"
	s.do("vantage_eval", args{"code": cube + ".location.x = 4", "label": "Move the cube"})
	// The status bar's own function draws into a stand-in for its layout.
	shown := func() string {
		s.artist("pass")
		s.artist(fmt.Sprintf(`from unittest.mock import Mock
header = Mock()
bpy.types.STATUSBAR_HT_header.draw._draw_funcs[-1](header, None)
open(%q, 'w').write(str(header.mock_calls))`, s.path("shown")))
		return s.read("shown")
	}
	if text := shown(); !strings.Contains(text, "Claude Code: Move the cube at ") || !strings.Contains(text, "Pause Agents") {
		s.Errorf("the status bar has %s", text)
	}
	s.artist("bpy.ops.wm.vantage_pause_agents()")
	s.want(s.fails(failure.Conflict, "vantage_eval", args{"code": "bpy.ops.wm.vantage_pause_agents()"}), "evidence.paused", "true")
	s.fails(failure.Conflict, "vantage_undo", nil)
	s.want(s.status(), "hosts.0.paused", "true")
	if text := shown(); !strings.Contains(text, "Resume Agents") {
		s.Errorf("the status bar has %s", text)
	}
	s.artist("bpy.ops.wm.vantage_pause_agents()")
	s.holds(s.do("vantage_undo", nil), "undone", "Move the cube")
}

func TestAWindowStartsWithAScene(t *testing.T) {
	s := withBlenderWindow(t)
	s.do("vantage_save_scene_as", args{"path": "a.blend"})
	s.do("vantage_start", args{"scene": "a.blend", "new": true})
	s.is("bpy.path.basename(bpy.data.filepath)", `"a.blend"`)
}
