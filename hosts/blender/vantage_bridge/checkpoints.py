"""Copies of the whole scene, kept in the hub's home: ID.blend, with ID.json to describe it."""

from __future__ import annotations

import itertools
import json
import os
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy

from .changes import Changes, painted_images
from .context import Handlers
from .core.errors import Failure
from .core.job import Job
from .names import near
from .recovery import load_as
from .undo import ARTIST, History

FORMAT = 1
KEPT_SECONDS = 30 * 24 * 3600
KEPT_AUTOMATIC = 20
BEFORE_AGENT = "before-agent"

Entry = dict[str, Any]


class Checkpoints:
    def __init__(self, handlers: Handlers, changes: Changes, history: History, folder: Path) -> None:
        self.changes = changes
        self.history = history
        self.folder = folder
        self.session = secrets.token_hex(8)
        # The checkpoint from before each agent's first edit of this file, or "" if it could not be saved.
        self.covered_agents: dict[str, str] = {}
        # How many edits there had been when each checkpoint was saved.
        self.edits_at: dict[Path, int] = {}
        # The names that the open scene has had since it was loaded.
        self.earlier_files: set[str] = set()
        handlers.add("load_post", self.covered_agents.clear)
        handlers.add("load_post", self.earlier_files.clear)

    def handle(self, job: Job) -> dict[str, Any]:
        action, name = job.params.get("action"), job.params.get("name", "")
        if action == "save":
            if any(entry["name"] == name and entry["session"] == self.session for entry in self.visible()):
                raise Failure("conflict", f"there is a checkpoint named {name!r} already", "Choose another name.")
            return shown(self.save(name or self.free_name("checkpoint")))
        if action == "restore":
            return self.restore(job, name)
        return {"checkpoints": [shown(entry) for entry in self.visible()]}

    def save_before_first_edit(self, agent: str) -> dict[str, Any]:
        """Returns what the answer to that edit says about it."""
        if agent in self.covered_agents:
            return {}
        self.covered_agents[agent] = ""
        try:
            self.covered_agents[agent] = self.save(self.free_name(BEFORE_AGENT), automatic=True)["name"]
            return {"checkpoint": self.covered_agents[agent]}
        except (OSError, RuntimeError) as error:
            return {"checkpoint_error": str(error).strip()}

    def save_before_quitting(self) -> None:
        if self.changes.unsaved() and self.folder.parent.exists():  # a home that was deleted stays so
            self.save(self.free_name("before-quit"))

    def entries(self) -> list[Entry]:
        """Newest first."""
        entries = []
        for path in self.folder.glob("*.json"):
            with suppress(OSError, ValueError, KeyError, TypeError):  # another host may be pruning
                entry = json.loads(path.read_text(encoding="utf-8"))
                if entry["format"] == FORMAT:
                    entries.append({**entry, "path": path.with_suffix(".blend")})
        return sorted(entries, key=lambda entry: -entry["saved"])

    def visible(self) -> list[Entry]:
        """This session's checkpoints, then those that earlier ones saved of the same file."""
        entries = [e for e in self.entries() if e["session"] == self.session or e["file"] == bpy.data.filepath]
        return sorted(entries, key=lambda entry: entry["session"] != self.session)

    def free_name(self, stem: str) -> str:
        taken = {entry["name"] for entry in self.visible()}
        return next(name for number in itertools.count(1) if (name := f"{stem}-{number}") not in taken)

    def save(self, name: str, automatic: bool = False) -> Entry:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self.folder / f"{secrets.token_hex(8)}.blend"
        self.history.observe()
        self.edits_at[path] = self.history.edits
        self.earlier_files.add(bpy.data.filepath)
        # Relative paths stay as they are, since a checkpoint is restored under its original's name.
        with self.changes.unnoticed():
            bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, relative_remap=False, compress=False)
        entry = {
            "format": FORMAT,
            "name": name,
            "file": bpy.data.filepath,
            "session": self.session,
            "saved": time.time(),
            "automatic": automatic,
            "bytes": path.stat().st_size,
        }
        path.with_suffix(".json").write_text(json.dumps(entry), encoding="utf-8")
        if automatic:
            self.prune(newest=path)
        return entry

    def prune(self, newest: Path) -> None:
        # It goes first whatever the dates say: the clock may have been set back.
        entries = sorted(self.entries(), key=lambda entry: entry["path"] != newest)
        surplus = [entry for entry in entries if entry["automatic"]][KEPT_AUTOMATIC:]
        for entry in surplus + [e for e in entries if time.time() - e["saved"] > KEPT_SECONDS]:
            entry["path"].with_suffix(".json").unlink(missing_ok=True)
            entry["path"].unlink(missing_ok=True)

    def find(self, name: str) -> Entry:
        entries = self.visible()
        entry = next((entry for entry in entries if entry["name"] == name), None)
        if entry is None:
            names = [entry["name"] for entry in entries]
            message = f"there is no checkpoint named {name!r}"
            raise Failure("invalid_arguments", message, 'See action="list".', near=near(name, names) or names[:5])
        return entry

    def restore(self, job: Job, name: str) -> dict[str, Any]:
        entry = self.find(name)
        if images := painted_images():
            message = "images have unsaved changes, which no checkpoint holds"
            raise Failure("conflict", message, "Save or pack them first.", unsaved_images=images)
        file = self.file_after_restoring(entry)
        if not job.params.get("discard"):
            self.require_harmless(entry, job.agent, file)

        replaced = self.save(self.free_name("before-restore"))
        earlier_files = set(self.earlier_files) if file == bpy.data.filepath else set()
        load_as(entry["path"], file)
        self.earlier_files |= earlier_files
        self.changes.edited = True
        return {"restored": name, "file": bpy.data.filepath, "replaced_scene_checkpoint": replaced["name"]}

    def file_after_restoring(self, entry: Entry) -> str:
        """The scene keeps a name that it got after the checkpoint, unless that would break its relative paths."""
        then, now = str(entry["file"]), str(bpy.data.filepath)
        is_renamed = then in self.earlier_files and os.path.dirname(then) in {"", os.path.dirname(now)}
        return now if is_renamed else then

    def require_harmless(self, entry: Entry, agent: str, file: str) -> None:
        next_step = "Change it back with vantage_eval, or pass discard=true if they agree."
        if others := self.history.authors_after(self.edits_at.get(entry["path"], 0)) - {agent}:
            who = ARTIST if ARTIST in others else "another agent"
            message = f"{who} has edited the scene since that checkpoint, and restoring it would take those edits away"
            raise Failure("conflict", message, next_step)
        if not bpy.app.background and bpy.data.filepath not in {"", file}:
            message = f"the artist's window has {bpy.data.filepath}, and that checkpoint is of {file or 'no file'}"
            raise Failure("conflict", message, next_step)


def shown(entry: Entry) -> dict[str, Any]:
    saved = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(entry["saved"]))
    return {"name": entry["name"], "file": entry["file"], "saved": saved, "bytes": entry["bytes"]}
