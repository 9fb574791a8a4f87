"""Brings a file's contents into the open scene: appended, linked, imported, or as the world's light."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import bpy

from . import formats
from .context import animated_parts, data_collections
from .copies import Copies
from .core.errors import Failure
from .core.job import Job
from .edits import Editor
from .names import counted, near
from .watch import Watch, path_of

ENVIRONMENTS = (".hdr", ".exr")
# Where a name is looked for in a .blend file. The first that has it wins.
NAMED_KINDS = ("collections", "objects", "materials", "worlds", "node_groups", "actions", "meshes", "images")
# What a file without objects is taken to be a library of.
ASSET_KINDS = ("materials", "worlds", "node_groups")


def bring_in(job: Job, editor: Editor, copies: Copies) -> dict[str, Any]:
    path, names, link = Path(job.params["path"]), job.params.get("names", []), job.params.get("link", False)
    load = choose_loader(path, names, link)

    def work(_: Watch) -> dict[str, Any]:
        before = all_blocks()
        answer = load()
        added = all_blocks() - before
        if disabled := list(turn_scripts_off(added)):
            answer["scripts_off"] = counted(disabled)
        if "scripts_off" in answer and any(block.library for block in added):
            copies.has_linked_scripts = True
        if objects := [block.name for block in added if isinstance(block, bpy.types.Object)]:
            answer["objects"] = counted(objects)
        return {"imported": str(path), **answer}

    return editor.edit(job, f"Import {path.name}", work)


def choose_loader(path: Path, names: list[str], link: bool) -> Callable[[], dict[str, Any]]:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise Failure("invalid_arguments", f"there is no file {path}")
    if link and suffix != ".blend":
        raise Failure("invalid_arguments", "only a .blend file can be linked", "Leave link out to import a copy.")
    if suffix in ENVIRONMENTS:
        if names:
            raise Failure("invalid_arguments", "an image has no parts to name", "Leave names out.")
        return lambda: light_world(path)
    if importer := formats.converter(path, "import", also=ENVIRONMENTS):
        return lambda: import_objects(importer, path, names)
    if bpy.data.filepath and Path(bpy.data.filepath).exists() and path.samefile(bpy.data.filepath):
        raise Failure("invalid_arguments", f"{path.name} is the open file", "Copy its objects with vantage_eval.")
    return lambda: load_blend(path, names, link)


def all_blocks() -> set[Any]:
    return {block for _, blocks in data_collections() for block in blocks[:]}


def light_world(path: Path) -> dict[str, Any]:
    scene = bpy.context.scene
    image = bpy.data.images.load(str(path))
    if not image.size[0]:
        raise Failure("tool_error", f"Blender cannot read {path.name}", "Check that it is a whole HDR or EXR image.")
    world = bpy.data.worlds.new(path.stem)
    if not world.node_tree:  # from Blender 5, every world has one
        world.use_nodes = True
    tree = world.node_tree
    texture = tree.nodes.new("ShaderNodeTexEnvironment")
    texture.image, texture.location = image, (-300, 300)
    background = next(node for node in tree.nodes if node.type == "BACKGROUND")
    tree.links.new(texture.outputs["Color"], background.inputs["Color"])
    answer = {"world": world.name}
    if previous := scene.world:
        previous.use_fake_user = True  # or else the next save would drop it
        answer["previous_world"] = previous.name
    scene.world = world
    return answer


def import_objects(importer: Any, path: Path, names: list[str]) -> dict[str, Any]:
    before = all_blocks()
    formats.run_import(importer, path, keep_frame_range=True)
    objects = [block for block in all_blocks() - before if isinstance(block, bpy.types.Object)]
    if not objects:  # some importers take any bytes
        raise Failure("tool_error", f"Blender found no objects in {path.name}")
    if names:
        wanted: set[Any] = set()
        for name in names:
            # Blender numbers an object whose name the scene has already.
            found = [item for item in objects if item.name == name] or [
                item for item in objects if item.name.rpartition(".")[0] == name and name in bpy.data.objects
            ]
            if not found:
                raise missing(path, name, [item.name for item in objects])
            wanted.update(found, *(item.children_recursive for item in found))
        bpy.context.view_layer.update()
        for item in wanted:
            if item.parent and item.parent not in wanted:
                place = item.matrix_world.copy()
                item.parent, item.matrix_world = None, place
        bpy.data.batch_remove(set(objects) - wanted)
        remove_unused(before)
    return {}


def load_blend(path: Path, names: list[str], link: bool) -> dict[str, Any]:
    before = all_blocks()
    try:
        with bpy.data.libraries.load(str(path), link=link, relative=bool(bpy.data.filepath)) as (source, target):
            wanted, problem = plan(path, source, names)
            for kind, chosen in wanted.items():
                setattr(target, kind, chosen)
    except OSError as error:
        raise Failure("tool_error", f"Blender cannot read {path.name}: {error}") from None
    if problem:  # raised only now, because Blender has to finish with the file
        raise problem
    # Before anything evaluates the new data.
    disabled = list(turn_scripts_off(all_blocks() - before))
    here = bpy.context.scene.collection
    for block in [block for kind in wanted for block in getattr(target, kind) if block]:
        if isinstance(block, bpy.types.Scene):
            place(here, [*block.collection.children, *block.collection.objects])
            if block not in before:
                bpy.data.scenes.remove(block)
        elif isinstance(block, bpy.types.Collection | bpy.types.Object):
            place(here, [block])
        elif not block.library:
            block.use_fake_user = True  # or else the next save would drop it
    if "scenes" in wanted:
        remove_unused(before)
    # Appending leaves an entry for the file, as if the scene still needed it.
    bpy.data.batch_remove([each for each in bpy.data.libraries if each not in before and not each.users_id])
    # A parent or a modifier's object comes along, and belongs in the scene as well.
    brought = [block for block in all_blocks() - before if isinstance(block, bpy.types.Object)]
    held = {item for each in (here, *bpy.data.collections) for item in each.objects[:]}
    place(here, [item for item in brought if item not in held])
    return {"scripts_off": counted(disabled)} if disabled else {}


def plan(path: Path, source: Any, names: list[str]) -> tuple[dict[str, list[str]], Failure | None]:
    """Returns the names to load by kind, or else why there are none."""
    wanted: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        kind = next((kind for kind in NAMED_KINDS if name in getattr(source, kind)), None)
        if kind is None:
            return {}, missing(path, name, [each for kind in NAMED_KINDS for each in getattr(source, kind)])
        wanted.setdefault(kind, []).append(name)
    if names:
        return wanted, None
    if source.scenes and source.objects:
        return {"scenes": source.scenes[:1]}, None
    kinds = next(([kind] for kind in ("collections", "objects") if source.objects and getattr(source, kind)), None)
    wanted = {kind: list(getattr(source, kind)) for kind in kinds or ASSET_KINDS if getattr(source, kind)}
    return wanted, None if wanted else Failure("tool_error", f"{path.name} has no objects, materials or worlds")


def missing(path: Path, name: str, names: list[str]) -> Failure:
    message = f"{path.name} has nothing named {name!r}"
    return Failure("invalid_arguments", message, "Names are exact.", near=near(name, names), has=counted(names))


def place(collection: Any, blocks: list[Any]) -> None:
    present = {*collection.children_recursive, *collection.all_objects}
    for block in blocks:
        if block not in present:
            (collection.objects if isinstance(block, bpy.types.Object) else collection.children).link(block)


def remove_unused(before: set[Any]) -> None:
    """Removes what came along with data that was not wanted."""
    while unused := [b for b in all_blocks() - before if not b.users and not isinstance(b, bpy.types.Library)]:
        bpy.data.batch_remove(unused)


def turn_scripts_off(blocks: set[Any]) -> Iterator[str]:
    """The open file may be trusted to run scripts, and that trust must not pass to this one's."""
    for block in blocks:
        if isinstance(block, bpy.types.Text) and block.use_module:
            block.use_module = False
            yield path_of(block)
        for _, part in animated_parts(block):
            for curve in part.animation_data.drivers:
                if curve.driver.type == "SCRIPTED" and not curve.driver.is_simple_expression and not curve.mute:
                    curve.mute = True
                    yield f"the driver of {curve.data_path} in {path_of(block)}"
