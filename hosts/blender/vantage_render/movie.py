"""Joins finished frames into a movie, for a scene whose file format is one."""

from __future__ import annotations

import itertools
from typing import Any

import bpy

from . import settings
from .job import Job
from .outputs import Outputs

TOP_CHANNEL = 128


def encode(job: Job, outputs: Outputs, scene: Any, pictures: list[dict[str, Any]]) -> None:
    """Makes a movie for each camera in the scene's own sequencer, so that its codec and sound apply."""
    render = scene.render
    settings.show_colors_unchanged(scene)
    render.use_sequencer, render.use_stamp, scene.frame_step = True, False, 1
    strips = settings.strips_of(scene.sequence_editor_create())
    by_prefix = sorted(pictures, key=lambda picture: picture.get("prefix", ""))
    for prefix, group in itertools.groupby(by_prefix, key=lambda picture: picture.get("prefix", "")):
        frames = list(group)
        key = f"{prefix}movie"
        if len(frames) < 2 or outputs.is_finished(key):
            continue
        first, *others = (outputs.path_of(picture["name"]) for picture in frames)
        scene.frame_start = frames[0]["frame"]
        scene.frame_end = scene.frame_start + len(others)
        strip = strips.new_image(key, str(first), TOP_CHANNEL, scene.frame_start, fit_method="FIT")
        strip.blend_type = "REPLACE"
        for path in others:
            strip.elements.append(path.name)
        job.empty_stage()
        render.filepath, render.use_file_extension = str(job.stage / f"{key}_"), True
        try:
            bpy.ops.render.render(animation=True, scene=scene.name)
        except RuntimeError as error:  # For example, H.264 takes no odd width. The frames are still worth having.
            job.record("note", differs=[f"the frames were not joined into a movie: {str(error).strip()}"])
        else:
            outputs.publish(key)
        strips.remove(strip)
