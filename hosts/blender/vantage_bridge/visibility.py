"""Tells which objects a render shows, which Blender has no function for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import bpy


def layer_collections(rendered_only: bool = False) -> Iterator[Any]:
    """Yields the view layer's collections, without the excluded ones."""
    waiting = [bpy.context.view_layer.layer_collection]
    while waiting:
        each = waiting.pop()
        if not (rendered_only and each.collection.hide_render):
            waiting += each.children
            if not each.exclude:
                yield each


def rendered_objects() -> set[Any]:
    collections = layer_collections(rendered_only=True)
    return {item for each in collections for item in each.collection.objects[:] if not item.hide_render}
