package scene

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/picture"
)

// endlessThirdFrame keeps a render at its third frame until it is cancelled.
const endlessThirdFrame = `
c = mcpSceneObj.cycles
c.use_adaptive_sampling = False
for frame, samples in (2, 4), (3, 2 ** 24), (4, 4):
    c.samples = samples
    c.keyframe_insert('samples', frame=frame)
mcpSceneObj.frame_set(1)
`

func (s *fixture) render(arguments args) gjson.Result {
	s.Helper()
	result := s.result("vantage_render", arguments)
	if len(result.Images) != 1 {
		s.Fatalf("the render has no sheet: %s", result.Object)
	}
	s.keep(result)
	return gjson.ParseBytes(result.Object)
}

// wantFiles checks everything that is below a folder, hidden files too.
func (s *fixture) wantFiles(folder, want string) {
	s.Helper()
	var names []string
	_ = fs.WalkDir(os.DirFS(s.path(folder)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return nil
	})
	if got := strings.Join(names, " "); got != want {
		s.Errorf("%s holds %q, want %q", folder, got, want)
	}
}

// renderUntil starts a render, and ends its call with the cause once so many pictures are done.
func (s *fixture) renderUntil(done float64, cause error, arguments args) error {
	s.Helper()
	tool, call, err := s.prepare("vantage_render", arguments)
	if err != nil {
		s.Fatal(err)
	}
	ctx, cancel := context.WithCancelCause(s.Context())
	defer cancel(nil)
	call.Progress = func(now, _ float64, message string) {
		if now >= done && strings.Contains(message, "left") {
			cancel(cause)
		}
	}
	_, err = tool.Run(ctx, call)
	return err
}

func TestRender(t *testing.T) { inEachBlender(t, rendering) }

func rendering(s *fixture) {
	s.run("frames are those of Blender's own animation", func(s *fixture) {
		s.build(fmt.Sprintf(`
cube = bpy.data.objects['Cube']
cube.keyframe_insert('location', frame=1)
cube.location.z = 2
cube.keyframe_insert('location', frame=3)
mcpSceneObj.timeline_markers.new('a', frame=1).camera = mcpSceneObj.camera
mcpSceneObj.timeline_markers.new('b', frame=3).camera = camera('Side', (0, -9, 0))
mcpSceneObj.frame_end, r.filepath = 3, %q
bpy.ops.render.render(animation=True)`, s.path("own")+"/"))
		answer := s.render(args{"path": "shot #1 {a}", "frames": "1-3"})
		s.want(answer, "[pictures,engine,files.2]", fmt.Sprintf(`[3,"CYCLES",%q]`, s.path("shot #1 {a}/0003.png")))
		s.wantFiles("shot #1 {a}", "0001.png 0002.png 0003.png")
		for _, name := range []string{"0001.png", "0002.png", "0003.png"} {
			s.wantAlike(name, s.picture("own/"+name), s.picture("shot #1 {a}/"+name))
		}

		s.render(args{"path": "named", "frames": 3, "cameras": []string{"Camera", "Side"}})
		s.wantAlike("the marker's camera, by name", s.picture("own/0003.png"), s.picture("named/Side_0003.png"))
		if picture.Changed(s.picture("named/Camera_0003.png"), s.picture("named/Side_0003.png")) < 0.05 {
			s.Error("the marker replaced the camera that was named")
		}
	})

	s.run("variants and cameras multiply, and passes stay below the path", func(s *fixture) {
		s.build(fmt.Sprintf("camera('../Side', (0, -9, 0))\nfile_output(*compositor()[:2], %q, '../../up')\nr.image_settings.file_format = 'OPEN_EXR'", s.path("leak")))
		s.do("vantage_checkpoint", args{"action": "save", "name": "day"})
		s.eval("bpy.data.lights[0].energy = 0")
		s.do("vantage_checkpoint", args{"action": "save", "name": "night"})
		s.render(args{"path": "variants", "checkpoints": []string{"day", "night"}, "cameras": []string{"Camera", "../Side"}, "percent": 200, "samples": 1})
		s.wantFiles("variants", "day_Camera_0001.exr day_Side_0001.exr night_Camera_0001.exr night_Side_0001.exr "+
			"passes/day_Camera_up_0001.png passes/day_Side_up_0001.png passes/night_Camera_up_0001.png passes/night_Side_up_0001.png")
		s.wantFiles("leak", "")

		answer, _ := s.look(args{"render": "variants", "size": 128})
		if levels := answer.Get("pictures.#.brightness").Array(); len(levels) != 4 || levels[0].Num <= levels[2].Num {
			s.Errorf("the day is not brighter than the night: %s", answer)
		}
		_, shown := s.look(args{"render": "variants/day_Camera_0001.exr", "size": 128})
		s.wantAlike("the linear frame and its pass", shown, s.picture("variants/passes/day_Camera_up_0001.png"))
		for path, want := range map[string]catalog.Category{"variants/passes": catalog.Reads, "own/0001.png": catalog.Writes} {
			if _, call, _ := s.prepare("vantage_snapshot", args{"render": path}); call.Category != want {
				s.Errorf("looking at %s is %s, want %s", path, call.Category, want)
			}
		}
	})

	s.run("no file is replaced without overwrite", func(s *fixture) {
		s.build("")
		s.render(args{"path": "twice"})
		s.write("twice/0002.png", "the artist's")
		s.fails(failure.Conflict, "vantage_render", args{"path": "twice"})
		s.fails(failure.Conflict, "vantage_render", args{"path": "twice", "frames": []int{0, 2}})
		s.wantFiles("twice", "0001.png 0002.png")
		s.holds(s.render(args{"path": "twice", "frames": []int{0, 2}, "overwrite": true}), "notes", "outside the scene's range")
		s.picture("twice/0002.png")
	})

	s.run("a movie", func(s *fixture) {
		s.build("if bpy.app.version >= (5, 0): r.image_settings.media_type = 'VIDEO'\nr.image_settings.file_format = 'FFMPEG'\nr.ffmpeg.format = 'MPEG4'")
		s.render(args{"path": "movie", "frames": "1-3"})
		s.wantFiles("movie", "0001.png 0002.png 0003.png movie_0001-0003.mp4")
		s.is(fmt.Sprintf("clip = bpy.data.movieclips.load(%q)\n[*clip.size, clip.frame_duration]", s.path("movie/movie_0001-0003.mp4")), "[64,36,3]")
	})

	s.run("cancelled, it resumes from its own copy", func(s *fixture) {
		s.build(endlessThirdFrame)
		arguments := args{"path": "resumed", "frames": "1-4"}
		if err := s.renderUntil(2, catalog.Cancellation("by the test"), arguments); !failure.Is(err, failure.Cancelled) || !strings.Contains(err.Error(), "2 of 4") {
			s.Fatalf("the cancelled render gave %v", err)
		}
		s.wantFiles("resumed", "0001.png 0002.png")
		s.want(s.status(), "renders.0.[state,done]", `["cancelled",2]`)

		first := s.picture("resumed/0001.png")
		kept, _ := os.Stat(s.path("resumed/0002.png"))
		os.Remove(s.path("resumed/0001.png"))
		s.eval("bpy.data.lights[0].energy = 0")
		s.fails(failure.Conflict, "vantage_render", args{"path": "resumed", "frames": "3-4"})
		// The scene's copy cannot be made quick again, but the plan's number of samples can.
		job := s.source.jobs.Into(s.path("resumed"))[0]
		plan := filepath.Join(s.home.Path("renders"), job.ID, "plan.json")
		text, _ := os.ReadFile(plan)
		if err := os.WriteFile(plan, []byte(strings.Replace(string(text), `"frame":3`, `"frame":4`, 1)), 0o600); err != nil {
			s.Fatal(err)
		}
		s.want(s.as("bob").render(arguments), "[resumed,files.#]", "[true,4]")
		s.wantAlike("the frame that was missing", first, s.picture("resumed/0001.png"))
		s.wantAlike("a frame that was not begun", first, s.picture("resumed/0004.png"))
		if now, _ := os.Stat(s.path("resumed/0002.png")); !os.SameFile(kept, now) {
			s.Error("a finished frame was rendered again")
		}
	})

	s.run("it outlives its call and its hub", func(s *fixture) {
		s.build(endlessThirdFrame)
		_ = s.renderUntil(2, context.Canceled, args{"path": "outlives", "frames": "1-4"})
		s.is("6 * 7", "42")
		next := New(Options{Home: s.home})
		defer next.Close()
		work := next.Work()
		if len(work) != 1 || work[0].Done < 2 || work[0].Caller.Agent != "ada" {
			s.Fatalf("the next hub lists %+v", work)
		}
		stranger := s.as("eve")
		stranger.caller.Principal.Name = "bot"
		stranger.fails(failure.Conflict, "vantage_render", args{"path": "outlives"})
		stranger.want(stranger.status(), "renders", "")
		if thumbnail, err := next.Thumbnail(work[0].ID, next.Renders()[0].Previews[1].Index); err != nil || len(thumbnail) == 0 {
			s.Errorf("the second frame has no thumbnail: %v", err)
		}
		if err := work[0].Cancel(); err != nil || len(next.Work()) > 0 {
			s.Errorf("after a cancel (%v), this is running: %+v", err, next.Work())
		}
		s.wantFiles("outlives", "0001.png 0002.png")
	})

	s.run("failures name their cause", func(s *fixture) {
		s.build("bpy.data.objects.remove(mcpSceneObj.camera)")
		s.holds(s.fails(failure.InvalidArguments, "vantage_render", args{"path": "none"}), "message", "no active camera")
		s.holds(s.fails(failure.InvalidArguments, "vantage_render", args{"path": "none", "cameras": []string{"Cube"}}), "message", "no camera is named")
		s.build("")
		// A folder in the place of the second frame's file stands in for any write that fails.
		if err := os.MkdirAll(s.path("blocked/0002.png/inside"), 0o700); err != nil {
			s.Fatal(err)
		}
		s.holds(s.fails(failure.ToolFailed, "vantage_render", args{"path": "blocked", "frames": "1-2", "overwrite": true}), "message", "1 of 2 pictures are finished")
		s.wantFiles("blocked", "0001.png")
		os.RemoveAll(s.path("blocked/0002.png"))
		s.want(s.render(args{"path": "blocked"}), "files.#", "2")
	})
}

func TestPicturesThatAreRefusedAtOnce(t *testing.T) {
	s := newFixture(t, Options{})
	s.write("file", "")
	for _, test := range []struct {
		tool      string
		arguments args
		token     failure.Token
	}{
		{"vantage_render", args{"path": "out", "frames": "1-10001"}, failure.TooLarge},
		{"vantage_render", args{"path": "out", "frames": "1-5001", "cameras": []string{"a", "b"}}, failure.TooLarge},
		{"vantage_render", args{"path": "out", "frames": "24-1"}, failure.InvalidArguments},
		{"vantage_render", args{"path": "out", "checkpoints": []string{"a", "a"}}, failure.InvalidArguments},
		{"vantage_render", args{"path": "file"}, failure.InvalidArguments},
		{"vantage_render", args{"path": ""}, failure.InvalidArguments},
		{"vantage_snapshot", args{"frames": "1-19", "compare": "a"}, failure.TooLarge},
		{"vantage_snapshot", args{"view": "top", "camera": "a"}, failure.InvalidArguments},
		{"vantage_snapshot", args{"render": "out", "frames": 2}, failure.InvalidArguments},
	} {
		if _, _, err := s.prepare(test.tool, test.arguments); !failure.Is(err, test.token) {
			t.Errorf("%s %v: %v, want %s", test.tool, test.arguments, err, test.token)
		}
	}
}
