"""Loads a copy of a scene under the name of its original, which stays untouched on disk.

Blender does that for its own automatic saves: it takes the name from the file's header. A copy that Python saves
has that field empty, so it is filled in here.
"""

from __future__ import annotations

import os
import shutil
import struct
import tempfile
from pathlib import Path
from typing import BinaryIO

import bpy

from .context import changed
from .core.errors import Failure

# The length of the file's header and the layout of a block's code and length, before Blender 5 and since.
LAYOUTS = {b"-v": (12, struct.Struct("<4si16x")), b"17": (17, struct.Struct("<4s12xq8x"))}
# The place and size of the name in Blender's FileGlobal.
NAME_OFFSET, NAME_BYTES = 80, 1024


def load_as(copy: Path, file: str) -> None:
    """Loads an uncompressed .blend with its scripts off. With no file to name it after, it is untitled."""
    if not file:
        with changed(bpy.context.preferences.filepaths, use_scripts_auto_execute=False):
            bpy.ops.wm.read_homefile(filepath=str(copy), load_ui=False)
        return
    with tempfile.TemporaryDirectory(dir=copy.parent) as folder:
        named = shutil.copyfile(copy, Path(folder, copy.name))
        with open(named, "r+b") as stream:
            seek_name(stream)
            stream.write(os.fsencode(file)[: NAME_BYTES - 1] + b"\0")
        with changed(bpy.context.preferences.filepaths, use_load_ui=False):
            bpy.ops.wm.recover_auto_save(filepath=str(named), use_scripts=False)


def seek_name(stream: BinaryIO) -> None:
    if layout := LAYOUTS.get(stream.read(9).removeprefix(b"BLENDER")):
        start, block = layout
        stream.seek(start)
        while len(head := stream.read(block.size)) == block.size:
            code, length = block.unpack(head)
            if code == b"GLOB" and length >= NAME_OFFSET + NAME_BYTES:
                stream.seek(NAME_OFFSET, os.SEEK_CUR)
                return
            stream.seek(max(length, 0), os.SEEK_CUR)
    next_step = "Restore another, or have the owner open it from the checkpoints folder in the hub's home."
    raise Failure("tool_error", "the checkpoint is damaged, or in a format that this add-on does not know", next_step)
