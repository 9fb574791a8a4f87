package scene

import (
	"os"
	"testing"

	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
)

func TestAnOutdatedAddOnGetsNoArgumentThatItWouldIgnore(t *testing.T) {
	s := withHeadlessBlender(t)
	s.do("vantage_object_probe", args{"kind": "world"})

	path := bridge.Announcements(s.home.Path("hosts"))[0].Path
	announced, _ := os.ReadFile(path)
	announced, _ = sjson.DeleteBytes(announced, "revision")
	if err := os.WriteFile(path, announced, 0o600); err != nil {
		t.Fatal(err)
	}
	s.source.Close()
	s.source = New(s.source.driver.(*bridgeDriver).options)

	s.holds(s.fails(failure.UnknownTool, "vantage_save_scene_as", args{"path": "out/cube.obj", "names": []string{"Cube"}}), "next", "install blender")
	s.wantFiles("out", "")
	s.fails(failure.UnknownTool, "vantage_object_probe", args{"kind": "world"})
	s.do("vantage_object_probe", args{"kind": "object", "name": "Cube"})
	s.do("vantage_save_scene_as", args{"path": "out/all.obj", "selected": false})
}
