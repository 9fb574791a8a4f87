"""The entry points: boot is called once, to make the memory image, and run is called in each copy of that image."""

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
    gc.freeze()


def run() -> None:
    """Run the script. The host ends the interpreter when it is told the outcome."""
    try:
        try:
            result = execute(host.ask(b"script").decode())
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
        host.ask(b"fail", values.encode(errors.describe(error)))


def execute(code: str) -> object:
    random.seed(int.from_bytes(os.urandom(16)))
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    names = vars(module)
    names.update(asyncio=asyncio, json=json)
    exec(source.compile_script(code), names)
    script = names.pop(source.FUNCTION)
    if inspect.isasyncgenfunction(script):
        raise SyntaxError("'yield' outside function")
    if not source.awaits(script):
        # Without a running loop, the script is free to start its own.
        try:
            script().send(None)
        except StopIteration as stop:
            return stop.value
    loop = calls.Loop()
    result = loop.run_until_complete(script())
    if not asyncio.all_tasks(loop):
        loop.close()
    return result


def report_place(_: int, frame: types.FrameType | None) -> None:
    """The host raises this signal when the script is out of CPU time."""
    host.ask(b"interrupted", values.encode(errors.place(reversed(list(traceback.walk_stack(frame))))))
