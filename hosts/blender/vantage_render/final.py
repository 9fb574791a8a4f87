"""Renders final frames with the scene's own settings, leaving out those that an earlier run finished."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import bpy

from . import inputs, movie, settings
from .file_outputs import FileOutputs
from .job import Job
from .opening import missing_code, open_copy
from .outputs import Outputs
from .previews import Previews, view_of


def render(job: Job) -> None:
    outputs = Outputs(job)
    pictures = list(enumerate(job.plan["pictures"]))
    job.done = job.done_before = sum(outputs.is_finished(picture["name"]) for _, picture in pictures)
    job.record("opening")
    finished_copies = {event["copy"] for event in job.events() if event["event"] == "copy_finished"}
    for number, copy in enumerate(job.plan["copies"]):
        own = [(index, picture) for index, picture in pictures if picture["copy"] == number]
        if number not in finished_copies or not all(outputs.is_finished(picture["name"]) for _, picture in own):
            render_copy(job, outputs, copy, own)
            job.record("copy_finished", copy=number)


def render_copy(job: Job, outputs: Outputs, copy: dict[str, Any], pictures: list[tuple[int, Any]]) -> None:
    scene = open_copy(copy)
    differs = apply_arguments(scene, job.plan) + settings.drop_missing_denoiser(scene)
    (job.folder / "view.json").write_text(json.dumps(view_of(scene)), encoding="utf-8")
    missing = [(index, picture) for index, picture in pictures if not outputs.is_finished(picture["name"])]
    inputs.require_same(copy, has_frames=len(missing) < len(pictures))
    is_movie = scene.render.is_movie_format
    if is_movie:  # A movie can be neither resumed nor looked at, so its frames come first.
        settings.set_picture_format(scene, "PNG")
    # Later copies most likely have the same format, so a conflict of theirs is better found now.
    for picture in job.plan["pictures"]:
        outputs.require_free(picture["name"], picture["name"] + scene.render.file_extension)
    render_pictures(job, outputs, scene, missing, lambda: differs + missing_code(copy))
    if is_movie:
        scene = open_copy(copy)  # Setting the format back would reset the codec.
        apply_arguments(scene, job.plan)
        movie.encode(job, outputs, scene, [picture for _, picture in pictures])


def apply_arguments(scene: Any, plan: dict[str, Any]) -> list[str]:
    if percent := plan.get("percent"):
        scene.render.resolution_percentage = percent
    if samples := plan.get("samples"):
        setting = settings.samples_setting(scene)
        if setting is None:
            return [f"samples was ignored: {scene.render.engine} has settings of its own"]
        setattr(*setting, samples)
        for layer in scene.view_layers:
            layer.samples = 0  # A layer's own number would replace the scene's.
    return []


def render_pictures(
    job: Job, outputs: Outputs, scene: Any, pictures: list[tuple[int, Any]], differs: Callable[[], list[str]]
) -> None:
    timeline = settings.Timeline(scene)
    file_outputs = FileOutputs(job.stage)
    previews = Previews(job, with_alpha=scene.render.film_transparent)
    keeps_data = scene.render.use_persistent_data or not timeline.simulates and only_cameras_move()
    for (index, picture), (_, following) in zip(pictures, [*pictures[1:], (0, None)], strict=False):
        # Between pictures in which only the camera differs, Blender can keep what it has built from the scene.
        if following and (keeps_data or following["frame"] == picture["frame"]):
            scene.render.use_persistent_data = True
        timeline.go_to(picture["frame"])
        file_outputs.name_after(picture)
        with ExitStack() as stack:
            if name := picture.get("camera"):
                stack.enter_context(settings.seen_through(scene, settings.find_camera(scene, name)))
            settings.render_picture(job, index, scene, job.stage / picture["name"])
        outputs.publish(picture["name"], engine=scene.render.engine, differs=differs())
        job.done += 1
        if picture.get("preview"):
            with suppress(RuntimeError):  # A frame is worth having without its preview.
                previews.save(index, outputs.path_of(picture["name"]), view_of(scene))
        if following and not keeps_data and following["frame"] != picture["frame"]:
            scene.render.use_persistent_data = False


def only_cameras_move() -> bool:
    cameras = [*bpy.data.cameras, *(item for item in bpy.data.objects if item.type == "CAMERA")]
    of_cameras = {block.animation_data.action for block in cameras if block.animation_data}
    has_footage = any(image.source in {"SEQUENCE", "MOVIE"} for image in bpy.data.images)
    return not has_footage and not bpy.data.cache_files and all(action in of_cameras for action in bpy.data.actions)
