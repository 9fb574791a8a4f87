"""One request on its way through the main thread, and how it is stopped."""

from __future__ import annotations

import ctypes
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from .errors import Failure
from .frames import INLINE_CHARACTERS, Answer, Connection

T = TypeVar("T")

WATCH_INTERVAL = 0.05


class Interrupted(BaseException):
    """Raised inside a script that has to stop. `except Exception` does not catch it."""


class Job:
    def __init__(self, request: dict[str, Any], connection: Connection | None = None) -> None:
        self.id: str = request["id"]
        self.method: str = request["method"]
        self.agent: str = request.get("agent", "")
        self.agent_name: str = request.get("agent_name", "")
        self.params: dict[str, Any] = request.get("params", {})
        self.inline: int = request.get("inline", INLINE_CHARACTERS)
        self.connection = connection
        self.outcome: Answer | Failure | None = None
        self.started_at = 0.0
        self.ran_seconds = 0.0  # how long the latest interruptible work took
        self.stop_reason = ""
        # A better way to do what the job is doing, for whoever has to wait for it.
        self.advice = ""
        # What the main thread does once the answer is sent.
        self.afterwards: Callable[[], object] | None = None

        # Whoever takes the claim decides the job's fate: the main thread runs it, others withdraw it.
        self.claim = threading.Lock()
        self.done = threading.Lock()
        self.done.acquire()

        self.guard = threading.Lock()
        self.deadline: float | None = None  # set only while the job may be interrupted

    def finish(self, outcome: Answer | Failure) -> None:
        self.outcome = outcome
        self.done.release()

    def withdraw(self, failure: Failure) -> bool:
        """Ends the job if it has not started, and reports whether it did."""
        claimed = self.claim.acquire(blocking=False)
        if claimed:
            self.finish(failure)
        return claimed

    def cancel(self) -> None:
        if not self.withdraw(Failure("cancelled", "the call was cancelled before it ran")):
            self.stop_reason = self.stop_reason or "cancelled"

    def interruptibly(self, seconds: float, work: Callable[[], T]) -> T:
        """Runs `work` on the main thread. Only meanwhile can `watch` raise Interrupted there."""
        began = time.monotonic()
        try:
            self.deadline = began + seconds
            result = work()
        finally:
            self.disarm()
            self.ran_seconds = time.monotonic() - began
        self.check()
        return result

    def disarm(self) -> None:
        while self.deadline is not None:
            try:
                with self.guard:
                    self.deadline = None
                self.check()  # a call, so that an interrupt in flight lands here
            except Interrupted:
                pass

    def check(self) -> None:
        if self.stop_reason:
            raise Interrupted

    def watch(self) -> None:
        """Interrupts the main thread if the job is late or cancelled. Called from another thread."""
        with self.guard:
            if self.deadline is None:
                return
            if time.monotonic() > self.deadline:
                self.stop_reason = self.stop_reason or "timeout"
            if self.stop_reason:
                interrupt_main_thread()


def within(seconds: float, work: Callable[[], T]) -> T:
    """Runs `work` on the main thread outside any request, and interrupts it after `seconds`."""
    job = Job({"id": "", "method": ""})

    def watch() -> None:
        while not job.done.acquire(timeout=WATCH_INTERVAL):
            job.watch()

    threading.Thread(target=watch, daemon=True).start()
    try:
        return job.interruptibly(seconds, work)
    finally:
        job.disarm()
        job.done.release()


def allow_waking() -> None:
    """Lets an interrupt end a sleep or another blocking call. SIGURG is ignored by default."""
    if sys.platform != "win32" and signal.getsignal(signal.SIGURG) == signal.SIG_DFL:
        signal.signal(signal.SIGURG, lambda number, frame: None)


def interrupt_main_thread() -> None:
    thread = threading.main_thread().ident or 0
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Interrupted))
    if sys.platform != "win32":
        signal.pthread_kill(thread, signal.SIGURG)
