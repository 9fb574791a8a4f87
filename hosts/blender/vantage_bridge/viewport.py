"""Draws a 3D view off screen, which touches neither the scene nor the artist's last render."""

from __future__ import annotations

import struct
import zlib
from typing import Any

import bpy
import gpu

from .copies import find_camera
from .core.errors import Failure
from .core.frames import Picture
from .core.job import Job

DEFAULT_SIZE = 512


def snapshot(job: Job) -> dict[str, Any]:
    """Only the viewport is drawn here. For every other snapshot, the hub renders a copy of the scene."""
    view = find_view()
    if view is None or job.params.get("mode") != "viewport":
        raise Failure("unknown_tool", "this host draws only an open 3D view", "Update vantage-mcp, and restart it.")
    camera = find_camera(job.params["camera"]) if job.params.get("camera") else None
    answer = draw_view(*view, camera, job.params.get("size", DEFAULT_SIZE))
    return {"mode": "viewport", **answer, "differs": [f"this is the 3D view, with {view[0].shading.type} shading"]}


def find_view() -> tuple[Any, Any] | None:
    """Returns the space and region of the largest 3D view. Headless, drawing one could end Blender."""
    views = [
        (area.spaces.active, region)
        for window in ([] if bpy.app.background else bpy.context.window_manager.windows)
        for area in window.screen.areas
        for region in area.regions
        if area.type == "VIEW_3D" and region.type == "WINDOW"
    ]
    return max(views, key=lambda view: view[1].width * view[1].height, default=None)


def fit(width: int, height: int, size: int) -> tuple[int, int]:
    scale = size / max(width, height)
    return max(round(width * scale), 4), max(round(height * scale), 4)


def draw_view(space: Any, region: Any, camera: Any, size: int) -> dict[str, Any]:
    context = bpy.context
    if camera:
        width, height = fit(context.scene.render.resolution_x, context.scene.render.resolution_y, size)
        projection = camera.calc_matrix_camera(context.evaluated_depsgraph_get(), x=width, y=height)
        view = camera.matrix_world.normalized().inverted()
    else:
        width, height = fit(region.width, region.height, size)
        view, projection = space.region_3d.view_matrix, space.region_3d.window_matrix
    canvas = gpu.types.GPUOffScreen(width, height)
    try:
        canvas.draw_view3d(context.scene, context.view_layer, space, region, view, projection, do_color_management=True)
        with canvas.bind():
            pixels = gpu.state.active_framebuffer_get().read_color(0, 0, width, height, 4, 0, "UBYTE")
    finally:
        canvas.free()
    pixels.dimensions = width * height * 4
    image = Picture(to_png(bytearray(pixels), width, height))
    return {"width": width, "height": height, "camera": camera and camera.name, "image": image}


def to_png(rgba: bytearray, width: int, height: int) -> bytes:
    """Encodes rows that start at the bottom, leaving out the alpha channel."""
    del rgba[3::4]
    stride = width * 3
    rows = b"".join(b"\0" + rgba[row * stride : (row + 1) * stride] for row in reversed(range(height)))
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND")
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
