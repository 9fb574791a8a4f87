"""Exports the scene's visible objects, or chosen ones, without replacing a file unasked."""

from __future__ import annotations

import filecmp
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

import bpy

from . import formats, losses
from .context import changed
from .core.errors import Failure
from .names import counted, near
from .visibility import layer_collections, rendered_objects

# Each exporter has its own name for "only the selected objects".
SELECTION_OPTIONS = ("use_selection", "export_selected_objects", "selected_objects_only", "selected")
RESERVED_OPTIONS = {"rna_type", "filepath", "check_existing", "as_background_job", "collection", *SELECTION_OPTIONS}
# Each applies to the exporters that have it.
DEFAULT_OPTIONS = {
    "use_active_scene": True,
    "export_cameras": True,
    "export_lights": True,
    "export_apply": True,
    # Without this, Blender 3.4 bakes a glTF clip for every selected object, even one that never moves.
    "export_optimize_animation_size": True,
}
GLTF_FORMATS = {".glb": "GLB", ".gltf": "GLTF_SEPARATE"}


def export(exporter: Any, path: Path, params: dict[str, Any]) -> dict[str, Any]:
    """Returns what the answer says beyond the file itself."""
    suffix = path.suffix.lower()
    options = export_options(exporter, suffix, params.get("options", {}))
    objects = choose(params.get("names"), params.get("selected", False))
    with only_selected(objects):
        written = write(exporter, path, params.get("overwrite", False), options)
    answer: dict[str, Any] = {"objects": len(objects)}
    if others := [str(file) for file in written if file != path]:
        answer["also_written"] = others
    is_choice = params.get("names") or params.get("selected")
    if not is_choice and (hidden := set(bpy.context.scene.objects) - objects):
        answer["hidden_left_out"] = counted(item.name for item in hidden)
    if lost := losses.find(suffix, objects, options):
        answer["lost"] = lost
    return answer


def export_options(exporter: Any, suffix: str, given: dict[str, Any]) -> dict[str, Any]:
    known = exporter.get_rna_type().properties
    offered = set(known.keys()) - RESERVED_OPTIONS
    for name, value in given.items():
        if name not in offered:
            next_step = "See the reference for its options. To choose objects, pass names or selected."
            message = f"the {suffix} exporter takes no option {name!r}"
            failure = Failure("invalid_arguments", message, next_step, near=near(name, offered))
            failure.reference = "vantage://reference/operators/" + exporter.idname_py().replace(".", "/")
            raise failure
        # A folder for textures must not lead out of the export's own, where files would be replaced unchecked.
        is_folder = isinstance(value, str) and name.endswith(("_dir", "directory"))
        if is_folder and (PureWindowsPath(value).anchor or ".." in PureWindowsPath(value).parts):
            raise Failure("invalid_arguments", f"{name} must be a folder below that of path, such as 'textures'")
    defaults = {**DEFAULT_OPTIONS, **dict.fromkeys(SELECTION_OPTIONS, True), "as_background_job": False}
    options: dict[str, Any] = {name: value for name, value in defaults.items() if name in known}
    if suffix in GLTF_FORMATS:
        options["export_format"] = GLTF_FORMATS[suffix]
    for name, value in given.items():
        options[name] = set(value) if known[name].is_enum_flag and isinstance(value, list) else value
    return options


def choose(names: list[str] | None, selected: bool) -> set[Any]:
    layer = bpy.context.view_layer
    visible = {item for item in rendered_objects() if item.visible_get()}
    objects = set(layer.objects.selected) if selected else set() if names else visible
    collections = {each.name: each.collection for each in layer_collections()}
    for name in names or ():
        if item := layer.objects.get(name):
            objects.add(item)
        elif name in collections:
            objects |= visible.intersection(collections[name].all_objects)
        else:
            message = f"the view layer has no object or collection named {name!r}"
            raise Failure("invalid_arguments", message, near=near(name, [*layer.objects.keys(), *collections]))
    if not objects:
        next_step = "Pass names of objects or collections; vantage_scene_inventory finds them."
        raise Failure("invalid_arguments", f"no object is {'selected' if selected else 'visible'}", next_step)
    # A rig is usually hidden, and its mesh would lose its skin and animation without it.
    rigs = {item.find_armature() for item in objects}
    return objects | {rig for rig in rigs if rig and rig.name in layer.objects}


@contextmanager
def only_selected(objects: set[Any]) -> Iterator[None]:
    """A selection is the one way to choose objects that every exporter knows."""
    layer = bpy.context.view_layer
    selected = list(layer.objects.selected)
    try:
        with ExitStack() as stack:
            for item in selected:
                item.select_set(False)
            make_selectable(objects, stack)
            layer.update()
            for item in objects:
                item.select_set(True)
                stack.callback(item.select_set, False)
            if refused := sorted(item.name for item in objects if not item.select_get()):
                message = f"Blender cannot select {refused[0]!r}, so it cannot be exported"
                raise Failure("invalid_arguments", message, "Show it and its collection, or leave it out with names.")
            yield
    finally:
        layer.update()
        for item in selected:
            item.select_set(True)


def make_selectable(objects: set[Any], stack: ExitStack) -> None:
    holders = [each for each in layer_collections() if not objects.isdisjoint(each.collection.all_objects)]
    for target in [*objects, *holders, *(each.collection for each in holders)]:
        for switch in ("hide_select", "hide_viewport", "hide_render"):
            if getattr(target, switch, False):
                stack.enter_context(changed(target, **{switch: False}))
    for item in objects:
        if item.hide_get():
            item.hide_set(False)
            stack.callback(item.hide_set, True)


def write(exporter: Any, path: Path, overwrite: bool, options: dict[str, Any]) -> list[Path]:
    """Exports aside first: only then are the files known that go with it, such as materials and buffers."""
    with tempfile.TemporaryDirectory(prefix=".vantage-", dir=path.parent) as staging:
        staged = Path(staging, path.stem + path.suffix.lower())
        formats.run(exporter, staged, **options)
        if not staged.exists():
            raise Failure("tool_error", f"Blender wrote nothing to {path.name}", "Is there anything to export?")
        moves = {file: path.parent / file.relative_to(staging) for file in Path(staging).rglob("*") if file.is_file()}
        moves[staged] = path
        own = {path, path.with_suffix(".mtl"), path.with_suffix(".bin")}
        require_free([target for target in moves.values() if target in own], overwrite)
        # A texture's name is not the caller's choice, so overwrite does not cover it.
        for source, target in list(moves.items()):
            if target not in own and os.path.lexists(target):
                if not target.is_file() or not filecmp.cmp(source, target, shallow=False):
                    message = f"the export would replace {target}, which differs and may belong to other work"
                    raise Failure("conflict", message, "Export into another folder, or as .glb, which is one file.")
                del moves[source]
        for source, target in moves.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
    return sorted(moves.values())


def require_free(paths: list[Path], overwrite: bool) -> None:
    for path in paths:
        if path.is_dir():
            raise Failure("invalid_arguments", f"{path} is a folder", "Name a file.")
        if os.path.lexists(path) and not overwrite:
            raise Failure("conflict", f"{path} exists already", "Choose another path, or pass overwrite=true.")
