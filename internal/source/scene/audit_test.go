package scene

import "testing"

func TestPaintedMeshesAreNoDuplicates(t *testing.T) {
	inEachBlender(t, func(s *fixture) {
		s.eval(`
for name in 'Twin', 'Coloured', 'Weighted':
    mesh = bpy.data.meshes['Cube'].copy()
    mesh.name = name
    mcpSceneObj.collection.objects.link(bpy.data.objects.new(name, mesh))
bpy.data.meshes['Coloured'].color_attributes.new('paint', 'BYTE_COLOR', 'CORNER').data[0].color = (1, 0, 0, 1)
bpy.data.objects['Weighted'].vertex_groups.new().add([0], 0.5, 'REPLACE')`)
		s.want(s.do("vantage_audit", nil), `problems.#(kind=="duplicate_data").examples.#.copies`, "[2]")
	})
}
