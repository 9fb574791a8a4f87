"""Listens for the hub, announces the host, and hands requests to the main thread."""

from __future__ import annotations

import atexit
import json
import os
import queue
import secrets
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import transport
from .errors import Failure
from .frames import Answer, Connection
from .job import WATCH_INTERVAL, Job, allow_waking

PROTOCOL = 1
DEFAULT_WAIT = 30.0
LONGEST_WAIT = 24 * 3600
OPTIONAL_MEMBERS: dict[str, Any] = {"agent": str, "agent_name": str, "wait": int | float, "inline": int, "params": dict}

Method = Callable[[Job], dict[str, Any]]


def check_request(request: dict[str, Any]) -> None:
    """A wrong member must not fail the request only after its method has run."""
    if not (isinstance(request.get("id"), str) and isinstance(request.get("method"), str)):
        raise Failure("invalid_arguments", "a request needs a string id and method")
    for name, kind in OPTIONAL_MEMBERS.items():
        if name in request and not isinstance(request[name], kind):
            raise Failure("invalid_arguments", f"a request's {name} has the wrong type")
    if not 0 <= request.get("wait", 0) <= LONGEST_WAIT:
        raise Failure("invalid_arguments", f"a request's wait is from 0 to {LONGEST_WAIT} s")


class Server:
    """Serves each connection on a thread of its own. Create it on the main thread."""

    def __init__(self, home: Path, identity: dict[str, Any], methods: dict[str, Method]) -> None:
        self.methods = methods
        self.identity = {"protocol": PROTOCOL, "pid": os.getpid(), **identity}
        self.queue: queue.SimpleQueue[Job | Callable[[], object]] = queue.SimpleQueue()
        self.jobs: dict[str, Job] = {}
        self.running: Job | None = None
        self.streams: set[transport.Stream] = set()
        self.closed = False

        allow_waking()
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = home / "hosts"
        folder.mkdir(mode=0o700, exist_ok=True)
        self.name = f"{os.getpid()}-{secrets.token_hex(4)}"
        self.listener = transport.listen(folder / f"{self.name}.sock")
        threading.Thread(target=self.accept_all, name="vantage-bridge", daemon=True).start()

        self.announcement = folder / f"{self.name}.json"
        draft = self.announcement.with_suffix(".draft")
        announced = {**self.identity, "address": self.listener.address, "started": time.time()}
        # Taken out of the environment, which a host that this one starts would inherit.
        if launch := os.environ.pop("VANTAGE_BRIDGE_LAUNCHED", ""):
            announced["launch"] = launch
        draft.write_text(json.dumps(announced), encoding="utf-8")
        draft.replace(self.announcement)
        atexit.register(self.close)

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        self.announcement.unlink(missing_ok=True)
        self.listener.close()
        for job in list(self.jobs.values()):
            job.withdraw(Failure("BridgeUnavailable", "the host closed before the call ran"))
        for stream in list(self.streams):
            stream.abort()

    def accept_all(self) -> None:
        while not self.closed:
            try:
                stream = self.listener.accept()
            except OSError:
                time.sleep(WATCH_INTERVAL)  # closed, or out of handles for now
                continue
            self.streams.add(stream)
            threading.Thread(target=self.serve, args=(stream,), daemon=True).start()

    def serve(self, stream: transport.Stream) -> None:
        connection = Connection(stream)
        try:
            connection.send({"bridge": "vantage", **self.identity})
            while not self.closed:
                self.answer(connection, connection.receive())
        except Failure as failure:  # the stream is out of step, so it ends here
            with suppress(OSError):
                connection.send({"error": failure.to_wire()})
        except (OSError, EOFError):
            pass
        finally:
            self.streams.discard(stream)
            stream.close()

    def answer(self, connection: Connection, request: dict[str, Any]) -> None:
        check_request(request)
        job = Job(request, connection)
        if job.method == "ping":
            job.finish(Answer(self.ping()))
        elif job.method == "cancel":
            target = self.jobs.get(str(job.params.get("id")))
            if target:
                target.cancel()
            job.finish(Answer({"found": target is not None}))
        elif job.method in self.methods:
            self.see_through(job, request.get("wait", DEFAULT_WAIT))
        else:
            message = f"this host has no method {job.method!r}"
            job.finish(Failure("unknown_tool", message, "Update its bridge add-on."))

        try:
            if isinstance(job.outcome, Answer):
                connection.send_answer(job.id, job.outcome)
            elif job.outcome:
                connection.send({"id": job.id, "error": job.outcome.to_wire()})
        finally:
            job.outcome = None  # it may be gigabytes
            if job.afterwards:
                self.queue.put(job.afterwards)

    def ping(self) -> dict[str, Any]:
        job = self.running
        if job is None:
            return {}
        seconds = round(time.monotonic() - job.started_at, 1)
        running = {"method": job.method, "seconds": seconds}
        return {"running": {**running, "advice": job.advice} if job.advice else running}

    def see_through(self, job: Job, wait: float) -> None:
        """Queues the job, and is its watchdog until it has an outcome."""
        give_up = time.monotonic() + wait
        self.jobs[job.id] = job
        self.queue.put(job)
        while not job.done.acquire(timeout=WATCH_INTERVAL):
            job.watch()
            if not job.started_at and time.monotonic() > give_up:
                message = f"the host, or the artist in it, stayed busy for {wait:g} s; the call did not run"
                job.withdraw(Failure("BridgePipeBusy", message, "Try again shortly.", **self.ping()))
        self.jobs.pop(job.id, None)

    def run_pending(self, wait: float, must_wait: Callable[[Job], bool] | None = None) -> bool:
        """Runs the next request, if one comes within `wait` seconds and may run now. Main thread only."""
        try:
            item = self.queue.get(timeout=wait)
        except queue.Empty:
            return False
        if not isinstance(item, Job):
            item()
        elif must_wait and not item.claim.locked() and must_wait(item):
            self.queue.put(item)
            return False
        elif item.claim.acquire(blocking=False):
            item.started_at = time.monotonic()
            self.running = item
            outcome = self.run(item)
            self.running = None
            item.finish(outcome)
        return True

    def run(self, job: Job) -> Answer | Failure:
        try:
            # If the hub has given up and closed the connection, this fails and nothing runs late.
            assert job.connection
            job.connection.send({"id": job.id, "started": True})
            return Answer(self.methods[job.method](job), job.inline)
        except Failure as failure:
            return failure
        except BaseException as error:  # the application has to outlive any request
            where = "".join(traceback.format_tb(error.__traceback__, limit=-2))
            message = f"{job.method} failed in the host: {type(error).__name__}: {error}"
            return Failure("tool_error", message.strip(), traceback=where)
