"""Small helpers around Blender's context and handlers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy

from .core.job import Job
from .core.server import Method


class Handlers:
    """Blender handlers that outlive file loads, and are removed together."""

    def __init__(self) -> None:
        self.added: list[tuple[list[Any], Any]] = []

    def add(self, event: str, callback: Callable[[], object]) -> None:
        handler = bpy.app.handlers.persistent(lambda *_: callback())
        handlers = getattr(bpy.app.handlers, event)
        handlers.append(handler)
        self.added.append((handlers, handler))

    def remove_all(self) -> None:
        for handlers, handler in self.added:
            if handler in handlers:
                handlers.remove(handler)


def in_window(method: Method) -> Method:
    """Most operators need a window in the context, and a load or an undo can leave it without one."""

    def run(job: Job) -> dict[str, Any]:
        with window_context():
            return method(job)

    return run


@contextmanager
def window_context() -> Iterator[None]:
    windows = bpy.context.window_manager.windows
    if bpy.context.window or not windows:
        yield
    else:
        with bpy.context.temp_override(window=windows[0]):
            yield


def active_mode() -> str:
    active = bpy.context.view_layer.objects.active
    return str(active.mode) if active else "OBJECT"


def set_mode(mode: str) -> None:
    if active_mode() != mode and bpy.ops.object.mode_set.poll():
        bpy.ops.object.mode_set(mode=mode)


@contextmanager
def object_mode() -> Iterator[None]:
    """Edit and sculpt mode keep their data aside, where neither undo steps nor exporters see it."""
    mode = active_mode()
    set_mode("OBJECT")
    try:
        yield
    finally:
        set_mode(mode)


@contextmanager
def changed(target: Any, **values: Any) -> Iterator[None]:
    """Sets properties for a while."""
    before = {name: getattr(target, name) for name in values}
    try:
        for name, value in values.items():
            setattr(target, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(target, name, value)


def push_nothing() -> None:
    """Has the side effects of an undo push, such as marking the file as modified, but adds no step."""
    preferences = bpy.context.preferences
    was_dirty = preferences.is_dirty
    with window_context(), changed(preferences.edit, undo_steps=0):
        bpy.ops.ed.undo_push()
    preferences.is_dirty = was_dirty


def data_collections() -> Iterator[tuple[str, Any]]:
    """Yields each collection of bpy.data with its name."""
    for member in bpy.data.bl_rna.properties:
        if member.type == "COLLECTION" and member.identifier != "all_ids":  # Blender 5 repeats all the others there
            yield member.identifier, getattr(bpy.data, member.identifier)


def animated_parts(block: Any) -> Iterator[tuple[str, Any]]:
    """Yields a data-block and its own node tree if they have animation or drivers, each with its path in the block."""
    if getattr(block, "animation_data", None):
        yield "", block
    if not isinstance(block, bpy.types.Object) and (tree := getattr(block, "node_tree", None)) and tree.animation_data:
        yield "node_tree.", tree
