"""Describes a script's failure so that its author can repair it."""

import linecache
import re
import traceback
import types
from collections.abc import Iterable

from codemode import values
from codemode.calls import ToolError
from codemode.source import FILENAME

MAX_MESSAGE = 2000
MAX_EVIDENCE = 8000
MAX_LINE = 200
MAX_FRAMES = 8

USE_A_TOOL = "Find a tool that does it, and use `await call_tool(name, params)`."
# The first pattern that is found in the message, or in the name of the module that raised it, gives the hint.
HINTS = [
    (
        r"never awaited|'(coroutine|_GatheringFuture|_asyncio\.\w+)'|type coroutine|not coroutine|no running event loop",
        "An await is missing: write `await call_tool(...)`, and `(await call_tool(...))[key]` to index its value.",
    ),
    (
        r"'async_generator'|type async_generator",
        "Read it with `async for`, and no await: `items = [item async for item in pages(name, params)]`.",
    ),
    (
        r"'await' outside async function|asynchronous comprehension outside",
        "Declare the function with `async def`, and await it where it is called.",
    ),
    (
        r"string indices must be integers|'str' object has no attribute '(get|items|keys|values|json)'",
        "That value is text. A tool without structured content gives its text: use json.loads(text) if it holds JSON.",
    ),
    (
        r"'dict' object has no attribute|KeyError: slice|must be str, bytes or bytearray, not dict|object, got 'dict'",
        "That value is already a dict: read it with value[key]. The tool's signature shows its keys after ->.",
    ),
    (
        r"No module named '(requests|httpx|aiohttp|urllib3)'|URLError|gaierror|no network",
        "Scripts have no network. " + USE_A_TOOL,
    ),
    (
        r"No module named '(bpy|bmesh|mathutils)'|name 'bpy' is not defined",
        'Blender runs its own Python: `await call_tool("vantage_eval", {"code": ...})`.',
    ),
    (r"event loop is already running|'nest_asyncio'", "Use await, which works at the top level."),
    (
        r"No module named '(resource|psutil)'",
        "The script's limits are fixed. Measure time with time.process_time(), and memory with tracemalloc.",
    ),
    (r"module 'signal' has no attribute", "Scripts get no signals. Bound a wait with `async with asyncio.timeout(s)`."),
    (
        r"^ModuleNotFoundError",
        "Scripts have the standard library, without ctypes and OS modules, and no packages. call_tool needs no import.",
    ),
    (
        r"too large to convert to C (ssize_t|long)",
        "This Python is a 32-bit build: lengths and C longs end at 2**31 - 1.",
    ),
    (r"does not support processes|no processes", "Scripts cannot start programs. " + USE_A_TOOL),
    (
        r"can't start new thread|waits for another thread|raised in (multiprocessing|concurrent.futures.process)",
        "Scripts have one thread. Call the function directly, or use tasks: asyncio.gather and asyncio.Queue.",
    ),
    (
        r"^(PermissionError|FileNotFoundError|OSError): \[Errno|name '__file__'",
        "Scripts have no files, network or processes. " + USE_A_TOOL,
    ),
    (r"name '(true|false|null)' is not defined", "Python spells these True, False and None."),
    (r"name '(\w+__\w+|vant(age)?_\w+)' is not defined", 'Call a tool as `await call_tool("name", {...})`.'),
    (r"call_tool\(\) got an unexpected keyword", 'Pass the arguments as one dict: call_tool("name", {"key": value}).'),
    (
        r"show: this \w+ holds no picture",
        (
            "show takes a picture's bytes or base64, or the whole value of a tool that gives a picture. Scripts have "
            "no network or files, so for a URL or a path, first find a tool that downloads or reads it."
        ),
    ),
    (r"^EOFError: EOF when reading a line", "Scripts have no input. Put the values in the code."),
]


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "…"


def line_text(line: int) -> str:
    return clip(linecache.getline(FILENAME, line).strip(), MAX_LINE)


def place(frames: Iterable[tuple[types.FrameType, int]]) -> dict[str, object]:
    """Say where the script was, given a stack with its innermost frame last."""
    lines = [line for frame, line in frames if frame.f_code.co_filename == FILENAME and line]
    if not lines:
        return {}
    found: dict[str, object] = {"line": lines[-1], "text": line_text(lines[-1])}
    if len(distinct := list(dict.fromkeys(lines))) > 1:
        found["traceback"] = [f"line {line}: {line_text(line)}" for line in distinct[-MAX_FRAMES:]]
    return found


def cause(error: ToolError) -> dict[str, object]:
    """A script's own subclass may lack the members, and evidence may be of any size."""
    found: dict[str, object] = {"token": clip(str(getattr(error, "token", "tool_error")), MAX_LINE)}
    if evidence := getattr(error, "evidence", None):
        evidence = values.coerce(evidence, values.simplify)
        text = values.encode(evidence).decode()
        found["evidence"] = evidence if len(text) <= MAX_EVIDENCE else clip(text, MAX_EVIDENCE)
    return found


def first_leaf(error: BaseException) -> BaseException:
    return first_leaf(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def find_hint(error: BaseException, message: str) -> str:
    modules = [frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)]
    subject = f"{message} raised in {modules[-1]}" if modules else message
    return next((hint for pattern, hint in HINTS if re.search(pattern, subject)), "")


def describe(raised: BaseException, is_saved: bool = False) -> dict[str, object]:
    """Return a protocol.Problem."""
    error = first_leaf(raised)
    where = place(traceback.walk_tb(error.__traceback__)) or place(traceback.walk_tb(raised.__traceback__))
    if isinstance(error, SyntaxError) and error.filename == FILENAME and error.lineno:
        where = {"line": error.lineno, "text": line_text(error.lineno)}
        message = f"{type(error).__name__}: {error.msg}"
    else:
        # This form adds Python's own "Did you mean".
        summary = traceback.TracebackException.from_exception(error, lookup_lines=False, compact=True)
        message = "".join(summary.format_exception_only()).strip()
    message = clip(message, MAX_MESSAGE)
    if isinstance(error, ToolError):
        where["cause"] = cause(error)
        hint = clip(str(getattr(error, "next", "")), MAX_MESSAGE)
        if not hint and not is_saved:  # Whoever calls a saved script is not writing it.
            hint = "Catch ToolError to carry on after a failed call."
    else:
        hint = find_hint(error, message)
    return {"message": message, "hint": hint, "place": where}
