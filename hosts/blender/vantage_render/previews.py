"""Turns finished pictures, in any format that Blender reads, into ones that the hub can read."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import bpy

from . import settings
from .job import Failure, Job

LINEAR_SUFFIXES = {".exr", ".hdr"}
VIEW_SETTINGS = ("view_transform", "look", "exposure", "gamma")


def view_of(scene: Any) -> dict[str, Any]:
    return {name: getattr(scene.view_settings, name) for name in VIEW_SETTINGS}


class Previews:
    def __init__(self, job: Job, with_alpha: bool) -> None:
        self.job = job
        # The format is set on a scene of its own, since changing a scene's format resets other output settings.
        self.scene = bpy.data.scenes.new("preview")
        self.scene.render.film_transparent = with_alpha
        settings.set_picture_format(self.scene, "PNG" if with_alpha else "JPEG")

    def save(self, index: int, path: Path, view: dict[str, Any]) -> None:
        """The view applies only to a picture that holds linear values."""
        settings.show_colors_unchanged(self.scene)
        if path.suffix.lower() in LINEAR_SUFFIXES:
            for name, value in view.items():
                setattr(self.scene.view_settings, name, value)
        self.job.empty_stage()
        staged = self.job.stage / f"preview{self.scene.render.file_extension}"
        image = bpy.data.images.load(str(path))
        try:
            _ = image.size[0]  # This makes Blender read the file.
            image.save_render(str(staged), scene=self.scene)
        finally:
            bpy.data.images.remove(image)
        self.job.keep_preview(index, staged)


def convert(job: Job) -> None:
    view = json.loads(Path(job.plan["view_file"]).read_text(encoding="utf-8")) if "view_file" in job.plan else {}
    previews = Previews(job, with_alpha=True)
    for index, picture in enumerate(job.plan["pictures"]):
        path = Path(picture["file"])
        try:
            previews.save(index, path, view)
        except RuntimeError:
            raise Failure(f"Blender cannot read {path} as a picture", token="invalid_arguments") from None
        note = f"linear values, shown through the view transform {view.get('view_transform', 'Standard')}"
        job.done += 1
        job.record("rendered", differs=[note] if path.suffix.lower() in LINEAR_SUFFIXES else [])
