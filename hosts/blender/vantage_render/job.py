"""A job's folder: its plan, its lock, and the journal through which the hub learns how far it has come."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy

Event = dict[str, Any]

WATCH_SECONDS = 0.1
# Progress within a picture is recorded after such a step or such a time, which keeps the journal short.
PROGRESS_STEP, PROGRESS_SECONDS = 0.05, 10
LOG_TAIL_BYTES = 4096
# Cycles says "Rendered 1/4 Tiles, Sample 5/16", without the tiles if it has only one. EEVEE says "Rendering 5 / 16".
SAMPLES = re.compile(r"(?:Rendered (\d+)/(\d+) Tiles, )?(?:Sample|Rendering) (\d+) ?/ ?(\d+)")


class Failure(Exception):
    """Ends the job with an error for the agent."""

    def __init__(self, message: str, next_step: str = "", token: str = "tool_error") -> None:
        super().__init__(message)
        self.error = {"token": token, "message": message, "next": next_step}


class Job:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plan: dict[str, Any] = json.loads((folder / "plan.json").read_text(encoding="utf-8"))
        # Blender writes here, so that a file that is half written never appears among the results.
        self.stage = folder / "temp" / "stage"
        self.journal = folder / "journal.jsonl"
        self.writing = threading.Lock()

        self.done = 0  # pictures that are finished, those of earlier runs included
        self.done_before = 0
        self.began = self.picture_began = self.recorded_at = time.monotonic()
        self.current: Event | None = None  # describes the picture that is being rendered
        self.fraction = 0.0

    def run(self, work: Callable[[Job], None]) -> None:
        threading.Thread(target=self.watch, daemon=True).start()
        hold_lock(self.folder / "lock")
        bpy.app.handlers.render_stats.append(print_status)
        try:
            work(self)
        except Exception as error:
            self.current = None
            shutil.rmtree(self.stage, ignore_errors=True)  # On a full disk, this makes room for the journal.
            self.record("failed", error=explain(error).error)
        else:
            self.record("finished")
            shutil.rmtree(self.folder / "scenes", ignore_errors=True)

    def watch(self) -> None:
        """Ends the process once the job is cancelled, and records the progress within a picture until then."""
        while (self.folder / "wanted").exists():
            with suppress(OSError):
                self.record_progress()
            time.sleep(WATCH_SECONDS)
        os._exit(1)

    def events(self) -> list[Event]:
        found = []
        for line in self.journal.read_text(encoding="utf-8").splitlines():
            with suppress(ValueError):
                found.append(json.loads(line))
        return found

    def record(self, event: str, **members: Any) -> None:
        with self.writing, self.journal.open("a", encoding="utf-8") as journal:
            journal.write(json.dumps({"event": event, "done": self.done, **members}) + "\n")

    def begin_picture(self, index: int, engine: str) -> None:
        # Some versions print a line for each object in each frame, so the log keeps only the latest picture.
        with suppress(OSError):
            os.truncate(self.folder / "log", 0)
        self.empty_stage()
        self.current, self.fraction = {"picture": index, "engine": engine}, 0.0
        self.picture_began = self.recorded_at = time.monotonic()
        self.record("rendering", **self.current, seconds_left=self.seconds_left())

    def end_picture(self) -> int | None:
        """Returns the number of samples that Blender last said it had taken."""
        self.current = None
        return max((int(found[2]) for found in self.sample_counts()), default=None)

    def empty_stage(self) -> None:
        shutil.rmtree(self.stage, ignore_errors=True)
        self.stage.mkdir(parents=True)

    def disk_is_full(self) -> Failure:
        free = shutil.disk_usage(self.stage).free >> 20
        return Failure(
            f"the picture could not be saved: the disk of {self.folder} has {free} MiB free", "Free some space."
        )

    def keep_preview(self, index: int, staged: Path) -> None:
        (self.folder / "previews").mkdir(exist_ok=True)
        staged.replace(self.folder / "previews" / str(index))

    def record_progress(self) -> None:
        current = self.current
        if current and (counts := self.sample_counts()):
            tile, tiles, sample, samples = (int(number or 0) for number in counts[-1])
            fraction = min((tile + sample / max(samples, 1)) / max(tiles, 1), 0.99)
            is_due = fraction >= self.fraction + PROGRESS_STEP or time.monotonic() > self.recorded_at + PROGRESS_SECONDS
            if is_due and fraction >= self.fraction and current is self.current:
                self.fraction, self.recorded_at = fraction, time.monotonic()
                self.record("rendering", **current, fraction=fraction, seconds_left=self.seconds_left())

    def sample_counts(self) -> list[tuple[str, str, str, str]]:
        with (self.folder / "log").open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - LOG_TAIL_BYTES, 0))
            return SAMPLES.findall(log.read().decode(errors="replace"))

    def seconds_left(self) -> float | None:
        """The current picture goes by its own pace once that is known, and the others by the mean so far."""
        rendered, spent = self.done - self.done_before, time.monotonic() - self.picture_began
        mean = (self.picture_began - self.began) / rendered if rendered else None
        current = spent / self.fraction if self.fraction else mean
        if current is None:
            return None
        return max(current - spent, 0) + (mean or current) * (len(self.plan["pictures"]) - self.done - 1)


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def print_status(status: str | None, *_: object) -> None:
    """Older versions print the status themselves and pass none. Blender 5 only passes it."""
    if status:
        print(status, flush=True)


def hold_lock(path: Path) -> None:
    """Locks the file until this process ends, which tells any hub that the job is running."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_LOCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX)


def explain(error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, MemoryError):
        return Failure("Blender ran out of memory")
    if isinstance(error, (RuntimeError, OSError)):  # Blender's operators report by RuntimeError.
        return Failure(str(error).strip().removeprefix("Error: "))
    traceback.print_exception(error)
    return Failure(f"the script that renders failed: {error!r}")
