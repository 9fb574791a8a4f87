"""Stands in for threads where that gives the same answer: a pool runs each function at once.

threading.Thread stays refused, as its function may wait for code that comes after start().
"""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from codemode import calls, library


def submit(pool: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
    if pool._shutdown:
        raise RuntimeError("cannot schedule new futures after shutdown")
    if not hasattr(pool, "_is_initialized"):
        calls.outside_loop(pool._create_worker_context().initialize)
        pool._is_initialized = True
    future: Future[Any] = Future()
    try:
        future.set_result(calls.outside_loop(function, *args, **kwargs))
    except Exception as error:
        future.set_exception(error)
    return future


def wait(condition: Any, timeout: float | None = None) -> bool:
    """Events, queues, semaphores and futures all wait here. Nothing could wake the original, which spins."""
    if not condition._is_owned():
        raise RuntimeError("cannot wait on un-acquired lock")
    if timeout is None:
        raise RuntimeError("deadlock: this waits for another thread, and there is none")
    library.sleep(max(timeout, 0))
    return False


def install() -> None:
    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign]
    threading.Condition.wait = wait  # type: ignore[method-assign,assignment]
    vars(queue).update(SimpleQueue=vars(queue)["_PySimpleQueue"])
