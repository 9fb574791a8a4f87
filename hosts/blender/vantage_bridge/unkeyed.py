"""Keeps changes to animated properties that have no keyframe yet, such as a pose in progress.

Blender drops them whenever it evaluates the animation: after a render, an export or a change of frame.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import bpy

from .context import animated_parts, data_collections

LAST_STEP = re.compile(r'(.*?)(?:\.?(\w+)|\["((?:[^"\\]|\\.)*)"\])', re.DOTALL)


class Value(NamedTuple):
    """Names its place, since an undo invalidates references."""

    collection: str
    block: str
    path: str
    position: int | None
    value: Any


@contextmanager
def kept() -> Iterator[None]:
    values = find()
    try:
        yield
    finally:
        put_back(values)


def find() -> list[Value]:
    if not bpy.data.actions:
        return []
    frame = bpy.context.scene.frame_current_final
    found = []
    for collection, block, path, curve in all_curves():
        with suppress(ValueError, IndexError, TypeError):  # a curve may outlive its property
            value, position = block.path_resolve(path), None
            if hasattr(value, "__len__") and not isinstance(value, str):
                value, position = value[curve.array_index], curve.array_index
            if isinstance(value, str) or not math.isclose(value, curve.evaluate(frame), abs_tol=1e-7, rel_tol=1e-7):
                found.append(Value(collection, block.name, path, position, value))
    return found


def all_curves() -> Iterator[tuple[str, Any, str, Any]]:
    """Yields each animation curve of the file's own data, with its path from a data-block."""
    for name, collection in data_collections():
        blocks = collection[:]
        if not blocks or not hasattr(blocks[0], "animation_data"):
            continue
        for block in blocks:
            for prefix, owner in animated_parts(block):
                if not block.library:
                    for curve in curves_of(owner.animation_data):
                        yield name, block, prefix + curve.data_path, curve


def curves_of(animation: Any) -> Iterator[Any]:
    for user in (animation, *(strip for track in animation.nla_tracks for strip in track.strips)):
        # From Blender 4.4, an action has a slot of curves for each data-block that uses it.
        if layers := getattr(user.action, "layers", None):
            bags = (bag for layer in layers for strip in layer.strips for bag in strip.channelbags)
            yield from (curve for bag in bags if bag.slot == user.action_slot for curve in bag.fcurves)
        else:
            yield from getattr(user.action, "fcurves", ())


def put_back(values: list[Value]) -> None:
    if values:
        bpy.context.view_layer.update()
    for collection, name, path, position, value in values:
        with suppress(LookupError, ValueError, TypeError, AttributeError):
            block = getattr(bpy.data, collection)[name, None]
            now = block.path_resolve(path)
            if (now if position is None else now[position]) == value:
                continue
            if position is None:
                assign(block, path, value)
            else:
                now[position] = value


def assign(block: Any, path: str, value: Any) -> None:
    if steps := LAST_STEP.fullmatch(path):
        owner = block.path_resolve(steps[1]) if steps[1] else block
        if steps[2]:
            setattr(owner, steps[2], value)
        else:
            owner[bpy.utils.unescape_identifier(steps[3])] = value
            block.update_tag()
