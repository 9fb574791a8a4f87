"""Knows whether the scene has changed since some moment, and whether it is saved.

Blender's own flag is not enough: it ignores writes from Python, and saving a copy clears it.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy

from .context import Handlers, data_collections, push_nothing
from .core.errors import Failure
from .logic import Logic
from .undo_stack import applied_steps

Mark = tuple[int, int]

INTERFACE_DATA = {"window_managers", "screens", "workspaces", "brushes", "images"}


class Changes:
    def __init__(self, handlers: Handlers, logic: Logic) -> None:
        self.logic = logic
        self.updates = 0
        self.counting = True
        self.edited = False
        self.saves = 0
        self.ticks_since_save = 0
        self.saved: Mark | None = None
        # The undo step at which Blender's flag is set only because the bridge added that step.
        self.saved_step: list[str] | None = None
        self.before_save: tuple[str, int] | None = None
        handlers.add("depsgraph_update_post", self.count_update)
        handlers.add("load_post", self.note_saved)
        handlers.add("save_pre", self.note_saving)
        handlers.add("save_post", self.note_file_written)

    def count_update(self) -> None:
        self.updates += self.counting

    def mark(self) -> Mark:
        """Returns a value that differs once anything has been edited, also without an undo step."""
        bpy.context.view_layer.update()
        if bpy.app.background and not self.logic.instance:
            return self.updates, 0  # nobody but agents can edit
        return self.updates, untracked_state()

    @contextmanager
    def unnoticed(self) -> Iterator[None]:
        """Covers work that puts everything back as it was."""
        bpy.context.view_layer.update()
        self.counting = False
        try:
            yield
        finally:
            bpy.context.view_layer.update()
            self.counting = True

    def note_saved(self) -> None:
        self.edited = False
        self.saves += 1
        self.saved = self.saved_step = None
        self.ticks_since_save = 0

    def note_still_saved(self) -> None:
        """An edit of a saved scene has changed nothing, or has been rolled back."""
        self.edited = False
        self.saved, self.saved_step = self.mark(), applied_steps()[-1:]

    def is_dirty(self) -> bool:
        return not bpy.app.background and bpy.data.is_dirty and applied_steps()[-1:] != self.saved_step

    def note_saving(self) -> None:
        self.edited = self.edited or self.is_dirty()
        self.before_save = file_state()

    def note_file_written(self) -> None:
        if file_state() != self.before_save:  # or else it was a copy
            self.note_saved()

    def unsaved(self) -> bool:
        if self.edited or painted_images():
            return True
        if bpy.app.background:
            return bool(self.logic.instance) and self.saved is not None and self.mark() != self.saved
        is_dirty = self.ticks_since_save > 1 and self.is_dirty()  # it is cleared only between ticks
        return is_dirty or (self.saved is not None and self.mark() != self.saved)

    def require_saved(self, discard: bool) -> None:
        if discard or not self.unsaved():
            return
        failure = Failure(
            "conflict",
            f"{bpy.data.filepath or 'the untitled scene'} has unsaved changes",
            "Save them with vantage_save_scene_as (overwrite=true for its own file), or pass discard=true to lose them.",
        )
        if images := painted_images():
            failure.evidence["unsaved_images"] = images
            failure.next_step += " Images are saved apart from the scene, with image.save() or image.pack()."
        raise failure

    def settle(self) -> None:
        """Takes the mark that a load or a save has left open, which their handlers are too early for."""
        if self.saved is None:
            self.saved = self.mark()

    def keep_window_dirty(self) -> None:
        """Makes sure that Blender prompts before the artist closes unsaved work."""
        self.ticks_since_save += 1
        self.settle()
        if self.edited and not bpy.data.is_dirty:
            push_nothing()


def file_state() -> tuple[str, int]:
    path = bpy.data.filepath
    return path, os.stat(path).st_mtime_ns if os.path.exists(path) else 0


def painted_images() -> list[str]:
    return [image.name for image in bpy.data.images if image.is_dirty and image.type in {"IMAGE", "UV_TEST"}]


def untracked_state() -> int:
    """Hashes what changes without a dependency graph update: the frame, unused data and custom properties."""
    state: list[Any] = [bpy.context.scene.frame_current]
    for name, collection in data_collections():
        if name not in INTERFACE_DATA:
            state.append(len(collection))
            state += [(block.name, plain(items)) for block in collection if (items := block.items())]
    state += [text.as_string() for text in bpy.data.texts]
    return hash(repr(state))


def plain(items: Any) -> list[Any]:
    # Add-ons keep their settings in groups, some of which appear when they are first read.
    return [
        (name, value.to_list() if hasattr(value, "to_list") else value)
        for name, value in items
        if not hasattr(value, "to_dict")
    ]
