"""Builds, lights, changes, photographs and saves a scene in Blender.

Run it in an empty folder: vantage-mcp run still_life.py
It writes still_life.png and still_life.blend there. Under the default policy,
its calls wait for the owner: vantage-mcp approve ID --source --for script
"""

import asyncio
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    # Every script has this function.
    async def call_tool(name: str, params: dict[str, Any] | None = None) -> Any: ...


BUILD = """
for item in list(mcpSceneObj.objects):
    bpy.data.objects.remove(item)
mcpSceneObj.render.engine = "CYCLES"  # which is quick without a graphics card

def finish(name, color, roughness=0.4):
    item = bpy.context.object
    item.name = name
    material = bpy.data.materials.new(name)
    material.use_nodes = True
    shader = next(node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
    shader.inputs["Base Color"].default_value = (*color, 1)
    shader.inputs["Roughness"].default_value = roughness
    item.data.materials.append(material)

def aim(item, at):
    item.rotation_euler = (Vector(at) - item.location).to_track_quat("-Z", "Y").to_euler()

bpy.ops.mesh.primitive_plane_add(size=60)
finish("Table", (0.5, 0.5, 0.5), roughness=0.8)
bpy.ops.mesh.primitive_uv_sphere_add(location=(-2.3, 0, 1))
bpy.ops.object.shade_smooth()
finish("Ball", (0.8, 0.05, 0.03), roughness=0.2)
bpy.ops.mesh.primitive_monkey_add(location=(0, 0, 1))
finish("Monkey", (0.9, 0.6, 0.1))
bpy.ops.mesh.primitive_cone_add(location=(2.3, 0, 1))
finish("Cone", (0.05, 0.2, 0.8))

bpy.ops.object.light_add(type="AREA", location=(-3, -4, 6))
key = bpy.context.object
key.name, key.data.energy, key.data.size = "Key", 100, 3
aim(key, (0, 0, 1))

bpy.ops.object.camera_add(location=(0, -11, 4))
mcpSceneObj.camera = bpy.context.object
aim(mcpSceneObj.camera, (0, 0, 0.9))
"""
ENERGY = "mcpSceneObj.objects['Key'].data.energy"


async def main() -> dict[str, Any]:
    # A Blender of its own, so that a scene which is open elsewhere stays as it is.
    host = await call_tool("vantage_start", {"headless": True, "new": True})
    await call_tool("vantage_eval", {"code": BUILD})

    inventory = await call_tool("vantage_scene_inventory", {})
    assert inventory["counts"] == {"cameras": 1, "lights": 1, "nodes": 4}, inventory
    key = await call_tool("vantage_object_probe", {"name": "Key"})
    dim = await call_tool("vantage_snapshot", {"size": 128})

    # Change the light, and prove it twice: by reading it back, and by the picture.
    energy = key["data"]["members"]["energy"] * 10
    change = await call_tool("vantage_eval", {"code": f"{ENERGY} = {energy}"})
    assert change["scene_changed"]
    proof = await call_tool("vantage_eval_json", {"code": f"mcp_result({ENERGY})"})
    assert proof["result"] == energy, proof
    lit = await call_tool("vantage_snapshot", {"samples": 32, "path": "still_life.png"})
    assert lit["brightness"] > dim["brightness"] + 0.1, (dim, lit)

    saved = await call_tool("vantage_save_scene_as", {"path": "still_life.blend"})
    await call_tool("vantage_open_scene", {"path": "still_life.blend"})
    reopened = await call_tool("vantage_eval", {"code": ENERGY})
    assert reopened["result"] == energy, reopened
    await call_tool("vantage_quit", {})

    return {
        "blender": host["version"],
        "brightness": [dim["brightness"], lit["brightness"]],
        "picture": lit["saved"],
        "scene": saved["saved"],
    }


asyncio.run(main())
