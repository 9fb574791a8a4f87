"""Finds the files and libraries that the open file lacks, and looks nearby for where they have moved to."""

from __future__ import annotations

import glob
import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import bpy

from .context import data_collections
from .watch import path_of

USERS_OF_FILES = ("libraries", "images", "sounds", "movieclips", "fonts", "cache_files", "volumes")
# The search ends after so many files and folders, since the nearest folders may hold a whole disk.
SEARCHED_ENTRIES = 30_000
TILE = re.compile("<UDIM>|<UVTILE>")


def find() -> Iterator[tuple[str, Any]]:
    missing = [(block, path) for block, path in used_files() if not exists(path)]
    nearby = files_nearby([path for _, path in missing]) if missing else {}
    for block, path in missing:
        example = {"data": path_of(block), "path": block.filepath}
        if places := nearby.get(file_name(path)):
            example["found_at"] = max(places, key=lambda place: shared_ending(place, path))
            if len(places) > 1:
                example["files_of_that_name"] = len(places)
        yield "missing_library" if isinstance(block, bpy.types.Library) else "missing_file", example
    for _, blocks in data_collections() if bpy.data.libraries else ():
        yield from (("missing_linked_data", path_of(b)) for b in blocks[:] if is_missing(b))


def is_missing(block: Any) -> bool:
    """Whether this is a placeholder for linked data. Older versions tell only whether its library is there."""
    if not block.library:
        return False
    if hasattr(block, "is_missing"):
        return bool(block.is_missing)
    return not os.path.exists(bpy.path.abspath(block.library.filepath))


def used_files() -> Iterator[tuple[Any, str]]:
    for name in USERS_OF_FILES:
        for block in getattr(bpy.data, name):
            is_inside = getattr(block, "packed_file", None) or getattr(block, "source", "") in {"GENERATED", "VIEWER"}
            if block.filepath not in {"", "<builtin>"} and not is_inside:
                yield block, os.path.normpath(bpy.path.abspath(block.filepath, library=block.library))


def exists(path: str) -> bool:
    return bool(glob.glob(TILE.sub("*", glob.escape(path)))) if TILE.search(path) else os.path.exists(path)


def file_name(path: str) -> str:
    """A path may come from Windows, with its separators and its disregard of letter case."""
    return PureWindowsPath(path).name.lower()


def shared_ending(one: str, other: str) -> int:
    return len(os.path.commonprefix([PureWindowsPath(path.lower()).parts[::-1] for path in (one, other)]))


def files_nearby(missing: list[str]) -> dict[str, list[str]]:
    """Searches the scene's folder, the missing files' folders and the parents of both, in that order."""
    folders = [Path(path).parent for path in (bpy.data.filepath, *missing) if os.path.isabs(path)]
    wanted, found = set(map(file_name, missing)), defaultdict(list)
    seen: set[str] = set()
    left = SEARCHED_ENTRIES
    for root in dict.fromkeys([*folders, *(folder.parent for folder in folders)]):
        waiting = deque([str(root)] if root != root.parent else [])
        while waiting and left > 0:
            if (folder := waiting.popleft()) in seen:
                continue
            seen.add(folder)
            for entry in entries(folder):
                if (left := left - 1) < 0:
                    break
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                elif entry.name.lower() in wanted:
                    found[entry.name.lower()].append(entry.path)
    return found


def entries(folder: str) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            yield from (entry for entry in listing if not entry.name.startswith("."))
    except OSError:
        return
