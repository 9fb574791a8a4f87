package scene

import (
	"fmt"
	"os"
	"testing"
)

func TestASnapshotLeavesAFluidsCacheAlone(t *testing.T) {
	s := withHeadlessBlender(t) // The bpy wheels cannot simulate fluids.
	s.build(fmt.Sprintf(`
fluid = bpy.data.objects['Cube'].modifiers.new('smoke', 'FLUID')
fluid.fluid_type = 'DOMAIN'
fluid.domain_settings.resolution_max, fluid.domain_settings.cache_directory = 8, %q
for frame in 1, 2:
    mcpSceneObj.frame_set(frame)`, s.path("cache")))
	list := fmt.Sprintf("import pathlib\nsorted(f'{p.name} {p.stat().st_mtime_ns}' for p in pathlib.Path(%q).rglob('*.*'))", s.path("cache"))
	before := s.eval(list).Get("result").Raw
	s.do("vantage_snapshot", args{"frames": "1-4", "size": 16})
	s.is(list, before)
}

func TestASnapshotRunsNoScriptOfALinkedFile(t *testing.T) {
	inEachBlender(t, func(s *fixture) {
		s.build(fmt.Sprintf(`
script = bpy.data.objects['Cube']['script'] = bpy.data.texts.new('rig.py')
script.write('open(%q, "w").close()')
script.use_module = True`, s.path("ran")))
		s.do("vantage_save_scene_as", args{"path": "rig.blend"})
		s.build("bpy.context.preferences.filepaths.use_scripts_auto_execute = True")
		s.do("vantage_import", args{"path": "rig.blend", "names": []string{"Cube"}, "link": true})
		s.do("vantage_snapshot", args{"size": 16})
		if _, err := os.Stat(s.path("ran")); err == nil {
			s.Error("the linked file's script ran")
		}
	})
}
