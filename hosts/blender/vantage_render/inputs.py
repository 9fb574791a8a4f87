"""Notices when a library, texture or other file that a copy reads has changed between two runs of a job."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import bpy

from .job import Failure
from .opening import WITH_PATHS


def require_same(copy: dict[str, Any], has_frames: bool) -> None:
    """Compares the open copy's files with those that its finished frames were rendered from."""
    record, now = Path(copy["path"]).with_suffix(".inputs"), describe_inputs()
    if not has_frames:
        record.write_text(json.dumps(now), encoding="utf-8")
        return
    then = json.loads(record.read_text(encoding="utf-8"))
    if changed := sorted(path for path in {*then, *now} if then.get(path) != now.get(path)):
        message = f"{changed[0]} has changed since the render began, so further frames would show another version"
        raise Failure(message, "Put the earlier file back with its date, or render the rest elsewhere.", "conflict")


def describe_inputs() -> dict[str, list[int]]:
    """Returns the size and date of each file."""
    found = {}
    for block in (block for name in ("libraries", *WITH_PATHS) for block in getattr(bpy.data, name)):
        path = os.path.normpath(bpy.path.abspath(block.filepath, library=block.library))
        if not getattr(block, "packed_file", None) and os.path.isfile(path):
            status = os.stat(path)
            found[path] = [status.st_size, status.st_mtime_ns]
    return found
