"""Follows what a script does beyond the reach of Blender's undo: to files, handlers, timers and preferences."""

from __future__ import annotations

import glob
import os
from contextlib import suppress
from typing import Any

import bpy

LISTED_FILES = 10
REGISTERING = frozenset(
    """register unregister register_class unregister_class subscribe_rna draw_handler_add draw_handler_remove
    addon_enable addon_disable enable disable""".split()
)
PREFERENCE_TYPES = ("Preferences", "Theme")
BLENDER_MODULES = ("bpy", "_bpy", "addon_utils", "msgbus")


class Outside:
    def __init__(self) -> None:
        self.handlers: list[tuple[list[Any], list[Any]]] = []
        self.driver_namespace: dict[str, Any] = {}
        # When each file was last written before the script named it.
        self.files: dict[str, int | None] = {}
        self.render_patterns: set[str] = set()
        self.registered: set[str] = set()
        self.preferences: set[str] = set()

    def begin(self) -> None:
        self.handlers = [(each, each[:]) for each in bpy.app.handlers if isinstance(each, list)]
        self.driver_namespace = dict(bpy.app.driver_namespace)

    def note_file(self, path: Any) -> None:
        if isinstance(path, str | os.PathLike):
            with suppress(ValueError, TypeError):  # the script's own call will say what is wrong with it
                path = os.path.abspath(bpy.path.abspath(os.fspath(path)))
                self.files.setdefault(path, written_at(path))

    def note_render(self) -> None:
        """Blender adds a frame number and a suffix to the output path."""
        for scene in bpy.data.scenes:
            pattern = glob.escape(bpy.path.abspath(scene.render.filepath).partition("#")[0]) + "*"
            if pattern not in self.render_patterns:
                self.render_patterns.add(pattern)
                for path in glob.iglob(pattern):
                    self.note_file(path)

    def note_call(self, owner: Any, function: str) -> bool:
        """Reports whether this function of a module or class registers something with Blender."""
        home = owner.__module__ if isinstance(owner, type) else owner.__name__
        registers = function in REGISTERING and home.startswith(BLENDER_MODULES)
        if registers:
            self.registered.add(f"{owner.__name__}.{function}")
        return registers

    def note_write(self, target: Any) -> None:
        if isinstance(target, type) and issubclass(target, bpy.types.bpy_struct):
            self.registered.add(f"a member of bpy.types.{target.__name__}")
        elif isinstance(target, bpy.types.AddonPreferences) or type(target).__name__.startswith(PREFERENCE_TYPES):
            self.preferences.add(type(target).__name__)

    def put_back(self) -> None:
        """Restores the handlers and the drivers' names, which is all that can be restored here."""
        for handlers, before in self.handlers:
            handlers[:] = before
        bpy.app.driver_namespace.clear()
        bpy.app.driver_namespace.update(self.driver_namespace)

    def lasting(self) -> dict[str, list[str]]:
        """Names what stays when the scene is taken back."""
        rendered = {os.path.abspath(path) for pattern in self.render_patterns for path in glob.iglob(pattern)}
        files = [path for path in rendered.union(self.files) if written_at(path) != self.files.get(path)]
        effects = {"files": files, "registered": self.registered, "preferences": self.preferences}
        return {kind: sorted(names)[:LISTED_FILES] for kind, names in effects.items() if names}


def written_at(path: str) -> int | None:
    return os.stat(path).st_mtime_ns if os.path.isfile(path) else None
