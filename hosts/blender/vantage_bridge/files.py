"""Opens and saves .blend files, and the interchange formats that this Blender has."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import bpy

from . import exporting, formats, unkeyed
from .changes import Changes
from .context import object_mode, window_context
from .core.errors import Failure
from .core.job import Job


def open_blend(path: Path) -> None:
    formats.run(bpy.ops.wm.open_mainfile, path, use_scripts=False, load_ui=False)


def open_scene(job: Job, changes: Changes) -> dict[str, Any]:
    path = Path(job.params["path"])
    importer = formats.converter(path, "import")
    if not path.is_file():
        raise Failure("invalid_arguments", f"there is no file {path}")
    changes.require_saved(job.params.get("discard", False))
    if importer is None:
        open_blend(path)
    else:
        import_alone(importer, path)
    return {"opened": str(path), "file": bpy.data.filepath, "objects": len(bpy.context.scene.objects)}


def import_alone(importer: Any, path: Path) -> None:
    """Imports into an untitled empty scene, so that saving cannot replace the file that was open."""
    previous = bpy.data.filepath
    bpy.ops.wm.read_homefile(use_empty=True, load_ui=False)
    try:
        formats.run_import(importer, path)
        if not bpy.data.objects:  # some importers take any bytes
            raise Failure("tool_error", f"Blender found no objects in {path.name}")
    except Failure as failure:
        if os.path.isfile(previous):
            open_blend(Path(previous))
        failure.evidence["open_now"] = bpy.data.filepath or "an empty scene"
        raise
    with window_context():
        bpy.ops.ed.undo_push(message=f"Import {path.name}")


def save_scene_as(job: Job, changes: Changes) -> dict[str, Any]:
    path = Path(job.params["path"])
    overwrite = job.params.get("overwrite", False)
    exporter = formats.converter(path, "export")
    if exporter is None and any(job.params.get(name) for name in ("names", "selected", "options")):
        message = "a .blend file holds the whole scene, so it takes no names, selected or options"
        raise Failure("invalid_arguments", message, "Leave them out, or export to another format.")
    exporting.require_free([path], overwrite)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Failure("invalid_arguments", f"cannot save in {path.parent}: {error.strerror}") from None
    exported = {}
    if exporter is None:
        formats.run(bpy.ops.wm.save_as_mainfile, path)
    else:
        with changes.unnoticed(), unkeyed.kept(), object_mode():
            exported = exporting.export(exporter, path, job.params)
    return {"saved": str(path), "bytes": path.stat().st_size, "unsaved": changes.unsaved(), **exported}
