"""Adds to Blender's undo history, and reads it."""

from __future__ import annotations

import ctypes
import os
import re
import sys
import tempfile

import bpy

from .context import object_mode, push_nothing, window_context

STEP_LINE = re.compile(r"^\[(.)...\] .*? name='(.*)'\s*$", re.MULTILINE)
NAME_BYTES = 63


def step_name(text: str) -> str:
    """Returns the name that Blender will keep for a step, on one line."""
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return line.encode()[:NAME_BYTES].decode(errors="ignore")


def push(name: str) -> None:
    with window_context(), object_mode():
        bpy.context.view_layer.update()
        bpy.ops.ed.undo_push(message=name)


def applied_steps() -> list[str]:
    """Returns the names of the undo steps up to the current one, oldest first."""
    names = []
    for flag, name in STEP_LINE.findall(printed_history()):
        names.append(name)
        if flag == "*":
            return names
    return []


def printed_history() -> str:
    """Blender shows its undo history to Python only by printing it from C."""
    if bpy.app.background:
        push_nothing()  # creates the history; printing one that is missing crashes Blender
    flush = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush
    with tempfile.TemporaryFile() as capture:
        flush(None)
        stdout = os.dup(1)
        os.dup2(capture.fileno(), 1)
        try:
            bpy.context.window_manager.print_undo_steps()
            flush(None)
        finally:
            os.dup2(stdout, 1)
            os.close(stdout)
        capture.seek(0)
        return capture.read().decode(errors="replace")
