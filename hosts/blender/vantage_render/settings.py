"""The settings that both final renders and snapshots change, in a way that suits each version of Blender."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy

from . import window
from .job import Failure, Job

SIMULATING_MODIFIERS = {"CLOTH", "SOFT_BODY", "PARTICLE_SYSTEM", "DYNAMIC_PAINT"}


def samples_setting(scene: Any) -> tuple[Any, str] | None:
    """Returns where the scene's engine keeps its number of samples, if that is known."""
    if scene.render.engine == "CYCLES":
        return scene.cycles, "samples"
    if scene.render.engine.startswith("BLENDER_EEVEE"):
        return scene.eevee, "taa_render_samples"
    return None


def drop_missing_denoiser(scene: Any) -> list[str]:
    """Some distributions build Blender without the denoiser that new scenes ask for, and every render fails."""
    if scene.render.engine != "CYCLES" or not scene.cycles.use_denoising:
        return []
    import _cycles

    if _cycles.with_openimagedenoise or scene.cycles.denoiser == "OPTIX":
        return []
    scene.cycles.use_denoising = False
    return ["not denoised: this Blender was built without the denoiser"]


def set_picture_format(scene: Any, file_format: str) -> None:
    image = scene.render.image_settings
    if hasattr(image, "media_type"):
        image.media_type = "IMAGE"
    image.file_format = file_format
    image.color_mode = "RGBA" if file_format == "PNG" and scene.render.film_transparent else "RGB"
    image.color_depth, image.quality, image.compression = "8", 90, 15


def show_colors_unchanged(scene: Any) -> None:
    """For pictures that have been through the view transform already."""
    view = scene.view_settings
    view.view_transform, view.look, view.exposure, view.gamma = "Standard", "None", 0, 1
    view.use_curve_mapping = False
    if hasattr(view, "use_white_balance"):
        view.use_white_balance = False
    scene.render.dither_intensity = 0


def camera_names(scene: Any) -> str:
    return ", ".join([item.name for item in scene.objects if item.type == "CAMERA"][:10])


def camera_lack(scene: Any) -> str:
    return f"the scene has no active camera (its cameras: {camera_names(scene) or 'none'})"


def find_camera(scene: Any, name: str) -> Any:
    camera = scene.objects.get(name)
    if camera is None or camera.type != "CAMERA":
        names = camera_names(scene) or "none"
        raise Failure(f"the checkpoint has no camera named {name!r}", f"Its cameras: {names}.", "invalid_arguments")
    return camera


@contextmanager
def seen_through(scene: Any, camera: Any) -> Iterator[None]:
    """Makes a camera the active one, which markers in the timeline would otherwise replace."""
    active, markers = scene.camera, [(marker, marker.camera) for marker in scene.timeline_markers]
    for marker, _ in markers:
        marker.camera = None
    scene.camera = camera
    yield
    for marker, bound in markers:
        marker.camera = bound
    scene.camera = active


class Timeline:
    """Moves a scene from frame to frame."""

    def __init__(self, scene: Any) -> None:
        self.scene = scene
        self.simulates = has_simulation(scene)
        self.simulated_to = scene.frame_start - 1

    def go_to(self, frame: int) -> None:
        if not self.simulates and frame == self.scene.frame_current:
            return
        window.evaluate()
        # A simulation that is not baked needs every frame before the one that is wanted.
        if self.simulates:
            for earlier in range(self.simulated_to + 1, min(frame, self.scene.frame_end + 1)):
                self.scene.frame_set(earlier)
            self.simulated_to = max(self.simulated_to, frame)
        self.scene.frame_set(frame)


def has_simulation(scene: Any) -> bool:
    return (
        scene.rigidbody_world is not None
        or any(modifier.type in SIMULATING_MODIFIERS for item in scene.objects for modifier in item.modifiers)
        or any(node.type == "SIMULATION_OUTPUT" for tree in bpy.data.node_groups for node in tree.nodes)
    )


def strips_of(editor: Any) -> Any:
    return editor.strips if hasattr(editor, "strips") else editor.sequences


def file_output_nodes() -> list[Any]:
    """Returns those of every scene and group, since one scene's render can include another's."""
    trees = [*bpy.data.node_groups, *(getattr(scene, "node_tree", None) for scene in bpy.data.scenes)]
    return [node for tree in trees if tree for node in tree.nodes if node.type == "OUTPUT_FILE" and not node.mute]


def render_picture(job: Job, index: int, scene: Any, path: Path) -> int | None:
    """Renders the current frame to the path plus the format's suffix, and returns the samples that were taken."""
    job.begin_picture(index, scene.render.engine)
    scene.render.filepath, scene.render.use_file_extension = str(path), True
    try:
        bpy.ops.render.render(write_still=True, scene=scene.name)
    except RuntimeError as error:
        if "no camera" in str(error).lower():
            next_step = "Name one in cameras, or add one and make it the scene's camera."
            raise Failure(camera_lack(scene), next_step, "invalid_arguments") from None
        if "cannot save" in str(error):  # The reason that Blender gives is often that of another call.
            raise job.disk_is_full() from None
        raise
    return job.end_picture()
