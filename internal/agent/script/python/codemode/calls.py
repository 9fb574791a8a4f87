"""call_tool, and the event loop that waits for its replies."""

import asyncio
import collections
import functools
import inspect
import itertools
import json
import struct
import weakref
from collections.abc import Callable, Coroutine, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from codemode import host, pictures, values

DECODER = json.JSONDecoder()
REPLY_HEADER = struct.Struct("<Ic")
MAX_CALLS, MAX_ARGUMENTS, MAX_NAME = json.loads(host.ask(b"limits"))


class ToolError(Exception):
    """A tool call failed. token names the kind of failure, and str() gives the message."""

    __module__ = "builtins"

    def __init__(
        self, message: str = "", token: str = "tool_error", evidence: object = None, next: str = "", **_: object
    ) -> None:
        super().__init__(message)
        self.message = message
        self.token = token
        self.evidence = evidence
        self.next = next


class Calls:
    """The script's calls. Those past the host's limits wait here for their turn."""

    def __init__(self) -> None:
        self.numbers = itertools.count(1)
        self.waiting: collections.deque[tuple[asyncio.Future[Any], bytes, bytes]] = collections.deque()
        self.in_flight: dict[int, tuple[asyncio.Future[Any], int]] = {}
        self.argument_bytes = 0
        self.pictures: dict[int, bytes] = {}  # of the calls whose values come next

    def send_waiting(self) -> None:
        while self.waiting and len(self.in_flight) < MAX_CALLS:
            future, name, arguments = self.waiting[0]
            if self.argument_bytes + len(arguments) > MAX_ARGUMENTS:
                return
            self.waiting.popleft()
            if not future.cancelled():
                number = next(self.numbers)
                self.in_flight[number] = future, len(arguments)
                self.argument_bytes += len(arguments)
                host.ask(b"call", b"%d" % number, name, arguments)

    def cancel(self, cancelled: asyncio.Future[Any]) -> None:
        for number, (future, _) in self.in_flight.items():
            if future is cancelled:
                host.ask(b"cancel", b"%d" % number)

    def receive(self, timeout: float | None) -> None:
        reply = host.ask(b"wait", b"inf" if timeout is None else b"%f" % timeout)
        if not reply:
            return
        number, kind = REPLY_HEADER.unpack_from(reply)
        if kind == b"P":
            self.pictures[number] = reply[REPLY_HEADER.size :]
            return
        future, size = self.in_flight.pop(number)
        beside = self.pictures.pop(number, None)
        self.argument_bytes -= size
        if not future.done():
            try:
                value = decode_reply(kind, reply[REPLY_HEADER.size :])
                future.set_result(pictures.attach(value, beside) if beside else value)
            except Exception as error:
                future.set_exception(error)
        self.send_waiting()


def decode_reply(kind: bytes, payload: bytes) -> object:
    if kind == b"L":
        return values.receive_large(payload)
    value = DECODER.raw_decode(payload.decode("utf-8", "replace").lstrip())[0]
    if kind == b"F":
        raise ToolError(**value)
    return value


CALLS = Calls()
# Python reports loose ends when it frees them, but a script's interpreter is dropped as it stands.
UNSTARTED: dict[object, tuple[str, Coroutine[Any, Any, Any]]] = {}
TASKS: weakref.WeakSet[Any] = weakref.WeakSet()


def loose_ends() -> Iterator[str]:
    """Name the work that a script which succeeded has left undone."""
    if unfinished := sum(not task.done() for task in TASKS):
        yield f"{unfinished} unfinished task(s) cancelled at the end of the script: await them to let them finish"
    if failed := [task.exception() for task in TASKS if task._log_traceback]:
        yield f"{len(failed)} task(s) failed and were never awaited, such as with {repr(failed[0])[:500]}"
    if names := [name for name, call in UNSTARTED.values() if inspect.getcoroutinestate(call) == inspect.CORO_CREATED]:
        yield f"{len(names)} call(s) never ran, such as of {repr(names[0])[:200]}: write `await call_tool(...)`"


@inspect.markcoroutinefunction
def call_tool(
    name: str, params: Mapping[str, object] | None = None, *, arguments: Any = None
) -> Coroutine[Any, Any, Any]:
    """Call a tool and return its value, or raise ToolError."""
    if params is None:
        params = {} if arguments is None else arguments
    key = object()
    call = tool_call(key, name, params)
    UNSTARTED[key] = name, call
    return call


async def tool_call(key: object, name: str, params: Mapping[str, object]) -> Any:
    del UNSTARTED[key]
    if not isinstance(name, str) or not isinstance(params, (dict, Mapping)):
        raise TypeError(f"call_tool takes a name and a dict, not {type(name).__name__} and {type(params).__name__}")
    encoded_name, encoded = name.encode(), values.encode(params)
    if len(encoded_name) > MAX_NAME or "\n" in name:
        raise ToolError(f"{name[:80]!r} is not a tool's name", "unknown_tool")
    if len(encoded) > MAX_ARGUMENTS:
        raise ToolError(f"the arguments are larger than {MAX_ARGUMENTS >> 20} MiB", "too_large")
    loop: Any = asyncio.get_running_loop()
    future: asyncio.Future[Any] = asyncio.Future(loop=loop)
    CALLS.waiting.append((future, encoded_name, encoded))
    CALLS.send_waiting()
    # While nothing else could run, waiting here saves a turn of the loop, which costs more than the call.
    while not (future.done() or loop._ready or loop._scheduled or loop._stopping or loop._task_factory):
        CALLS.receive(None)
    try:
        return await future
    except asyncio.CancelledError:
        CALLS.cancel(future)
        raise


class Loop(asyncio.BaseEventLoop):
    """An event loop whose only events are replies. It is its own selector."""

    def __init__(self) -> None:
        super().__init__()
        self._selector = self

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        task: asyncio.Task[Any] = super().create_task(coro, **options)
        TASKS.add(task)
        return task

    def select(self, timeout: float | None) -> None:
        if CALLS.in_flight or timeout:
            CALLS.receive(timeout)
        elif timeout is None:
            raise RuntimeError("deadlock: every task waits, and no call or timer is left to wake one")

    def _process_events(self, events: None) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        """The loop's own pool would need a thread to shut down."""
        return super().run_in_executor(executor or ThreadPoolExecutor(), func, *args)


class Policy(asyncio.events._BaseDefaultEventLoopPolicy):  # type: ignore[name-defined,misc,unused-ignore]
    _loop_factory = Loop

    def get_event_loop(self) -> asyncio.AbstractEventLoop:
        """Make a loop on demand, as the Python versions that most scripts are written for did."""
        try:
            return super().get_event_loop()  # type: ignore[no-any-return,unused-ignore]
        except RuntimeError:
            loop = Loop()
            self.set_event_loop(loop)
            return loop


def outside_loop(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function that may run an event loop. The present one, if there is any, stands still meanwhile."""
    outer = asyncio._get_running_loop()
    if outer is None:
        return function(*args, **kwargs)
    if task := asyncio.current_task():
        asyncio._leave_task(outer, task)
    asyncio._set_running_loop(None)
    try:
        return function(*args, **kwargs)
    finally:
        asyncio._set_running_loop(outer)
        if task:
            asyncio._enter_task(outer, task)


def install() -> None:
    asyncio.events._set_event_loop_policy(Policy())  # type: ignore[attr-defined,unused-ignore]
    asyncio.run = functools.partial(outside_loop, asyncio.run)  # so that it works after a top-level await
