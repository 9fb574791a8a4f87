"""Names what an interchange format cannot hold, since exporters drop it without a word."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import bpy

from .names import counted


class Format(NamedTuple):
    """What Blender's exporter keeps, beyond the shapes of meshes."""

    lights: tuple[str, ...] = ()
    cameras: bool = False
    materials: bool = False
    animation: bool = False
    world: bool = False


ALL_LIGHTS = ("POINT", "SUN", "SPOT", "AREA")
GLTF = Format(("POINT", "SUN", "SPOT"), cameras=True, materials=True, animation=True)
USD = Format(ALL_LIGHTS, cameras=True, materials=True, animation=True, world=bpy.app.version >= (4, 2))
FORMATS = {
    ".obj": Format(materials=True),
    ".fbx": Format(ALL_LIGHTS, cameras=True, materials=True, animation=True),
    ".dae": Format(ALL_LIGHTS, cameras=True, materials=True, animation=True),
    ".x3d": Format(("POINT", "SUN", "SPOT"), cameras=True, materials=True),
    ".abc": Format(cameras=True, animation=True),
    **dict.fromkeys((".glb", ".gltf"), GLTF),
    **dict.fromkeys((".usd", ".usda", ".usdc", ".usdz"), USD),
}
# The nodes that exporters translate. Any other that feeds a material's output is dropped with its effect.
KEPT_NODES = frozenset(
    """OUTPUT_MATERIAL BSDF_PRINCIPLED TEX_IMAGE NORMAL_MAP UVMAP TEX_COORD MAPPING REROUTE RGB VALUE SEPRGB
    SEPARATE_COLOR VERTEX_COLOR""".split()
)
UNEXPORTED_TYPES = {"VOLUME", "GPENCIL", "GREASEPENCIL", "SPEAKER", "LIGHT_PROBE"}


def find(suffix: str, objects: set[Any], options: dict[str, Any]) -> list[dict[str, Any]]:
    kept = FORMATS.get(suffix, Format())
    if kept is USD and not options.get("export_animation"):
        kept = kept._replace(animation=False)
    lost = defaultdict(list)
    for what, name in each_loss(kept, objects):
        lost[what].append(name)
    return [{"what": what, **counted(names)} for what, names in sorted(lost.items())]


def each_loss(kept: Format, objects: set[Any]) -> Iterator[tuple[str, str]]:
    for item in objects:
        if item.type == "LIGHT" and item.data.type not in kept.lights:
            yield f"{item.data.type.lower()} lights", item.name
        elif item.type == "CAMERA" and not kept.cameras:
            yield "cameras", item.name
        elif item.type in UNEXPORTED_TYPES:
            yield f"{item.type.lower()} objects", item.name
        if item.animation_data and item.animation_data.action and not kept.animation:
            yield "animation", item.name
    for material in {slot.material for item in objects for slot in item.material_slots} - {None}:
        if not kept.materials:
            yield "materials", material.name
        elif nodes := sorted({node.name for node in feeding_nodes(material) if node.type not in KEPT_NODES}):
            yield "procedural and other shader nodes, unless baked to images", f"{material.name}: {', '.join(nodes)}"
    world = bpy.context.scene.world
    if world and not kept.world and gives_light(world):
        yield "the world's light", world.name


def gives_light(world: Any) -> bool:
    nodes = feeding_nodes(world)
    if not nodes:
        return any(world.color)
    inputs = [node.inputs for node in nodes if node.type in {"BACKGROUND", "EMISSION"}]
    return any(node.type == "GROUP" for node in nodes) or any(
        (color.is_linked or any(color.default_value[:3])) and (strength.is_linked or strength.default_value > 0)
        for color, strength, *_ in inputs
    )


def feeding_nodes(owner: Any) -> set[Any]:
    """Returns the nodes that a material's or world's output depends on."""
    if not owner.node_tree or (bpy.app.version < (5, 0) and not owner.use_nodes):
        return set()
    sources = defaultdict(set)
    for link in owner.node_tree.links:
        sources[link.to_node].add(link.from_node)
    found, latest = set(), {owner.node_tree.get_output_node("ALL")} - {None}
    while latest:
        found |= latest
        latest = {source for node in latest for source in sources[node]} - found
    return found
