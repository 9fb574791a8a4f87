"""Carries out an agent's edit as one undo step or not at all, and says truthfully what became of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import bpy

from .checkpoints import Checkpoints
from .context import active_mode, set_mode
from .core.errors import Failure
from .core.job import Job
from .undo import BeyondUndo, History, Step
from .watch import Watch, exists


class Editor:
    def __init__(self, history: History, checkpoints: Checkpoints) -> None:
        self.history = history
        self.checkpoints = checkpoints
        # The agent whose own code left Blender in a mode such as Edit Mode, and the number of edits by then.
        self.mode_set_by: tuple[str, int] | None = None

    def edit(
        self, job: Job, label: str, work: Callable[[Watch], dict[str, Any]], sees_all: bool = False
    ) -> dict[str, Any]:
        """Adds to the answer that `work` gives, or to the Failure that it raises."""
        checkpoint = self.checkpoints.save_before_first_edit(job.agent)
        step = self.history.begin(job.agent, label)
        leaves_mode = step.mode != "OBJECT" and self.mode_set_by != (job.agent, self.history.edits)
        notes = {"note": mode_note(step.mode)} if leaves_mode else {}
        watch = Watch(job, sees_all)
        try:
            with outside_the_mode(leaves_mode), watch.watching():
                answer = work(watch)
        except Exception as error:
            failure = error if isinstance(error, Failure) else Failure("tool_error", f"{type(error).__name__}: {error}")
            failure.evidence.update(notes)
            self.roll_back(step, watch, failure)
            failure.next_step = job.advice or failure.next_step
            raise failure from None

        if watch.saw_no_change():
            self.history.abandon(step)
        else:
            answer.update(scene_changed=True, changed=watch.summary())
            self.history.commit(step, self.beyond_undo(step, watch))
            self.mode_set_by = None if leaves_mode else (job.agent, self.history.edits)
        return {**answer, **checkpoint, **notes, **({"next": job.advice} if job.advice else {})}

    def roll_back(self, step: Step, watch: Watch, failure: Failure) -> None:
        beyond = self.beyond_undo(step, watch)
        stays = beyond.lasting
        watch.outside.put_back()
        is_back = self.history.roll_back(step, beyond)
        failure.evidence.update(
            rolled_back=is_back and not stays,
            scene_changed=not is_back or "linked_data" in stays or bool(step.painted_images),
        )
        if stays:
            failure.evidence["not_rolled_back"] = stays
        if not is_back:
            failure.message += ". Its changes were NOT rolled back: Blender's undo is off or does not reach them"
            failure.next_step = "Inspect the scene before you go on; vantage_checkpoint lists copies to restore."
            return
        if stays:
            failure.message += ". It was rolled back only in part: what not_rolled_back lists stays"
        if beyond.advice:
            failure.next_step = f"{failure.next_step} {beyond.advice}".strip()
        if step.painted_images:  # their pixels are in no undo step, and nothing tells whether they changed
            failure.evidence["images_not_rolled_back"] = step.painted_images

    def beyond_undo(self, step: Step, watch: Watch) -> BeyondUndo:
        lasting, advice = watch.outside.lasting(), ""
        if linked := watch.linked_data():
            lasting["linked_data"] = linked
            advice = "Blender's undo does not cover libraries and linked data. If their change should go too, "
            advice += "set them back with vantage_eval"
            checkpoint = self.checkpoints.covered_agents.get(step.agent)
            advice += f", or restore the checkpoint {checkpoint!r} from before your first edit." if checkpoint else "."
        return BeyondUndo(watch.newly_linked(), lasting, advice)


def mode_note(mode: str) -> str:
    return (
        f"Somebody else has {bpy.context.view_layer.objects.active.name!r} in {mode} mode. This ran in Object Mode, "
        "and their mode and selection were then put back. To work in that mode, enter it in the code."
    )


@contextmanager
def outside_the_mode(needed: bool) -> Iterator[None]:
    """In Edit Mode a new primitive would become part of the mesh that the artist is working on."""
    if not needed:
        yield
        return
    objects = bpy.context.view_layer.objects
    mode, active, selected = active_mode(), objects.active, list(objects.selected)
    set_mode("OBJECT")
    bpy.context.view_layer.update()
    try:
        yield
    finally:
        objects = bpy.context.view_layer.objects
        if exists(active) and objects.get(active.name) == active:
            set_mode("OBJECT")
            for item in list(objects.selected):
                item.select_set(False)
            for item in filter(exists, selected):
                with suppress(RuntimeError):  # the code has taken it out of the scene
                    item.select_set(True)
            objects.active = active
            set_mode(mode)
