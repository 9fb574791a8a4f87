"""The interchange formats that this Blender has, and how their operators are run."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any

import bpy

from .context import window_context
from .core.errors import Failure

USD = dict.fromkeys((".usd", ".usda", ".usdc", ".usdz"), "wm.usd_{way}")
# Operators by suffix, the preferred one first. Which of them exist depends on the version and the build.
OPERATORS = {
    ".obj": "wm.obj_{way} {way}_scene.obj",
    ".fbx": "{way}_scene.fbx wm.fbx_{way}",
    ".glb": "{way}_scene.gltf",
    ".gltf": "{way}_scene.gltf",
    ".stl": "wm.stl_{way} {way}_mesh.stl",
    ".ply": "wm.ply_{way} {way}_mesh.ply",
    ".dae": "wm.collada_{way}",
    ".x3d": "{way}_scene.x3d",
    ".abc": "wm.alembic_{way}",
    **USD,
}


def find_operator(suffix: str, way: str) -> Any:
    for name in OPERATORS.get(suffix, "").format(way=way).split():
        group, _, member = name.partition(".")
        if member in dir(getattr(bpy.ops, group)):
            return getattr(getattr(bpy.ops, group), member)
    return None


def suffixes(way: str) -> list[str]:
    return [".blend", *(suffix for suffix in OPERATORS if find_operator(suffix, way))]


def converter(path: Path, way: str, also: tuple[str, ...] = ()) -> Any:
    """Returns the operator that imports or exports the file, or None for Blender's own format."""
    suffix = path.suffix.lower()
    operator = find_operator(suffix, way)
    if operator is None and suffix != ".blend":
        message = f"this Blender cannot {way} {suffix or 'a file without a suffix'}"
        raise Failure("invalid_arguments", message, f"Use one of: {' '.join([*suffixes(way), *also])}.")
    return operator


def run(operator: Any, path: Path, **options: Any) -> None:
    try:
        with window_context():
            finished = "FINISHED" in operator(filepath=str(path), **options)
    except (TypeError, ValueError) as error:
        raise Failure("invalid_arguments", f"an option has a wrong value: {error}") from None
    except RuntimeError as error:
        lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
        raise Failure("tool_error", f"Blender failed on {path.name}: {lines[-1] if lines else error}") from None
    if not finished:
        raise Failure("tool_error", f"Blender gave up on {path.name}", "Check that it is a whole file of that format.")


def run_import(importer: Any, path: Path, keep_frame_range: bool = False) -> None:
    if bpy.app.version < (3, 5) and path.suffix.lower() in {".glb", ".gltf"}:
        # That importer uses an alias which the numpy of Debian's build no longer has.
        vars(importlib.import_module("numpy")).setdefault("bool", bool)
    options = {"as_background_job": False, "set_frame_range": not keep_frame_range}
    known = importer.get_rna_type().properties
    run(importer, path, **{name: value for name, value in options.items() if name in known})
