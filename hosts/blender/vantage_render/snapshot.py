"""Renders small, quick pictures that look like the scene's own render, and says where they do not."""

from __future__ import annotations

from typing import Any

import addon_utils
import bpy

from . import framing, settings, window
from .job import Job
from .opening import missing_code, open_copy

CYCLES_SAMPLES, EEVEE_SAMPLES = 16, 8
# How long Cycles may sample one picture by default, and all pictures of a snapshot together.
PICTURE_SECONDS, TOTAL_SECONDS = 20, 120


def render(job: Job) -> None:
    # The live scene comes first. A checkpoint that it is compared with is seen from the same places.
    poses: dict[tuple[int, str], framing.Pose] = {}
    for number, copy in enumerate(job.plan["copies"]):
        scene = open_copy(copy, is_lazy=True)
        differs = choose_engine(scene, job.plan) + set_output(scene, job.plan) + set_samples(scene, job.plan)
        timeline = settings.Timeline(scene)
        for index, picture in enumerate(job.plan["pictures"]):
            if picture["copy"] != number:
                continue
            timeline.go_to(picture["frame"])
            camera, name, notes = choose_camera(scene, job.plan, picture, poses)
            with settings.seen_through(scene, camera):
                taken = settings.render_picture(job, index, scene, job.stage / "picture")
            setting = settings.samples_setting(scene)
            wanted = setting and getattr(*setting)
            samples = taken if taken and scene.render.engine == "CYCLES" else wanted
            if samples != wanted:
                notes.append(f"sampling stopped early, before {wanted} samples")
            notes = differs + notes + missing_code(copy)
            job.keep_preview(index, job.stage / "picture.png")
            job.done += 1
            job.record("rendered", engine=scene.render.engine, samples=samples, camera=name, differs=notes)


def choose_engine(scene: Any, plan: dict[str, Any]) -> list[str]:
    differs = []
    if plan.get("evenly_lit"):
        differs.append("this is an evenly lit Cycles render, in place of a 3D view")
    elif plan.get("use_cycles") and scene.render.engine != "CYCLES":
        differs.append(
            f"rendered with Cycles, since {scene.render.engine} cannot run without a graphics card here; "
            "the lighting differs, and Shader to RGB nodes have no effect"
        )
    if differs:
        if not hasattr(scene, "cycles"):
            addon_utils.enable("cycles")
        scene.render.engine = "CYCLES"
    if plan.get("evenly_lit"):
        light_evenly(scene)
    return differs + settings.drop_missing_denoiser(scene)


def light_evenly(scene: Any) -> None:
    """Replaces the scene's lamps and world by light without shadows, which also reaches into a closed room."""
    for light in bpy.data.lights:
        light.animation_data_clear()
        light.energy = 0
    scene.collection.objects.link(shadowless_sun())
    scene.cycles.diffuse_bounces = 0
    scene.world = even_world()
    scene.world.cycles_visibility.diffuse = False
    scene.world.light_settings.ao_factor, scene.world.light_settings.distance = 0.3, 0.5
    scene.cycles.use_fast_gi, scene.cycles.fast_gi_method = True, "ADD"
    scene.view_settings.exposure, scene.cycles.film_exposure = 0, 1
    scene.render.use_compositing = scene.render.film_transparent = False


def shadowless_sun() -> Any:
    """In ambient light alone, all sides of a shape would look the same."""
    light = bpy.data.lights.new("snapshot", "SUN")
    light.energy, light.angle, light.use_shadow = 2, 0, False
    if hasattr(light.cycles, "cast_shadow"):  # Older versions have a switch of its own for Cycles.
        light.cycles.cast_shadow = False
    sun = bpy.data.objects.new("snapshot", light)
    sun.rotation_euler = (0.7, 0, 0.4)
    return sun


def even_world() -> Any:
    world = bpy.data.worlds.new("snapshot")
    world.color = (0.8, 0.8, 0.8)
    if world.node_tree:  # From Blender 5, every world has nodes.
        background = next(node for node in world.node_tree.nodes if node.type == "BACKGROUND")
        background.inputs["Color"].default_value = (*world.color, 1)
    return world


def set_output(scene: Any, plan: dict[str, Any]) -> list[str]:
    render, differs = scene.render, []
    own = [side * render.resolution_percentage // 100 for side in (render.resolution_x, render.resolution_y)]
    scale = plan["size"] / max(render.resolution_x, render.resolution_y)
    size = [max(round(side * scale), 4) for side in (render.resolution_x, render.resolution_y)]
    render.resolution_x, render.resolution_y, render.resolution_percentage = *size, 100
    if size != own:
        differs.append(f"{size[0]}x{size[1]} pixels, not {own[0]}x{own[1]}")
        if has_compositor(scene):
            differs.append("the compositor's sizes in pixels, such as a blur's, do not scale with the picture")
    for node in settings.file_output_nodes():
        node.mute = True
    strips = settings.strips_of(scene.sequence_editor) if scene.sequence_editor else ()
    if render.use_sequencer and any(strip.type != "SOUND" for strip in strips):
        differs.append("the sequencer's strips are left out")
    if render.use_border:
        differs.append("the whole frame, not the render region")
    if render.use_multiview:
        differs.append("one view, not stereo")
    render.use_sequencer = render.use_border = render.use_multiview = False
    settings.set_picture_format(scene, "PNG")
    return differs


def has_compositor(scene: Any) -> bool:
    tree = scene.compositing_node_group if bpy.app.version >= (5, 0) else scene.use_nodes and scene.node_tree
    return bool(tree and scene.render.use_compositing)


def set_samples(scene: Any, plan: dict[str, Any]) -> list[str]:
    setting = settings.samples_setting(scene)
    if setting is None:
        return []
    is_cycles = scene.render.engine == "CYCLES"
    own = getattr(*setting)
    samples = plan.get("samples") or min(own, CYCLES_SAMPLES if is_cycles else EEVEE_SAMPLES)
    setattr(*setting, samples)
    for layer in scene.view_layers:
        layer.samples = 0  # A layer's own number would replace the scene's.
    if is_cycles:
        share = TOTAL_SECONDS / len(plan["pictures"])
        limit = share if plan.get("samples") else min(share, PICTURE_SECONDS)
        scene.cycles.time_limit = min(limit, scene.cycles.time_limit or limit)
        scene.cycles.tile_size = 8192  # The time limit holds for each tile.
    return [f"at most {samples} samples, not {own}"] if samples != own else []


def choose_camera(
    scene: Any, plan: dict[str, Any], picture: dict[str, Any], poses: dict[tuple[int, str], framing.Pose]
) -> tuple[Any, str | None, list[str]]:
    """Returns the camera, the name of the scene's camera that it is or stands at, and how the view differs."""
    focus, view, name = plan.get("focus"), plan.get("view"), picture.get("camera", "")
    key = (picture["frame"], name)
    if key in poses:
        return framing.camera_at(scene, poses[key]), None, []
    camera = None if view else settings.find_camera(scene, name) if name else scene.camera
    if camera and not focus:
        return camera, camera.name, []
    window.evaluate()
    place = list(camera.matrix_world.translation) if camera else "corner"
    poses[key] = framing.find_pose(scene, focus, view or place)
    note = (
        "seen through a temporary camera"
        if focus or view
        else f"this takes in everything, since {settings.camera_lack(scene)}"
    )
    return framing.camera_at(scene, poses[key]), camera and camera.name, [note]
