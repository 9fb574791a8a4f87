"""Describes one object, material, world, node group or collection, or the render settings."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import bpy
from mathutils import Vector

from . import reference, unkeyed, values
from .context import animated_parts
from .core.errors import Failure
from .core.job import Job
from .discovery import LISTED_ITEMS, brief
from .missing_files import is_missing
from .names import counted, near
from .nodes import usable_sockets
from .watch import path_of

COLLECTIONS = {
    "object": "objects",
    "material": "materials",
    "world": "worlds",
    "node_group": "node_groups",
    "collection": "collections",
}
LISTED_NODES = 200
# Members that say nothing about the scene, or that cost a search of all of it.
UNPROBED = frozenset(
    "rna_type original is_evaluated name_full tag use_extra_user is_embedded_data is_library_indirect "
    "is_runtime_data is_missing is_editable id_type session_uid preview bound_box matrix_basis matrix_local "
    "matrix_parent_inverse deep_hash paint_active_slot texture_paint_images texture_paint_slots".split()
)
# Members that a probe gives even at their defaults.
ESSENTIAL = frozenset(
    "location rotation_euler scale dimensions parent hide_render type materials "
    "energy color shadow_soft_size spot_size size lens sensor_width clip_start clip_end "
    "engine resolution_x resolution_y resolution_percentage fps filepath file_format film_transparent samples "
    "taa_render_samples use_denoising max_bounces device view_transform look exposure".split()
)


def probe(job: Job) -> dict[str, Any]:
    kind, everything = job.params.get("kind", "object"), job.params.get("all", False)
    if kind == "render":
        answer = render_settings(everything)
    else:
        block = find(kind, job.params.get("name"))
        answer = {"name": block.name, "access": f"bpy.data.{path_of(block)}", **describe_block(block, everything)}
        if kind == "object":
            answer.update(object_facts(block, everything))
        elif kind == "collection":
            answer["objects"] = counted(block.all_objects.keys())
            answer["world_bounds"] = world_bounds(block.all_objects[:])
        else:
            answer["used_by"] = counted(map(path_of, bpy.data.user_map(subset=[block])[block]))
    if not everything:
        answer["left_out"] = "Methods, and members that are empty or at their default; all=true gives them."
    return {member: values.encode(value) for member, value in answer.items()}


def find(kind: str, name: str | None) -> Any:
    scene = bpy.context.scene
    blocks = getattr(bpy.data, COLLECTIONS[kind])
    if not name:
        if block := {"world": scene.world, "collection": scene.collection}.get(kind):
            return block
        raise Failure("invalid_arguments", f"name the {kind} to probe", has=counted(blocks.keys()))
    if block := (scene.objects.get(name) if kind == "object" else None) or blocks.get(name):
        return block
    next_step = "Names are exact; vantage_scene_inventory finds objects by a part."
    if others := [other for other, collection in COLLECTIONS.items() if name in getattr(bpy.data, collection)]:
        next_step = f"Pass kind={others[0]!r} for the {others[0]} of that name."
    names = near(name, blocks.keys()) or blocks.keys()[:LISTED_ITEMS]
    raise Failure("invalid_arguments", f"no {kind} is named {name!r}", next_step, near=names)


def describe_block(block: Any, everything: bool) -> dict[str, Any]:
    facts = describe(block, everything)
    if block.library:
        facts["linked_from"] = block.library.filepath
    if is_missing(block):
        facts["missing"] = "Its library lacks it or cannot be found, so this is a placeholder. See vantage_audit."
    if animation := list(animated_properties(block)):
        facts["animation"] = animation[:LISTED_NODES]
    tree = block if isinstance(block, bpy.types.NodeTree) else getattr(block, "node_tree", None)
    if tree:
        facts.update(describe_tree(tree, everything))
    return facts


def object_facts(item: Any, everything: bool) -> dict[str, Any]:
    location, rotation, scale = item.matrix_world.decompose()
    facts = {
        "type": item.type,
        "world": {"location": brief(location), "rotation_euler": brief(rotation.to_euler()), "scale": brief(scale)},
        "data": item.data and describe_block(item.data, everything),
        "custom_properties": {key: brief(value) for key, value in item.items() if not key.startswith("cycles")},
        "collections": [collection.name for collection in item.users_collection],
        "children": brief(item.children),
    }
    if bounds := world_bounds([item]):
        facts["world_bounds"] = bounds
    for stack in ("modifiers", "constraints"):
        if entries := getattr(item, stack)[:LISTED_ITEMS]:
            facts[stack] = [members(entry, everything) for entry in entries]
    return facts


def world_bounds(objects: list[Any]) -> dict[str, Any] | None:
    shapes = [item for item in objects if any(item.dimensions)]
    corners = [item.matrix_world @ Vector(corner) for item in shapes for corner in item.bound_box]
    axes = list(zip(*corners, strict=True))
    return {"min": brief([*map(min, axes)]), "max": brief([*map(max, axes)])} if corners else None


def animated_properties(block: Any) -> Iterator[dict[str, Any]]:
    for prefix, part in animated_parts(block):
        for curve in unkeyed.curves_of(part.animation_data):
            keys = [brief(point.co) for point in curve.keyframe_points[:LISTED_ITEMS]]
            place = {"path": prefix + curve.data_path, "index": curve.array_index}
            yield {**place, "key_count": len(curve.keyframe_points), "keys": keys}
        for curve in part.animation_data.drivers:
            driver = curve.driver.expression if curve.driver.type == "SCRIPTED" else curve.driver.type
            yield {"path": prefix + curve.data_path, "index": curve.array_index, "driver": driver}


def describe_tree(tree: Any, everything: bool) -> dict[str, Any]:
    links = [
        f"{link.from_node.name}.outputs[{link.from_socket.name!r}] -> {link.to_node.name}.inputs[{link.to_socket.name!r}]"
        for link in tree.links[: 2 * LISTED_NODES]
    ]
    nodes = [describe_node(node, everything) for node in tree.nodes[:LISTED_NODES]]
    return {"node_count": len(tree.nodes), "nodes": nodes, "links": links}


def describe_node(node: Any, everything: bool) -> dict[str, Any]:
    common = bpy.types.Node.bl_rna.properties
    settings = {name: value for name, value in members(node, everything).items() if name not in common}
    if ramp := getattr(node, "color_ramp", None):
        settings["color_ramp"] = [[brief(stop.position), brief(stop.color)] for stop in ramp.elements]
    facts = {"name": node.name, "type": node.bl_idname, **settings, **({"mute": True} if node.mute else {})}
    facts["inputs"] = {
        key: "linked" if socket.is_linked else brief(getattr(socket, "default_value", None))
        for key, socket in usable_sockets(node.inputs).items()
    }
    facts["outputs"] = list(usable_sockets(node.outputs))
    if node.type in {"RGB", "VALUE"}:
        facts["value"] = brief(node.outputs[0].default_value)
    return facts


def render_settings(everything: bool) -> dict[str, Any]:
    scene = bpy.context.scene
    engine = {"CYCLES": "cycles", "BLENDER_WORKBENCH": "display"}.get(scene.render.engine, "eevee")
    answer = {
        "access": "mcpSceneObj",
        "camera": brief(scene.camera),
        "world": brief(scene.world),
        "frames": {"start": scene.frame_start, "end": scene.frame_end, "current": scene.frame_current},
        "view_layers": scene.view_layers.keys(),
    }
    for path in ("render", "render.image_settings", "view_settings", engine):
        answer[path] = describe(scene.path_resolve(path), everything)
    # Blender 5 keeps the compositor in a node group.
    tree = scene.compositing_node_group if bpy.app.version >= (5, 0) else scene.use_nodes and scene.node_tree
    if tree:
        answer["compositor"] = describe_tree(tree, everything)
    return answer


def describe(struct: Any, everything: bool) -> dict[str, Any]:
    uri = reference.type_uri(type(struct))
    methods = {"methods": struct.bl_rna.functions.keys()} if everything else {}
    return {"members": members(struct, everything), **methods, "reference": uri, "member_reference": uri + "/{member}"}


def members(struct: Any, everything: bool) -> dict[str, Any]:
    found = {}
    for member in struct.bl_rna.properties:
        # Blender 5 warns of each look at a member that it is about to drop.
        if (name := member.identifier) not in UNPROBED and not getattr(member, "is_deprecated", False):
            value = getattr(struct, name)
            if everything or name in ESSENTIAL or is_telling(member, value):
                found[name] = brief(value)
    return found


def is_telling(member: Any, value: Any) -> bool:
    """Whether a member's value says more than its page in the reference."""
    if member.identifier.startswith("visible_"):  # on in a new object, though some versions declare them off
        return not value
    if member.type == "POINTER":
        return bool(getattr(value, "name", None))
    if member.type == "COLLECTION":
        return len(value) > 0
    if getattr(member, "array_length", 0):
        return bool(list(value) != list(member.default_array))
    return bool(value != (member.default_flag if member.is_enum_flag else member.default))
