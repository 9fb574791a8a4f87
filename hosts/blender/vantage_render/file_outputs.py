"""Keeps the compositor's File Output nodes from writing anywhere but below the job's path."""

from __future__ import annotations

import itertools
import re
from pathlib import Path
from typing import Any

from . import settings


class FileOutputs:
    """Makes each of the compositor's File Output nodes write into a folder of its own in the stage."""

    def __init__(self, stage: Path) -> None:
        self.stage = stage
        nodes = settings.file_output_nodes()
        folders = file_names([node.label or node.name for node in nodes])
        self.nodes = [(node, folder, slot_names(node)) for node, folder in zip(nodes, folders, strict=True)]

    def name_after(self, picture: dict[str, Any]) -> None:
        for node, folder, slots in self.nodes:
            directory, prefix = self.stage / folder, picture.get("prefix", "")
            is_one_file = node.format.file_format == "OPEN_EXR_MULTILAYER"
            if hasattr(node, "directory"):  # From Blender 5, a file's name is file_name followed by the item's.
                node.directory, node.file_name = str(directory), picture["name"] if is_one_file else prefix
                for item, name in zip(() if is_one_file else node.file_output_items, slots, strict=False):
                    item.name = f"{name}_{picture['name'].removeprefix(prefix)}"
            elif is_one_file:
                node.base_path = str(directory / f"{prefix}####")
            else:
                node.base_path = str(directory)
                for slot, name in zip(node.file_slots, slots, strict=True):
                    slot.path = f"{prefix}{name}_####"


def slot_names(node: Any) -> list[str]:
    if hasattr(node, "file_output_items"):
        return file_names([item.name for item in node.file_output_items])
    return file_names([slot.path for slot in node.file_slots])


def file_names(wanted: list[str]) -> list[str]:
    """Returns names that differ from each other, and cannot lead out of a folder."""
    names: dict[str, str] = {}
    for text in wanted:
        stem = re.sub(r"[^\w-]+", "_", text).strip("_")[:50] or "output"
        numbered = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        name = next(name for name in numbered if name.lower() not in names)
        names[name.lower()] = name
    return list(names.values())
