"""Puts off the evaluation of a scene for the viewport until something needs it.

Blender evaluates the scene of each window as it opens a file, even in the background. A render evaluates the scene
anew for itself, so for a picture through one of the scene's cameras, the first evaluation is a wasted third of the time.
"""

from __future__ import annotations

from typing import Any

import bpy

# Each window that shows an empty scene for now, with the scene and the view layer that it had.
parked: list[tuple[Any, Any, Any]] = []


def park() -> None:
    """Call this from a load_post handler, which runs before the evaluation."""
    parked[:] = [(each, each.scene, each.view_layer) for each in bpy.data.window_managers[0].windows]
    if len(parked) == 1:
        parked[0][0].scene = bpy.data.scenes.new("empty")
    else:  # With several, it is not plain which one has the file's active scene.
        parked.clear()


def scene() -> Any:
    """Returns the file's active scene."""
    return parked[0][1] if parked else bpy.context.scene


def evaluate() -> None:
    """Makes all as if the window had never been parked: objects have their places, and the context its scene."""
    if parked:
        window, own_scene, view_layer = parked.pop()
        empty = window.scene
        window.scene, window.view_layer = own_scene, view_layer
        bpy.data.scenes.remove(empty)
        bpy.context.view_layer.update()
