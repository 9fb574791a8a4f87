"""Finds out what one edit changed: from the script's own reports, Blender's updates, and the lists of data."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any, TypeVar

import bpy
import mathutils

from .context import data_collections
from .core.job import Job
from .outside import Outside

T = TypeVar("T")

LISTED_NAMES = 10
RENDER_ADVICE = (
    "A render inside an eval holds the artist's Blender and cannot be stopped. "
    "Use vantage_render for frames, or vantage_snapshot for a look."
)
MATH = (mathutils.Vector, mathutils.Matrix, mathutils.Euler, mathutils.Quaternion, mathutils.Color)
PLAIN = frozenset({list, dict, set, tuple, str, int, float})
# What these methods of a collection in bpy.data do shows in the lists of data.
LISTED_EFFECTS = frozenset({"new", "new_from_object", "remove"})
NODE_OWNERS = ("materials", "worlds", "lights", "scenes", "textures", "linestyles")


class Watch:
    """The methods that return their argument are called by a script that `instrument` has rewritten."""

    def __init__(self, job: Job, sees_all: bool = False) -> None:
        self.job = job
        self.sees_all = sees_all
        self.active = False
        self.outside = Outside()
        self.written: set[Any] = set()
        self.holder: Any = None
        self.before: dict[str, tuple[list[Any], list[str]]] = {}
        self.linked_before: set[int] = set()
        self.library_files: dict[int, str] = {}
        # Whether linked data was read anew from its library, which replaces each data-block by another.
        self.reloaded = False
        self.added: list[Any] = []
        self.removed: list[str] = []
        self.modified: list[Any] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        self.before = {name: (blocks[:], blocks.keys()) for name, blocks in data_collections()}
        self.library_files = {id(library): file_of(library) for library in bpy.data.libraries}
        if self.library_files:
            self.linked_before = {id(block) for blocks, _ in self.before.values() for block in blocks if block.library}
        self.outside.begin()
        bpy.app.handlers.depsgraph_update_post.append(self.note_updates)
        self.active = True
        try:
            yield
        finally:
            bpy.context.view_layer.update()
            self.active = False  # the script may have left a timer, which goes on reporting
            with suppress(ValueError):  # a file load drops the handler
                bpy.app.handlers.depsgraph_update_post.remove(self.note_updates)
            self.compare()

    def writes(self, target: T) -> T:
        if type(target) not in PLAIN and self.active:
            self.note_write(target)
        return target

    def may_hold(self, owner: T) -> T:
        if isinstance(owner, bpy.types.bpy_struct):
            self.holder = owner.id_data
        return owner

    def updates(self, target: Any, operand: T) -> T:
        self.writes(target)
        return operand

    def calls(self, owner: T, method: str) -> T:
        if type(owner) in PLAIN or not self.active:
            return owner
        if isinstance(owner, ModuleType | type):
            if owner.__name__ == "bpy.ops.render":
                self.note_render(method)
            elif self.outside.note_call(owner, method):
                self.sees_all = False
        elif not is_reading_call(owner, method):
            self.note_write(owner)
        return owner

    def names_file(self, path: T) -> T:
        if self.active:
            self.outside.note_file(path)
        return path

    def note_render(self, operator: str) -> None:
        if operator in {"render", "opengl"}:
            self.job.advice = RENDER_ADVICE
            self.outside.note_render()

    def note_write(self, target: Any) -> None:
        while isinstance(target, MATH):
            target = target.owner  # None, unless it is a view of some property
        if target is None:
            return
        if hasattr(type(target), "id_data"):
            if block := target.id_data:
                self.written.add(block.original)
            else:
                self.sees_all = False
                self.outside.note_write(target)
        elif type(target).__name__.startswith("IDProperty"):
            self.sees_all = False  # the holder is known only if the same line names it
            self.written.add(self.holder)
        elif isinstance(target, type | ModuleType):
            self.sees_all = False
            self.outside.note_write(target)

    def note_updates(self, _scene: Any, graph: Any) -> None:
        """Blender's updates include mere consequences, so they count only where the reports may fall short."""
        if self.sees_all and self.written:
            return
        for update in graph.updates:
            if update.is_updated_geometry or update.is_updated_transform:
                if not isinstance(update.id, bpy.types.Scene | bpy.types.Collection | bpy.types.NodeTree):
                    self.written.add(update.id.original)
            elif isinstance(update.id, bpy.types.Material | bpy.types.World):
                self.written.add(update.id.original)

    def compare(self) -> None:
        # Blender keeps one Python object for each data-block, so identity survives a change of name.
        listed: set[int] = set()
        for collection, blocks in data_collections():
            (before, names), after = self.before[collection], blocks[:]
            now = list(map(id, after))
            listed.update(now)
            if list(map(id, before)) != now:
                was = set(map(id, before))
                added = [block for block in after if id(block) not in was]
                gone = [(id(block), name) for block, name in zip(before, names, strict=True) if id(block) not in listed]
                self.added += added
                self.removed += [f"{collection}[{name!r}]" for _, name in gone]
                unlinked = {name for identity, name in gone if identity in self.linked_before}
                self.reloaded |= any(block.library and block.name in unlinked for block in added)
        for library in bpy.data.libraries:
            if self.library_files.get(id(library)) not in {None, file_of(library)}:
                self.written.add(library)
        # A mesh from to_mesh() is in no list, and is no part of the scene.
        written = {owner_of(block) for block in self.written if block is not None and exists(block)}
        self.modified = [block for block in written.difference(self.added) if id(block) in listed]
        self.before, self.written = {}, set()

    def saw_no_change(self) -> bool:
        return self.sees_all and not (self.added or self.removed or self.modified)

    def linked_data(self) -> list[str]:
        """Names the changed libraries and linked data, which Blender's undo leaves as they are."""
        blocks = {block for block in self.modified if block.library or isinstance(block, bpy.types.Library)}
        if self.reloaded:
            blocks |= {block.library for block in self.added if block.library}
        return sorted(map(path_of, blocks))[:LISTED_NAMES]

    def newly_linked(self) -> set[str]:
        """After a reload, what looks new may be what the scene was using all along, or a part of that."""
        return set() if self.reloaded else {path_of(block) for block in self.added if block.library}

    def summary(self) -> dict[str, Any]:
        """Objects are named first, since they are what an agent works with."""
        summary = {}
        for name, blocks in ("added", self.added), ("modified", self.modified):
            objects = [block for block in blocks if isinstance(block, bpy.types.Object)]
            others = [block for block in blocks if not isinstance(block, bpy.types.Object)]
            first = sorted(objects, key=lambda block: block.name)[:LISTED_NAMES]
            names = [*map(path_of, first), *sorted(map(path_of, others))]
            summary[name] = {"count": len(blocks), "names": names[:LISTED_NAMES]}
        removed = sorted(self.removed, key=lambda path: not path.startswith("objects"))
        summary["removed"] = {"count": len(removed), "names": removed[:LISTED_NAMES]}
        return {name: group for name, group in summary.items() if group["count"]}


def is_reading_call(owner: Any, method: str) -> bool:
    """Tells apart the methods whose effect depends on whose they are."""
    if isinstance(owner, bpy.types.bpy_prop_collection):
        return owner.id_data is None and method in LISTED_EFFECTS and isinstance(owner.data, bpy.types.BlendData)
    if method == "update":
        return isinstance(owner, bpy.types.ViewLayer | bpy.types.Depsgraph)
    return method in {"copy", "to_mesh"}


def file_of(library: Any) -> str:
    return os.path.normpath(str(bpy.path.abspath(library.filepath)))


def exists(block: Any) -> bool:
    try:
        return bool(block.name)
    except ReferenceError:
        return False


def owner_of(block: Any) -> Any:
    """A material's node tree and a scene's own collection are parts of those, and in no list of data."""
    if not block.is_embedded_data:
        return block
    member = "collection" if isinstance(block, bpy.types.Collection) else "node_tree"
    owners = (owner for name in NODE_OWNERS for owner in getattr(bpy.data, name))
    return next((owner for owner in owners if getattr(owner, member, None) == block), None)


def path_of(block: Any) -> str:
    """Returns the way to a data-block from bpy.data, such as objects['Cube']."""
    return repr(block).removeprefix("bpy.data.")
