"""Makes each agent edit one step of Blender's undo history, and takes back only such steps."""

from __future__ import annotations

from typing import Any, NamedTuple

import bpy

from . import tool_settings, unkeyed
from .changes import Changes, Mark, painted_images
from .context import Handlers, active_mode, data_collections, set_mode, window_context
from .core.errors import Failure
from .core.job import Job
from .undo_stack import applied_steps, push, step_name
from .watch import path_of

ARTIST = "the artist"
# What tells one state of the scene from another: its mark, and the current undo step.
State = tuple[Mark, list[str]]


class Step(NamedTuple):
    """An agent's edit, and the state that it began in."""

    agent: str
    name: str
    base: str
    mode: str
    saves: int
    loads: int
    was_saved: bool
    unkeyed: list[unkeyed.Value]
    tool_settings: tool_settings.Settings
    painted_images: list[str]


class BeyondUndo(NamedTuple):
    """What an edit did that Blender's undo does not take back."""

    # The data that it linked, which the bridge removes itself.
    newly_linked: set[str]
    # The rest, by kind, which stays.
    lasting: dict[str, list[str]]
    # How to take back the linked data among that, if there is any.
    advice: str


class History:
    def __init__(self, handlers: Handlers, changes: Changes) -> None:
        self.changes = changes
        self.count = 0
        self.loads = 0
        self.steps: list[tuple[Step, BeyondUndo]] = []
        # The number of edits so far, and that of each agent's and the artist's latest.
        self.edits = 0
        self.latest_edits: dict[str, int] = {}
        self.known_state: State | None = None
        # The undo step that holds the scene as the bridge last left it.
        self.resting_step = ""
        self.resting_mark: Mark | None = None
        handlers.add("load_post", self.forget)

    def forget(self) -> None:
        self.loads += 1
        self.steps.clear()
        self.latest_edits.clear()
        self.known_state = None
        self.resting_step, self.resting_mark = "", None

    def rest_at(self, step: str) -> None:
        self.resting_step, self.resting_mark = step, self.changes.mark()
        self.known_state = self.resting_mark, [step]

    def settle(self) -> None:
        """Takes note of a scene that has just been loaded, which the load's handlers are too early for."""
        if self.known_state is None and not bpy.app.background:
            self.observe()

    def observe(self) -> State:
        """Returns the present state. If the bridge did not bring it about, the artist did."""
        state = self.changes.mark(), applied_steps()[-1:]
        if self.known_state not in (None, state) and not bpy.app.background:
            self.count_edit(ARTIST)
        self.known_state = state
        return state

    def count_edit(self, author: str) -> None:
        self.edits += 1
        self.latest_edits[author] = self.edits

    def authors_after(self, edits: int) -> set[str]:
        """Returns who has edited the open scene since there were so many edits."""
        self.observe()
        return {author for author, latest in self.latest_edits.items() if latest > edits}

    def is_untouched(self) -> bool:
        """Nobody has edited, with or without an undo step, since the bridge did."""
        return self.observe() == (self.resting_mark, [self.resting_step])

    def begin(self, agent: str, label: str) -> Step:
        self.count += 1
        was_saved = not self.changes.unsaved()
        base = self.resting_step
        if not self.is_untouched():
            base = f"Before agent edit {self.count}"
            push(base)
        kept_aside = unkeyed.find(), tool_settings.read(), painted_images()
        name = step_name(f"Agent edit {self.count}: {label}" if label else f"Agent edit {self.count}")
        return Step(agent, name, base, active_mode(), self.changes.saves, self.loads, was_saved, *kept_aside)

    def abandon(self, step: Step) -> None:
        """Ends an edit that has left the scene as it was."""
        self.rest_at(step.base)
        # A script that saved before it failed has left a file that differs from the scene.
        if step.was_saved and self.changes.saves == step.saves:
            self.changes.note_still_saved()

    def commit(self, step: Step, beyond: BeyondUndo) -> None:
        self.changes.edited = True
        self.count_edit(step.agent)
        push(step.name)
        self.steps.append((step, beyond))
        del self.steps[:-256]  # the most that Blender keeps
        self.rest_at(step.name)

    def roll_back(self, step: Step, beyond: BeyondUndo) -> bool:
        """Takes back a failed edit, and reports whether the scene is as it was."""
        self.changes.edited = True
        set_mode("OBJECT")
        push(step_name(f"Failed: {step.name}"))
        if not self.return_to(step, beyond):
            return False
        settings_are_back = tool_settings.put_back(step.tool_settings)
        self.abandon(step)
        return settings_are_back and painted_images() == step.painted_images

    def reaches(self, step: Step) -> bool:
        # Headless, the history outlasts a file load, and going back would put one file's data under another's name.
        return step.loads == self.loads and step.base in applied_steps()

    def return_to(self, step: Step, beyond: BeyondUndo) -> bool:
        if not self.reaches(step):
            return False
        with window_context():
            set_mode("OBJECT")
            # A script may have pushed steps of its own, so go by the name and not by count.
            for _ in applied_steps():
                if step.base not in applied_steps()[:-1]:
                    break
                bpy.ops.ed.undo()
            if applied_steps()[-1:] != [step.base]:
                return False
            remove_linked(beyond.newly_linked)
            set_mode(step.mode)
            unkeyed.put_back(step.unkeyed)
        return True

    def undo(self, job: Job) -> dict[str, Any]:
        otherwise = "Change it back with vantage_eval, or restore a checkpoint."
        if not self.steps:
            raise Failure("conflict", "no agent edit is left to undo in this file", otherwise)
        step, beyond = self.steps[-1]
        keeping_theirs = "Change it back with vantage_eval. Restoring a checkpoint would take their edits away too."
        if not self.reaches(step):
            raise Failure("conflict", "Blender's undo history does not reach back to before that edit", otherwise)
        if self.resting_step != step.name or not self.is_untouched():
            raise Failure("conflict", "the artist has edited the scene since the last agent edit", keeping_theirs)
        if step.agent != job.agent:
            raise Failure("conflict", "the latest edit is another agent's", keeping_theirs)
        self.changes.edited = True
        if not self.return_to(step, beyond):
            raise Failure("tool_error", "Blender did not undo the edit", otherwise)
        self.rest_at(step.base)
        self.steps.pop()
        answer = {"undone": step.name, "not_undone": beyond.lasting, "next": beyond.advice}
        return {name: value for name, value in answer.items() if value}


def remove_linked(paths: set[str]) -> None:
    if paths:
        linked = [block for _, blocks in data_collections() for block in blocks[:] if block.library]
        bpy.data.batch_remove([block for block in linked if path_of(block) in paths])
