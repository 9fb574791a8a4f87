"""Ties the bridge to Blender: the table of methods, and the loop on the main thread."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Any

import bpy

from . import audit, discovery, files, importing, probe, reference, viewport
from .artist import Artist
from .changes import Changes
from .checkpoints import Checkpoints
from .context import Handlers, in_window, push_nothing
from .copies import Copies
from .core.errors import Failure
from .core.job import Job
from .core.server import Method, Server
from .edits import Editor
from .evaluate import Evaluator, only_reads
from .logic import Logic
from .presence import Presence
from .undo import History

# With a window, timers are the only way onto the main thread. They tick fast while an agent is at work.
ACTIVE_TICK, RESTING_TICK, ACTIVE_SECONDS = 0.001, 0.025, 30
# After a call, the next of a burst is worth a short wait, but the window has to be drawn too.
BURST_WAIT, BURST_SECONDS = 0.003, 0.05
ABANDONED_SECONDS = 600
# This tells the hub which arguments the methods know, since they ignore all others.
REVISION = 1
READING_METHODS = {"status", "scene_inventory", "object_probe", "audit"}

current: Host | None = None


def start() -> None:
    global current
    if current is None:
        current = Host(find_home())
        if bpy.app.background:
            current.run_headless()
        else:
            bpy.app.timers.register(current.tick, persistent=True)


def stop() -> None:
    global current
    # A script that loads the factory settings disables every add-on, yet its agent needs an answer.
    if current and not current.server.running:
        current.close()
        current = None


def find_home() -> Path:
    recorded = Path(__file__).with_name("home.txt")  # written by `vantage-mcp install blender`
    if path := os.environ.get("VANTAGE_HOME"):
        return Path(path).absolute()
    if recorded.exists():
        return Path(recorded.read_text(encoding="utf-8"))
    return Path.home() / ".vantage-mcp"


class Host:
    def __init__(self, home: Path) -> None:
        self.handlers = Handlers()
        self.logic = Logic(self.handlers)
        self.changes = Changes(self.handlers, self.logic)
        self.artist = Artist(self.changes)
        self.history = History(self.handlers, self.changes)
        self.checkpoints = Checkpoints(self.handlers, self.changes, self.history, home / "checkpoints")
        self.presence = Presence()
        editor = Editor(self.history, self.checkpoints)
        evaluator = Evaluator(editor, self.logic)
        copies = Copies(self.handlers, self.changes, self.checkpoints)
        self.last_call = time.monotonic()

        methods: dict[str, Method] = {
            "status": self.status,
            "quit": self.quit,
            "eval": evaluator.eval,
            "eval_json": evaluator.eval_json,
            "open_script": evaluator.open_script,
            "undo": self.history.undo,
            "checkpoint": self.checkpoints.handle,
            "open_scene": lambda job: files.open_scene(job, self.changes),
            "import": lambda job: importing.bring_in(job, editor, copies),
            "save_scene_as": lambda job: files.save_scene_as(job, self.changes),
            "snapshot": viewport.snapshot,
            "copy_scene": copies.copy_scene,
            "scene_inventory": discovery.inventory,
            "object_probe": probe.probe,
            "audit": audit.audit,
            "reference": lambda job: reference.read(job, self.changes),
        }
        identity = {
            "host": "blender",
            "version": bpy.app.version_string,
            "revision": REVISION,
            "headless": bpy.app.background,
        }
        served = {name: in_window(self.presence.shown(method)) for name, method in methods.items()}
        self.server = Server(home, identity, served)

    def close(self) -> None:
        self.logic.unload()
        self.server.close()
        self.handlers.remove_all()
        self.presence.close()

    def tick(self) -> float | None:
        if self.server.closed:
            return None
        self.changes.keep_window_dirty()
        self.history.settle()
        self.artist.observe()
        self.presence.refresh(connected=bool(self.server.streams))
        began = time.monotonic()
        wait = 0.0
        # Loading a file leaves this tick without a window, so the next call waits for the next tick.
        while time.monotonic() - began < BURST_SECONDS and self.server.run_pending(wait, self.must_wait):
            self.last_call = time.monotonic()
            self.changes.settle()
            self.history.settle()
            wait = BURST_WAIT
            if bpy.context.window is None or self.server.closed:
                break
        if not self.presence.paused and self.logic.update():
            bpy.context.view_layer.update()
        self.artist.overlook()
        return ACTIVE_TICK if began - self.last_call < ACTIVE_SECONDS else RESTING_TICK

    def must_wait(self, job: Job) -> bool:
        return job.method not in READING_METHODS and self.artist.is_at_work() and not only_reads(job)

    def run_headless(self) -> None:
        while not self.server.closed:
            served = self.server.run_pending(self.logic.seconds_to_update(otherwise=2))
            self.changes.settle()
            self.logic.update()
            if served or self.server.streams:
                self.last_call = time.monotonic()
            if not served and self.is_abandoned():
                self.checkpoints.save_before_quitting()
                self.close()

    def is_abandoned(self) -> bool:
        """No hub can reach this host any more, or none has for long and nothing would be lost."""
        if not self.server.announcement.exists():
            return True
        return time.monotonic() - self.last_call > ABANDONED_SECONDS and not self.changes.unsaved()

    def status(self, job: Job) -> dict[str, Any]:
        scene = bpy.context.scene
        return {
            "file": bpy.data.filepath,
            "unsaved": self.changes.unsaved(),
            "scene": scene.name,
            "objects": len(scene.objects),
            "mode": bpy.context.mode,
            "frame": scene.frame_current,
            "scripting": True,
            "script": self.logic.describe(),
            **({"paused": True} if self.presence.paused else {}),
        }

    def quit(self, job: Job) -> dict[str, Any]:
        discard = job.params.get("discard", False)
        if bpy.app.background:
            self.changes.require_saved(discard)
            job.afterwards = self.close
            return {"quit": True}
        if discard:
            message = "discard is only for a headless host: with a window, the artist decides"
            raise Failure("invalid_arguments", message, "Call vantage_quit without discard.")
        if not self.changes.unsaved():
            job.afterwards = self.quit_window
            return {"quit": True}
        if not bpy.context.preferences.view.use_save_prompt:
            message = "the scene has unsaved changes, and Blender's prompt to save them is turned off"
            raise Failure("conflict", message, "Save with vantage_save_scene_as, or ask the artist to quit.")
        push_nothing()
        bpy.ops.wm.quit_blender("INVOKE_DEFAULT")
        return {"quit": False, "prompt": "Blender is asking the artist to save, discard or cancel."}

    def quit_window(self) -> None:
        if not self.changes.unsaved():  # another call may have come in between
            bpy.ops.wm.quit_blender()
            self.close()  # Blender ends only after this tick, and would lose an edit that ran until then
