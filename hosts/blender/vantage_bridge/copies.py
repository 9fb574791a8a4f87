"""Saves a copy of the live scene, which the hub has a second Blender render. The scene stays as it is."""

from __future__ import annotations

import array
from pathlib import Path
from typing import Any

import bpy

from .changes import Changes, painted_images
from .checkpoints import Checkpoints
from .context import Handlers, changed
from .core.errors import Failure
from .core.job import Job
from .names import near

# Handlers of these events can change what a render shows.
RENDER_EVENTS = ("frame_change_pre", "frame_change_post", "render_init", "render_pre")


class Copies:
    def __init__(self, handlers: Handlers, changes: Changes, checkpoints: Checkpoints) -> None:
        self.changes = changes
        self.checkpoints = checkpoints
        self.scripts_at_load: set[str] = set()
        # An import turns off a linked file's scripts only here. A copy would read them anew from that file.
        self.has_linked_scripts = False
        handlers.add("load_post", self.note_load)

    def note_load(self) -> None:
        self.scripts_at_load = startup_scripts()
        self.has_linked_scripts = False

    def runs_scripts(self) -> bool:
        """A copy may run the file's scripts only if they are known to run here, since looking needs no approval."""
        allowed = bool(self.scripts_at_load) or bpy.context.preferences.filepaths.use_scripts_auto_execute
        some_are_off = bpy.app.autoexec_fail or self.has_linked_scripts
        return allowed and not some_are_off and startup_scripts() <= self.scripts_at_load

    def copy_scene(self, job: Job) -> dict[str, Any]:
        params, scene = job.params, bpy.context.scene
        copies = [self.describe_checkpoint(name) for name in params.get("checkpoints", ())]
        if params.get("live"):
            for name in params.get("cameras", ()):
                find_camera(name)
            if focus := params.get("focus"):
                require_subject(focus)
            copies.insert(0, self.save_live(Path(params["folder"])))
        return {
            "copies": copies,
            "program": bpy.app.binary_path,
            "frame": scene.frame_current,
            "frame_start": scene.frame_start,
            "frame_end": scene.frame_end,
        }

    def describe_checkpoint(self, name: str) -> dict[str, Any]:
        entry = self.checkpoints.find(name)
        is_this_file = entry["file"] == bpy.data.filepath
        return {
            "checkpoint": name,
            "path": str(entry["path"]),
            "original": entry["file"],
            "run_scripts": is_this_file and self.runs_scripts(),
        }

    def save_live(self, folder: Path) -> dict[str, Any]:
        path, preferences = folder / "live.blend", bpy.context.preferences
        was_dirty = preferences.is_dirty
        try:
            # A preview would cost time, and leave a thumbnail of the copy in the user's cache.
            with self.changes.unnoticed(), changed(preferences.filepaths, file_preview_type="NONE"):
                bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, relative_remap=True, compress=False)
            painted = [save_pixels(name, folder / f"{number}.pixels") for number, name in enumerate(painted_images())]
        except (OSError, RuntimeError) as error:
            raise Failure("tool_error", f"cannot save a copy of the scene: {str(error).strip()}") from None
        finally:
            preferences.is_dirty = was_dirty
        return {
            "path": str(path),
            "original": bpy.data.filepath,
            "run_scripts": self.runs_scripts(),
            "engine": bpy.context.scene.render.engine,
            "painted": painted,
            "handlers": {event: handler_names(event) for event in RENDER_EVENTS},
            "driver_names": [name for name in bpy.app.driver_namespace if not name.startswith("_")],
        }


def startup_scripts() -> set[str]:
    return {text.as_string() for text in bpy.data.texts if text.use_module and text.name.endswith(".py")}


def handler_names(event: str) -> list[str]:
    others = [each for each in getattr(bpy.app.handlers, event) if not str(each.__module__).startswith(__package__)]
    return [getattr(each, "__name__", "") for each in others]


def save_pixels(name: str, path: Path) -> dict[str, Any]:
    """A .blend file does not hold what was painted since the image was last saved."""
    image = bpy.data.images[name]
    pixels = array.array("f", [0]) * len(image.pixels)
    image.pixels.foreach_get(pixels)
    path.write_bytes(pixels)
    return {"name": name, "size": list(image.size), "path": str(path)}


def find_camera(name: str) -> Any:
    cameras = {item.name: item for item in bpy.context.scene.objects if item.type == "CAMERA"}
    if name not in cameras:
        raise Failure(
            "invalid_arguments", f"no camera is named {name!r}", near=near(name, cameras) or list(cameras)[:5]
        )
    return cameras[name]


def require_subject(name: str) -> None:
    names = [*bpy.context.scene.objects.keys(), *bpy.data.collections.keys()]
    if name not in names:
        raise Failure("invalid_arguments", f"no object or collection is named {name!r}", near=near(name, names))
