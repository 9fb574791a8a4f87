"""Counts and samples the scene's objects."""

from __future__ import annotations

import fnmatch
import operator
import re
from collections.abc import Callable
from typing import Any

import bpy

from . import reference, values
from .core.errors import Failure
from .core.frames import Encoded
from .core.job import Job
from .missing_files import is_missing

KINDS = ("cameras", "lights", "nodes")
DEFAULT_FIELDS = {
    "cameras": ("name", "location", "rotation_euler", "data.lens"),
    "lights": ("name", "location", "data.type", "data.energy", "data.color"),
    "nodes": ("name", "type", "location", "dimensions"),
}
DEFAULT_LIMIT = 10
LISTED_ITEMS = 20


def inventory(job: Job) -> dict[str, Any]:
    params = job.params
    scene = bpy.context.scene
    objects = bpy.context.view_layer.objects.selected if params.get("selected") else scene.objects
    if pattern := params.get("match"):
        matches = name_test(pattern)
        objects = [item for item in objects if matches(item.name)]

    groups: dict[str, list[Any]] = {kind: [] for kind in KINDS}
    cameras, lights, nodes = groups.values()
    for item in objects[:]:  # one slice is much quicker than Blender's iterator
        kind = item.type
        (cameras if kind == "CAMERA" else lights if kind == "LIGHT" else nodes).append(item)

    limit = params.get("limit", DEFAULT_LIMIT)
    fields = params.get("fields")
    if fields:
        check_fields(fields)
    samples = {
        kind: sample(group[:limit], fields or DEFAULT_FIELDS[kind]) if params.get("kind", kind) == kind else "[]"
        for kind, group in groups.items()
    }
    return {
        "scene": scene.name,
        "active_camera": scene.camera and scene.camera.name,
        "counts": {kind: len(group) for kind, group in groups.items()},
        "samples": Encoded("{" + ",".join(f'"{kind}":{rows}' for kind, rows in samples.items()) + "}"),
    }


def name_test(pattern: str) -> Callable[[str], object]:
    """A pattern is a part of the name, in any letter case; with * or ?, it may also be a glob."""
    expression = f"(?s:.*){re.escape(pattern)}"
    if "*" in pattern or "?" in pattern:
        expression += "|" + fnmatch.translate(pattern.replace("[", "[[]"))
    return re.compile(expression, re.IGNORECASE).match


def check_fields(fields: list[str]) -> None:
    for field in fields:
        if "._" in field:  # such names lead out of the scene, into Python itself
            raise Failure("invalid_arguments", f"{field!r} names a private member")
        head = field.partition(".")[0]
        if head not in bpy.types.Object.bl_rna.properties and head not in {"children", "users_collection"}:
            names = reference.near_members(bpy.types.Object, head)
            failure = Failure("invalid_arguments", f"objects have no member {head!r}", near=names)
            failure.reference = reference.type_uri(bpy.types.Object)
            raise failure


def sample(objects: list[Any], fields: Any) -> str:
    """Returns JSON. A long list of names is common enough to be spared a dict for each."""
    if list(fields) == ["name"] and (names := values.join_plain([item.name for item in objects], '"},{"name":"')):
        return f'[{{"name":"{names}"}}]'
    rows = [{"name": item.name} for item in objects]
    for field in fields:
        if field != "name":
            read = operator.attrgetter(field)
            for row, item in zip(rows, objects, strict=True):
                try:
                    row[field] = brief(read(item))
                except AttributeError:
                    row[field] = None  # data.energy of a mesh, say
    if "location" in fields:  # which misleads for these
        for row, item in zip(rows, objects, strict=True):
            if item.parent or item.constraints:
                row["world_location"] = brief(item.matrix_world.translation)
            if is_missing(item):
                row["missing"] = True
    return values.to_json(rows)


def brief(value: Any) -> Any:
    """Rounds away the noise of 32-bit floats, and stands in for what is large."""
    if isinstance(value, float):
        return float(f"{value:.7g}")
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, bpy.types.bpy_struct):
        return getattr(value, "name", None) or f"<{type(value).__name__}>"
    if isinstance(value, set) or hasattr(value, "to_dict") or not hasattr(value, "__len__"):
        return value
    is_named = not isinstance(value, bpy.types.bpy_prop_collection) or all(hasattr(v, "name") for v in value[:1])
    if len(value) > LISTED_ITEMS or not is_named:
        return {"count": len(value)}
    return [brief(item) for item in value]
