package scene

import (
	"fmt"
	"os"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// interruptAtFrameTwo leaves an unfinished render that was allowed to overwrite. A folder in the place of a frame stops it.
func (s *fixture) interruptAtFrameTwo(folder string) {
	s.Helper()
	if err := os.MkdirAll(s.path(folder+"/0002.png/inside"), 0o700); err != nil {
		s.Fatal(err)
	}
	s.write(folder+"/0003.png", "an older frame")
	stopped := s.fails(failure.ToolFailed, "vantage_render", args{"path": folder, "frames": "0-3", "overwrite": true})
	s.holds(stopped, "next", "only path")
	os.RemoveAll(s.path(folder + "/0002.png"))
}

func TestResume(t *testing.T) { inEachBlender(t, resume) }

func resume(s *fixture) {
	s.run("an earlier overwrite does not cover later work", func(s *fixture) {
		s.build("")
		s.interruptAtFrameTwo("retouched")
		s.write("retouched/0001.png", "the artist's")
		s.holds(s.fails(failure.Conflict, "vantage_render", args{"path": "retouched"}), "message", "0001.png")
		if s.read("retouched/0001.png") != "the artist's" {
			s.Fatal("the retouched frame was replaced")
		}
		os.Remove(s.path("retouched/0001.png"))
		s.want(s.render(args{"path": "retouched"}), "[resumed,files.#]", "[true,4]")
		s.picture("retouched/0003.png")
	})

	s.run("a texture that has changed would mix two versions", func(s *fixture) {
		s.build(fmt.Sprintf("bpy.data.images.load(%q).use_fake_user = True", s.write("wood.png", "oak")))
		s.interruptAtFrameTwo("textured")
		s.write("wood.png", "walnut")
		s.holds(s.fails(failure.Conflict, "vantage_render", args{"path": "textured"}), "message", "wood.png has changed")
		s.wantFiles("textured", "0000.png 0001.png 0003.png")
	})

	s.run("a result whose files are gone is not given", func(s *fixture) {
		s.build("")
		s.render(args{"path": "gone"})
		os.Remove(s.home.Path("renders", s.source.jobs.Into(s.path("gone"))[0].ID, "delivered"))
		os.Remove(s.path("gone/0001.png"))
		s.want(s.render(args{"path": "gone"}), "resumed", "")
		s.wantFiles("gone", "0001.png")
	})
}

func TestAFolderMayBeNamedRender(t *testing.T) {
	s := newFixture(t, Options{})
	if _, _, err := s.prepare("vantage_snapshot", args{"render": "render", "frames": 2}); !failure.Is(err, failure.InvalidArguments) {
		t.Errorf("frames is ignored without a word: %v", err)
	}
	if _, _, err := s.prepare("vantage_snapshot", args{"render": "render", "mode": "render"}); err != nil {
		t.Error(err)
	}
}
