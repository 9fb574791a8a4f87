"""Finds what is broken, wasteful or heavy in the open file, and says how to mend it."""

from __future__ import annotations

import array
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import bpy

from . import missing_files
from .context import animated_parts, data_collections
from .core.job import Job
from .visibility import rendered_objects
from .watch import path_of

EXAMPLES = 5
# Missing files are mended one by one, so more of them are listed.
FILE_EXAMPLES = 50
HEAVY_FACES = 1_000_000
HEAVY_PIXELS = 8192 * 4096
HEAVY_FILE_BYTES = 30 << 20
HEAVY_PARTICLES = 100_000
SHAPES = {"MESH", "CURVE", "SURFACE", "FONT", "META", "ARMATURE"}
NEVER_ORPHANS = {"scenes", "screens", "window_managers", "workspaces", "libraries", "brushes", "palettes", "texts"}
NUMBERED = re.compile(r"\.\d{3,}$")
FIXES = {
    "missing_library": "Set bpy.data.libraries[name].filepath to found_at or the right file, then call its reload().",
    "missing_linked_data": "Mend its library, or find what it is called there now. Until then it is a placeholder.",
    "missing_file": "Set the data-block's filepath to found_at or the right file.",
    "no_camera": "Set mcpSceneObj.camera to a camera object.",
    "invalid_driver": "Give its variables a target, correct its expression, or remove it with driver_remove(path).",
    "negative_scale": "It turns normals inside out in exports. Apply the scale, then recalculate the normals.",
    "unapplied_scale": "It distorts bevels, physics and exports. Use bpy.ops.object.transform_apply(scale=True).",
    "hidden_in_viewport_only": "It renders though the artist cannot see it. Show it, or set hide_render.",
    "hidden_in_render_only": "The artist sees it, but it does not render. Clear hide_render on it or its collection.",
    "duplicate_data": "Keep the first, and call user_remap(first) on each of the others.",
    "orphaned_data": "Nothing uses it, so a reload drops it. Set use_fake_user to keep it, or remove it.",
    "heavy_geometry": "Lower the render levels of its subdivision, or decimate it.",
    "heavy_texture": "Use a smaller image, or limit textures under the scene's Simplify.",
    "heavy_particles": "Lower the count of particles or of their children.",
}

Finding = tuple[str, Any]


def audit(_: Job) -> dict[str, Any]:
    objects, rendered = bpy.context.scene.objects[:], rendered_objects()
    faces = {item: render_faces(item) for item in rendered if item.type == "MESH"}
    found = defaultdict(list)
    for findings in (
        missing_files.find(),
        no_camera(objects),
        invalid_drivers(),
        odd_scales(objects),
        half_hidden(rendered),
        duplicates(),
        orphans(),
        heavy(faces),
    ):
        for kind, example in findings:
            found[kind].append(example)
    problems = [
        {"kind": kind, "count": len(found[kind]), "examples": found[kind][: example_count(kind)], "fix": fix}
        for kind, fix in FIXES.items()
        if kind in found
    ]
    heaviest = {item.name: count for item, count in Counter(faces).most_common(3)}
    weight = {"objects": len(objects), "render_faces": sum(faces.values()), "most_faces": heaviest}
    return {"problems": problems, "weight": weight}


def example_count(kind: str) -> int:
    return FILE_EXAMPLES if kind in {"missing_library", "missing_file"} else EXAMPLES


def no_camera(objects: list[Any]) -> Iterator[Finding]:
    scene = bpy.context.scene
    if not scene.camera and not any(marker.camera for marker in scene.timeline_markers):
        yield "no_camera", {"cameras_in_scene": [item.name for item in objects if item.type == "CAMERA"][:EXAMPLES]}


def invalid_drivers() -> Iterator[Finding]:
    for _, blocks in data_collections():
        for block in blocks[:]:
            for prefix, part in animated_parts(block):
                for curve in part.animation_data.drivers:
                    if why := driver_fault(part, curve):
                        yield "invalid_driver", {"data": path_of(block), "path": prefix + curve.data_path, "why": why}


def driver_fault(owner: Any, curve: Any) -> str:
    """Blender's own flags are set only for drivers that it has evaluated."""
    driver = curve.driver
    if not resolves(owner, curve.data_path):
        return "the driven property does not exist"
    for variable in driver.variables:
        if variable.type == "CONTEXT_PROP":
            continue
        if not all(target.id for target in variable.targets):
            return f"the variable {variable.name} has no target"
        target = variable.targets[0]
        if variable.type == "SINGLE_PROP" and not resolves(target.id, target.data_path):
            return f"the variable {variable.name} reads {target.data_path!r}, which does not exist"
    if driver.type == "SCRIPTED" and not driver.is_simple_expression and bpy.app.autoexec_fail:
        return f"{driver.expression!r} is Python, and the file's scripts are off"
    return "" if driver.is_valid and curve.is_valid else f"{driver.expression!r} cannot be evaluated"


def resolves(block: Any, path: str) -> bool:
    try:
        block.path_resolve(path)
    except ValueError:
        return False
    return True


def odd_scales(objects: list[Any]) -> Iterator[Finding]:
    for item in objects:
        scale = item.scale[:]
        if scale != (1, 1, 1) and item.type in SHAPES and not item.library:
            if min(scale) < 0:
                yield "negative_scale", item.name
            elif max(abs(each - 1) for each in scale) > 1e-4:
                yield "unapplied_scale", item.name


def half_hidden(rendered: set[Any]) -> Iterator[Finding]:
    for item in bpy.context.view_layer.objects[:]:
        is_visible = item.visible_get()
        # Cameras, rigs and plain empties never show in a render.
        if is_visible != (item in rendered) and (
            item.type not in {"CAMERA", "ARMATURE", "EMPTY", "LATTICE"} or item.instance_collection
        ):
            yield "hidden_in_render_only" if is_visible else "hidden_in_viewport_only", item.name


def duplicates() -> Iterator[Finding]:
    meshes, materials, images = (
        [block for block in blocks[:] if block.users and not block.library]
        for blocks in (bpy.data.meshes, bpy.data.materials, bpy.data.images)
    )
    weighted = {item.data for item in bpy.data.objects[:] if item.vertex_groups}
    # The cheap test comes first, so that few meshes and materials have to be read in full.
    for groups in (
        alike(
            meshes,
            lambda mesh: (len(mesh.vertices), len(mesh.loops), *mesh.materials),
            lambda mesh: (mesh_content(mesh), mesh in weighted and weights(mesh)),
        ),
        alike(materials, lambda material: NUMBERED.sub("", material.name), material_content),
        alike([image for image in images if image.source == "FILE" and image.filepath], image_content),
    ):
        for group in groups:
            yield "duplicate_data", {"same": [path_of(block) for block in group[:EXAMPLES]], "copies": len(group)}


def alike(blocks: Iterable[Any], *keys: Callable[[Any], Hashable]) -> list[list[Any]]:
    groups = [list(blocks)]
    for key in keys:
        parts = defaultdict(list)
        for number, group in enumerate(groups):
            for block in group:
                parts[number, key(block)].append(block)
        groups = [group for group in parts.values() if len(group) > 1]
    return groups


def mesh_content(mesh: Any) -> Hashable:
    columns = [(mesh.vertices, "co", "f", 3), (mesh.loops, "vertex_index", "i", 1)]
    columns += [(mesh.polygons, "material_index", "i", 1), *((each.data, "uv", "f", 2) for each in mesh.uv_layers)]
    columns += [(each.data, "color", "f", 4) for each in mesh.color_attributes]
    hashes = []
    for items, member, code, width in columns:
        values = array.array(code, bytes(4 * width * len(items)))
        items.foreach_get(member, values)
        hashes.append(hash(values.tobytes()))
    return mesh.shape_keys, *hashes


def weights(mesh: Any) -> Hashable:
    return tuple((vertex.index, each.group, each.weight) for vertex in mesh.vertices for each in vertex.groups)


def material_content(material: Any) -> Hashable:
    tree = material.node_tree
    content: list[Any] = [material.diffuse_color[:]]
    for node in tree.nodes if tree else ():
        own = [each.identifier for each in node.bl_rna.properties if each.identifier not in node.bl_rna.base.properties]
        values = [*(getattr(node, name) for name in own), *(getattr(s, "default_value", 0) for s in node.inputs)]
        content += [node.bl_idname, node.mute, *(comparable(value) for value in values)]
    for link in tree.links if tree else ():
        content += [link.from_node.name, link.from_socket.identifier, link.to_node.name, link.to_socket.identifier]
    return tuple(content)


def comparable(value: Any) -> Hashable:
    if isinstance(value, bpy.types.ColorRamp):
        return tuple((stop.position, *stop.color) for stop in value.elements)
    if isinstance(value, bpy.types.TexMapping | bpy.types.ColorMapping | bpy.types.ImageUser):
        return None  # each texture node has its own, which says nothing about its look
    return tuple(value) if hasattr(value, "__len__") else value


def image_content(image: Any) -> Hashable:
    # An image that is packed or was painted on may no longer be what its file holds.
    own_pixels = image if image.is_dirty else image.packed_file and hash(image.packed_file.data)
    return os.path.normpath(bpy.path.abspath(image.filepath)), image.colorspace_settings.name, own_pixels


def orphans() -> Iterator[Finding]:
    for name, blocks in data_collections():
        for block in () if name in NEVER_ORPHANS else blocks[:]:
            if not block.users and getattr(block, "type", "") not in {"RENDER_RESULT", "COMPOSITING"}:
                yield "orphaned_data", path_of(block)


def render_faces(item: Any) -> int:
    """Estimates the faces in a render, which may have more subdivision than the viewport."""
    faces: int = len(item.data.polygons)
    for modifier in item.modifiers[:]:
        if modifier.show_render and modifier.type in {"SUBSURF", "MULTIRES"}:
            faces *= 4**modifier.render_levels
        elif modifier.show_render and modifier.type == "ARRAY" and modifier.fit_type == "FIXED_COUNT":
            faces *= modifier.count
    return faces


def heavy(faces: dict[Any, int]) -> Iterator[Finding]:
    for item, count in Counter(faces).most_common():
        if count >= HEAVY_FACES:
            yield "heavy_geometry", {"object": item.name, "render_faces": count}
        for system in item.particle_systems[:]:
            settings = system.settings
            children = 1 if settings.child_type == "NONE" else settings.rendered_child_count
            if settings.count * children >= HEAVY_PARTICLES:
                yield "heavy_particles", {"object": item.name, "particles": settings.count * children}
    for image in bpy.data.images:
        if image.users and (weight := image_weight(image)):
            yield "heavy_texture", {"data": path_of(image), **weight}


def image_weight(image: Any) -> dict[str, Any]:
    """Asking an image for its size would load it, so one that is not loaded is judged by its file."""
    if image.has_data or image.source == "GENERATED":
        size = image.size[:] if image.has_data else (image.generated_width, image.generated_height)
        return {"size": size} if size[0] * size[1] >= HEAVY_PIXELS else {}
    path = bpy.path.abspath(image.filepath, library=image.library)
    length = image.packed_file.size if image.packed_file else os.path.getsize(path) if os.path.isfile(path) else 0
    return {"file_bytes": length} if length >= HEAVY_FILE_BYTES and image.source != "MOVIE" else {}
