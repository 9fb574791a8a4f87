"""Moves finished files into the folder that the agent named, and knows which of them are this job's."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any

from .job import Failure, Job

# The hub removes this file after a cancel.
PARTIAL = ".vantage-render.partial"
LEAST_FREE_BYTES = 1 << 20


class Outputs:
    """Files come in groups, such as a frame with its passes. The journal has each group under a key."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.folder = Path(job.plan["output"])
        events = [event for event in job.events() if event["event"] == "rendered"]
        self.groups: dict[str, list[dict[str, Any]]] = {event["key"]: event["files"] for event in events}
        self.is_resumed = any(event["event"] == "opening" for event in job.events())

    def is_finished(self, key: str) -> bool:
        return key in self.groups and all(self.is_unchanged(file) for file in self.groups[key])

    def is_unchanged(self, file: dict[str, Any]) -> bool:
        path = self.folder / file["name"]
        return path.is_file() and describe(path, file["name"]) == file

    def path_of(self, key: str) -> Path:
        """Returns the main file of a group."""
        return self.folder / str(self.groups[key][-1]["name"])

    def require_free(self, key: str, name: str) -> None:
        is_own = any(file["name"] == name and self.is_unchanged(file) for file in self.groups.get(key, ()))
        if os.path.lexists(self.folder / name) and not is_own and not self.may_replace(self.folder / name):
            next_step = "Move it away, choose another path, or pass overwrite=true."
            raise Failure(f"{self.folder / name} exists already", next_step, "conflict")

    def may_replace(self, path: Path) -> bool:
        """A call that resumes has no overwrite of its own, so it replaces only what was there when the job began."""
        status, began = path.lstat(), (self.job.folder / "plan.json").stat().st_mtime
        is_newer = max(status.st_mtime, status.st_ctime) > began
        return bool(self.job.plan["overwrite"]) and not (self.is_resumed and is_newer)

    def publish(self, key: str, **members: Any) -> None:
        """Moves everything out of the stage. The main file goes last, so that it never lacks its passes."""
        stage = self.job.stage
        # Blender does not notice every write that fails.
        if shutil.disk_usage(stage).free < LEAST_FREE_BYTES:
            raise self.job.disk_is_full()
        staged = sorted((path for path in stage.rglob("*") if path.is_file()), key=lambda path: path.parent == stage)
        if not staged or staged[-1].parent != stage:
            raise Failure("Blender wrote no picture")
        names = [path.relative_to(stage).as_posix() for path in staged]
        for name in names:
            self.require_free(key, name)
        # Each file is recorded before it appears, so that a later run can tell it from somebody else's.
        # Until the last one is there, the group holds a record that fits no file, and so is not finished.
        files = {file["name"]: file for file in self.groups.get(key, ())}
        files = {name: files.get(name, {"name": name}) for name in names}
        for path, name in zip(staged, names, strict=True):
            target = self.folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            partial = self.move_to_partial(path)
            files[name] = describe(partial, name)
            self.groups[key] = list(files.values())
            self.job.record("rendered", key=key, files=self.groups[key], **members)
            os.replace(partial, target)

    def move_to_partial(self, path: Path) -> Path:
        partial = self.folder / PARTIAL
        partial.unlink(missing_ok=True)
        try:
            shutil.move(path, partial, copy_function=shutil.copyfile)
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise Failure(f"cannot write into {self.folder}: {error.strerror}") from None
        return partial


def describe(path: Path, name: str) -> dict[str, Any]:
    status = path.stat()
    return {"name": name, "bytes": status.st_size, "modified": status.st_mtime_ns}
