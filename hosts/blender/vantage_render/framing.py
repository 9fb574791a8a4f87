"""Places a camera of the snapshot's own, so that it shows an object or the whole scene."""

from __future__ import annotations

from typing import Any, NamedTuple

import bpy
from mathutils import Matrix, Vector

VISIBLE_TYPES = {
    "MESH",
    "CURVE",
    "CURVES",
    "SURFACE",
    "META",
    "FONT",
    "VOLUME",
    "POINTCLOUD",
    "GPENCIL",
    "GREASEPENCIL",
}
# Where the camera is, seen from what it looks at. The names are those of Blender's own views.
DIRECTIONS = {
    "front": (0, -1, 0),
    "back": (0, 1, 0),
    "left": (-1, 0, 0),
    "right": (1, 0, 0),
    "top": (0, -1e-4, 1),
    "bottom": (0, -1e-4, -1),
    "corner": (1, -1, 0.7),
}
HALF_SENSOR = 18
NORMAL_LENS, WIDE_LENS, LONGEST_LENS = 50, 20, 5000
MARGIN = 1.15


class Pose(NamedTuple):
    matrix: Any
    lens: float
    clip_start: float
    clip_end: float


def find_pose(scene: Any, focus: str | None, view: str | list[float]) -> Pose:
    """A view is the name of a side, from which the camera backs off until all fits, or a place, at which it zooms."""
    subjects = subjects_of(scene, focus)
    corners = corners_of(subjects)
    low, high = (Vector(map(pick, zip(*corners, strict=True))) for pick in (min, max))
    center, radius = (low + high) / 2, max((high - low).length / 2, 1e-4)
    toward_camera = Vector(DIRECTIONS[view]) if isinstance(view, str) else Vector(view) - center
    if toward_camera.length == 0:
        toward_camera = Vector(DIRECTIONS["front"]) * 1e-4
    rotation = toward_camera.to_track_quat("Z", "Y")

    # For each corner: how far it is from the picture's middle, scaled to the longer side, and how near the camera.
    width, height = scene.render.resolution_x, scene.render.resolution_y
    longer, to_camera = max(width, height), rotation.inverted()
    seen = [to_camera @ (corner - center) for corner in corners]
    extents = [(MARGIN * max(abs(x) * longer / width, abs(y) * longer / height, 1e-6), z) for x, y, z in seen]
    if isinstance(view, str):
        lens = float(NORMAL_LENS)
        distance = max(offset * lens / HALF_SENSOR + nearness for offset, nearness in extents)
    else:
        distance = toward_camera.length
        fitting = min(HALF_SENSOR * (distance - nearness) / offset for offset, nearness in extents)
        lens = min(max(fitting, WIDE_LENS), LONGEST_LENS)

    location = center + toward_camera.normalized() * distance
    clip_start = distance / 1000
    if focus and is_covered(scene, subjects, location, center):
        clip_start = max(clip_start, 0.99 * (distance - max(nearness for _, nearness in extents)))
    matrix = Matrix.Translation(location) @ rotation.to_matrix().to_4x4()
    return Pose(matrix, lens, clip_start, max(1000, 10 * (distance + radius)))


def subjects_of(scene: Any, focus: str | None) -> set[Any]:
    if not focus:
        return {item for item in scene.objects if not item.hide_render}
    if item := scene.objects.get(focus):
        return {item, *item.children_recursive}
    return set(bpy.data.collections[focus].all_objects)


def corners_of(subjects: set[Any]) -> list[Any]:
    """Returns the corners of the bounding boxes, with modifiers and instances."""
    corners = [
        instance.matrix_world @ Vector(corner)
        for instance in bpy.context.evaluated_depsgraph_get().object_instances
        if instance.object.type in VISIBLE_TYPES and (instance.parent or instance.object).original in subjects
        for corner in instance.object.bound_box
    ]
    # A light or an empty has no size, and an object that is hidden in the viewport is not evaluated.
    places = [item.matrix_world.translation for item in subjects] or [Vector()]
    return corners or [place + Vector((side,) * 3) for place in places for side in (-1, 1)]


def is_covered(scene: Any, subjects: set[Any], location: Any, center: Any) -> bool:
    """Reports whether something else, such as a wall, is in the way. Clipping it leaves the lighting as it is."""
    ray = center - location
    hit, _, _, _, item, _ = scene.ray_cast(
        bpy.context.evaluated_depsgraph_get(), location, ray.normalized(), distance=ray.length
    )
    return bool(hit) and item.original not in subjects


def camera_at(scene: Any, pose: Pose) -> Any:
    data = bpy.data.cameras.new("snapshot")
    data.lens, data.clip_start, data.clip_end = pose.lens, pose.clip_start, pose.clip_end
    camera = bpy.data.objects.new("snapshot", data)
    camera.matrix_world = pose.matrix
    scene.collection.objects.link(camera)
    return camera
