"""Shows the artist, in the status bar, which agent is at work, with a switch that pauses all agents."""

from __future__ import annotations

import time
from typing import Any

import bpy

from .core.errors import Failure
from .core.job import Job
from .core.server import Method

SHOWN_CHARACTERS = 40
ACTIONS = {
    "eval": "ran code",
    "eval_json": "ran code",
    "open_script": "loaded a script",
    "open_scene": "opened a file",
    "import": "imported a file",
    "save_scene_as": "saved a file",
    "undo": "undid its edit",
    "checkpoint": "used checkpoints",
    "copy_scene": "took a picture",
    "snapshot": "took a picture",
    "quit": "asked to quit",
}


class Presence:
    def __init__(self) -> None:
        self.paused = False
        self.latest = ""
        self.text = ""
        self.switch = self.make_switch()
        # Blender sets members on the function that it is given, which a bound method does not allow.
        self.draw = lambda header, _context: self.draw_into(header.layout)
        if not bpy.app.background:
            bpy.utils.register_class(self.switch)
            bpy.types.STATUSBAR_HT_header.append(self.draw)

    def close(self) -> None:
        if self.switch.is_registered:
            bpy.types.STATUSBAR_HT_header.remove(self.draw)
            bpy.utils.unregister_class(self.switch)

    def make_switch(self) -> Any:
        presence = self

        class PauseAgents(bpy.types.Operator):  # type: ignore[misc]
            """While agents are paused, they can neither see nor change this scene"""

            bl_idname = "wm.vantage_pause_agents"
            bl_label = "Pause or Resume Agents"

            def execute(self, _context: Any) -> set[str]:
                presence.paused = not presence.paused
                return {"FINISHED"}

        return PauseAgents

    def shown(self, method: Method) -> Method:
        """Returns the method as one that the artist sees and can pause."""

        def run(job: Job) -> dict[str, Any]:
            if job.method == "status":
                return method(job)
            if self.paused:
                next_step = (
                    "Ask the artist to press Resume Agents in Blender's status bar. Do not start another Blender."
                )
                raise Failure("conflict", "the artist has paused agents; the call did not run", next_step, paused=True)
            action = one_line(job.params.get("label", "")) or ACTIONS.get(job.method, "looked at the scene")
            self.latest = f"{one_line(job.agent_name) or 'An agent'}: {action} (failed)"
            answer = method(job)
            self.latest = f"{self.latest.removesuffix(' (failed)')} at {time.strftime('%H:%M')}"
            return answer

        return run

    def refresh(self, connected: bool) -> None:
        text = "Agents are paused" if self.paused else self.latest if connected and self.latest else "No agent"
        if text != self.text:
            self.text = text
            # Python cannot reach the status bar's area, but this call redraws it.
            for window in bpy.context.window_manager.windows:
                with bpy.context.temp_override(window=window):
                    window.workspace.status_text_set_internal(None)

    def draw_into(self, layout: Any) -> None:
        row = layout.row()
        row.alert = self.paused
        row.label(text=self.text, translate=False)
        text, icon = ("Resume Agents", "PLAY") if self.paused else ("Pause Agents", "PAUSE")
        row.operator(self.switch.bl_idname, text=text, icon=icon)


def one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:SHOWN_CHARACTERS]).strip()
