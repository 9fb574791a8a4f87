package scene

import "github.com/vantage-mcp/vantage-mcp/internal/data/failure"

// settings is all that a snapshot could leave changed.
const settings = `str([[(p.identifier, str(getattr(each, p.identifier))) for p in each.bl_rna.properties if p.type not in ('POINTER', 'COLLECTION')]
    for each in (mcpSceneObj, mcpSceneObj.render, mcpSceneObj.render.image_settings, mcpSceneObj.cycles)]
    + [mcpSceneObj.camera, bpy.data.scenes.keys(), bpy.data.objects.keys(), bpy.data.cameras.keys(), bpy.data.images.keys(), bpy.data.worlds.keys()])`

func snapshot(s *fixture) {
	s.reset()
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
