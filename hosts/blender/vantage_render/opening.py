"""Opens a copy of a scene so that it renders as the original would."""

from __future__ import annotations

import array
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy

from . import window
from .job import Failure

# The collections of bpy.data whose items can name files.
WITH_PATHS = ("images", "volumes", "cache_files", "movieclips", "fonts", "sounds")
# The folders in a fluid's cache. The folder that holds them may hold anything else too.
FLUID_CACHE_PARTS = ("config", "data", "noise", "mesh", "particles", "guiding")


def open_copy(copy: dict[str, Any], is_lazy: bool = False) -> Any:
    """Opens a copy that the add-on's copies.py has described, and returns its scene. For is_lazy, see window.py."""
    path, original = Path(copy["path"]), Path(copy["original"])
    # Blender looks for simulations that were baked to disk beside the file, under the file's name.
    if copy["original"] and (baked := original.with_name(f"blendcache_{original.stem}")).is_dir():
        shutil.copytree(baked, path.with_name(f"blendcache_{path.stem}"), dirs_exist_ok=True)
    has_original_paths = copy.get("checkpoint") and copy["original"]

    # Blender evaluates the scene as it opens it, so only a handler is early enough.
    def before_evaluation(*_: object) -> None:
        use_own_fluid_caches(path, (original if has_original_paths else path).parent)
        if is_lazy and not (has_original_paths or runs_other_code(copy) or has_fluid()):
            window.park()

    window.parked.clear()
    handler = bpy.app.handlers.persistent(before_evaluation)
    bpy.app.handlers.load_post.append(handler)
    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=copy["run_scripts"])
    bpy.app.handlers.load_post.remove(handler)
    if has_original_paths:
        resolve_paths(original.parent)
    for painted in copy.get("painted", ()):
        restore_pixels(painted)
    scene = window.scene()
    if (engine := copy.get("engine", scene.render.engine)) != scene.render.engine:
        message = f"a second Blender does not have the scene's engine, {engine}"
        raise Failure(message, "The artist can save the preferences with that add-on enabled.")
    return scene


def runs_other_code(copy: dict[str, Any]) -> bool:
    """Scripts, and the handlers and engines of add-ons, expect the scene in their context."""
    events = ("render_init", "render_pre", "frame_change_pre", "frame_change_post")
    has_handlers = any(getattr(bpy.app.handlers, event) for event in events)
    engine = bpy.context.scene.render.engine
    return bool(copy["run_scripts"] or has_handlers or not engine.startswith(("BLENDER_", "CYCLES")))


def has_fluid() -> bool:
    """Only the evaluation for the viewport fills a fluid's cache."""
    return any(modifier.type == "FLUID" for item in bpy.data.objects for modifier in item.modifiers)


def use_own_fluid_caches(path: Path, paths_start: Path) -> None:
    """A fluid that replays writes its cache whenever the frame changes, and that must not be the artist's."""
    modifiers = [modifier for item in bpy.data.objects for modifier in item.modifiers if modifier.type == "FLUID"]
    for number, modifier in enumerate(modifiers):
        domain = modifier.domain_settings
        if domain and domain.cache_type == "REPLAY":
            theirs = Path(bpy.path.abspath(domain.cache_directory, start=paths_start, library=modifier.id_data.library))
            own = path.with_name(f"fluid_{path.stem}_{number}")
            domain.cache_directory = str(own)
            for part in FLUID_CACHE_PARTS:
                if (theirs / part).is_dir() and not (own / part).exists():
                    shutil.copytree(theirs / part, own / part)


def resolve_paths(folder: Path) -> None:
    """A checkpoint's relative paths still start at the folder of the original."""

    def resolve(owner: Any) -> bool:
        relative = [name for name in path_properties(owner) if getattr(owner, name).startswith("//")]
        for name in relative:
            setattr(owner, name, os.path.normpath(bpy.path.abspath(getattr(owner, name), start=str(folder))))
        return bool(relative)

    for owner in owners_of_paths():
        resolve(owner)
    for name in [library.name for library in bpy.data.libraries if library.parent is None]:
        library = bpy.data.libraries[name]
        if resolve(library) and os.path.exists(library.filepath):
            library.reload()


def path_properties(owner: Any) -> list[str]:
    members = (each for each in owner.bl_rna.properties if each.type == "STRING" and not each.is_readonly)
    return [each.identifier for each in members if each.subtype in {"FILE_PATH", "DIR_PATH"}]


def owners_of_paths() -> Iterator[Any]:
    """Yields the file's own data. The paths in linked data start at its library."""
    for name in WITH_PATHS:
        yield from (block for block in getattr(bpy.data, name) if not block.library)
    for item in bpy.data.objects:
        for modifier in () if item.library else item.modifiers:
            yield modifier
            yield from getattr(modifier, "bakes", ())
            if domain := getattr(modifier, "domain_settings", None):
                yield domain
    for light in bpy.data.lights:
        if light.node_tree and not light.library:
            yield from light.node_tree.nodes  # An IES profile is a file.


def restore_pixels(painted: dict[str, Any]) -> None:
    image = bpy.data.images[painted["name"]]
    if list(image.size) != painted["size"]:
        image.scale(*painted["size"])
    image.pixels.foreach_set(array.array("f", Path(painted["path"]).read_bytes()))
    image.pack()  # Cycles would otherwise read the image's file.


def missing_code(copy: dict[str, Any]) -> list[str]:
    """Says which Python that can affect a picture runs in the artist's Blender, but not in this one."""
    notes = []
    if bpy.app.autoexec_fail:
        notes.append("the file's scripts and Python drivers did not run")
    handlers = [
        name
        for event, names in copy.get("handlers", {}).items()
        for name in names
        if name not in [getattr(each, "__name__", "") for each in getattr(bpy.app.handlers, event)]
    ]
    functions = [name for name in copy.get("driver_names", ()) if name not in bpy.app.driver_namespace]
    if missing := handlers + functions:
        notes.append(f"handlers or driver functions that only the open Blender has did not run: {', '.join(missing)}")
    return notes
