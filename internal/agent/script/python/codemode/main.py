"""The entry points: boot is called once, to make the memory image, and run is called in each copy of that image."""

import array
import asyncio
import builtins
import contextlib
import gc
import inspect
import io
import json
import os
import random
import signal
import sys
import traceback
import types
from collections.abc import Awaitable
from typing import Any

from codemode import calls, errors, hashes, host, library, paging, pictures, source, threads, timeformat, values, zones

WARM_UP_SCRIPTS = [
    "rows = json.loads('[1]')\nawait asyncio.sleep(0)\nreturn {'count': len(rows)}",
    "print(end='')\n[n * 2 for n in range(2)], 1 + 1",
]


def boot() -> None:
    timeformat.install()
    zones.install()
    library.install()
    threads.install()
    hashes.install()
    calls.install()
    vars(builtins).update(call_tool=calls.call_tool, pages=paging.pages, show=pictures.show, ToolError=calls.ToolError)
    # Unbuffered, so that a script which is stopped has lost nothing that it printed.
    raw = io.FileIO(1, "w", closefd=False)
    sys.stdout = sys.stderr = io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
    signal.signal(signal.SIGINT, report_place)
    # Python specializes code that has run a few times.
    for code in WARM_UP_SCRIPTS * 20:
        values.encode(execute(code))
    try:
        execute("misspelt")
    except NameError as error:
        errors.describe(error)
    gc.collect()
    make_immortal()
    gc.freeze()


def make_immortal() -> None:
    """Have Python stop counting the references to all that is loaded. See image.go."""
    objects = gc.get_objects()
    objects += gc.get_referents(*objects)
    for item in objects:  # The collector does not look into code.
        if type(item) is types.CodeType:
            objects += (item.co_consts, *item.co_consts, item.co_names)
    host.ask(b"immortal", array.array("I", map(id, objects)))


def rehearse() -> None:
    """Do what a small script does, so that the host learns which pages of the image that writes to."""
    for code in WARM_UP_SCRIPTS:
        values.encode(execute(code))


def run() -> None:
    """Run the script. The host ends the interpreter when it is told the outcome."""
    arguments = b""
    try:
        try:
            code, arguments = host.ask(b"script").decode(), host.ask(b"arguments")
            result = execute(code, arguments)
            if result is None and not arguments and source.never_calls_main(code):
                os.write(1, b"[main was defined, but not called. End the code with a call, such as: await main(...)]\n")
        except SystemExit as stop:
            if stop.code:
                raise
            result = None
        except BaseExceptionGroup as group:
            if exhausted := group.subgroup(MemoryError):
                raise errors.first_leaf(exhausted) from None
            raise
        finally:
            # The script may have put a buffered stream there.
            with contextlib.suppress(AttributeError, ValueError):
                sys.stdout.flush()
        for note in (*calls.loose_ends(), *paging.notes(), *library.notes()):
            os.write(1, f"[{note}]\n".encode(errors="replace"))
        values.send_result(result)
    except MemoryError as error:
        traceback.clear_frames(error.__traceback__)
        vars(sys.modules["__main__"]).clear()
        host.ask(b"exhausted", values.encode(errors.place(traceback.walk_tb(error.__traceback__))))
    except BaseException as error:
        host.ask(b"fail", values.encode(errors.describe(error, is_saved=bool(arguments))))


def execute(code: str, arguments: bytes = b"") -> object:
    """Run a script. With arguments it is a saved one, which is loaded as a module before its main is called."""
    random.seed(int.from_bytes(os.urandom(16)))
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    names = vars(module)
    names.update(asyncio=asyncio, json=json)
    exec(source.compile_script(code), names)
    script = names.pop(source.FUNCTION)
    if inspect.isasyncgenfunction(script):
        raise SyntaxError("'yield' outside function")
    if arguments:
        names["__name__"] = "saved"
        sys.modules["saved"] = module
        return call_main(script, names, json.loads(arguments))
    if not source.awaits(script):
        # Without a running loop, the script is free to start its own.
        try:
            script().send(None)
        except StopIteration as stop:
            return stop.value
    return finish(calls.Loop(), script())


def call_main(top_level: types.FunctionType, names: dict[str, Any], arguments: dict[str, object]) -> object:
    loop = calls.Loop()
    if source.awaits(top_level):
        loop.run_until_complete(top_level())
    else:
        with contextlib.suppress(StopIteration):
            top_level().send(None)
    result = names["main"](**arguments)
    return finish(loop, result) if inspect.isawaitable(result) else result


def finish(loop: calls.Loop, work: Awaitable[object]) -> object:
    result = loop.run_until_complete(work)
    if not asyncio.all_tasks(loop):
        loop.close()
    return result


def report_place(_: int, frame: types.FrameType | None) -> None:
    """The host raises this signal when the script is out of CPU time."""
    host.ask(b"interrupted", values.encode(errors.place(reversed(list(traceback.walk_stack(frame))))))
