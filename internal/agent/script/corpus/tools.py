"""The tools that the corpus calls.

`tools.py serve` offers them as an MCP server on stdio. `tools.py answer` reads a JSON list of scripts,
runs each in this CPython with the same tools, and prints the list of their results.
"""

import ast
import asyncio
import contextlib
import inspect
import io
import json
import sys
import threading
import types
from pathlib import Path
from typing import Any

FIXTURE = json.loads(Path(__file__).with_name("fixture.json").read_text("utf-8"))
NAMES = [
    "echo",
    "fail",
    "list_items",
    "get_item",
    "read_text",
    "blob",
    "job_status",
    "flaky",
    "sleep",
]


class ToolError(Exception):
    pass


def call(name: str, params: dict[str, Any]) -> Any:
    match name:
        case "echo" | "sleep":
            return params
        case "fail":
            raise ToolError(params.get("message", "boom"))
        case "list_items":
            kind = params.get("kind")
            rows = [item for item in FIXTURE["items"] if kind in (None, item["kind"])]
            start = params.get("offset", 0)
            end = start + params.get("limit", 100)
            more = end if end < len(rows) else None
            return {"items": rows[start:end], "total": len(rows), "next_offset": more}
        case "get_item":
            for item in FIXTURE["items"]:
                if item["id"] == params.get("id"):
                    return item
            raise ToolError(f"item not found: {params.get('id')}")
        case "read_text":
            if params.get("name") not in FIXTURE["files"]:
                raise ToolError(f"no such text: {params.get('name')}")
            return FIXTURE["files"][params["name"]]
        case "blob":
            return ("0123456789abcdef" * (params["size"] // 16 + 1))[: params["size"]]
        case "job_status":
            poll = min(params.get("poll", 0), 3)
            state = "done" if poll == 3 else "running"
            return {"state": state, "progress": poll * 100 // 3}
        case "flaky":
            if params.get("attempt", 0) < 2:
                raise ToolError("BridgePipeBusy")
            return {"ok": True, "attempt": params["attempt"]}
    raise ToolError(f"unknown tool: {name}")


def mcp_result(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "corpus", "version": "1"},
        }
    if method == "tools/list":
        rest = {
            "inputSchema": {"type": "object"},
            "annotations": {"readOnlyHint": True},
        }
        return {"tools": [{"name": name} | rest for name in NAMES]}
    if method != "tools/call":
        return {}
    try:
        value = call(params["name"], params.get("arguments", {}))
    except ToolError as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}
    if isinstance(value, str):
        return {"content": [{"type": "text", "text": value}]}
    text = {"type": "text", "text": json.dumps(value)}
    return {"content": [text], "structuredContent": value}


def serve() -> None:
    writing = threading.Lock()

    def respond(request: dict[str, Any]) -> None:
        result = mcp_result(request["method"], request.get("params", {}))
        with writing:
            response = {"jsonrpc": "2.0", "id": request["id"], "result": result}
            print(json.dumps(response), flush=True)

    for line in sys.stdin.buffer:
        request = json.loads(line)
        if request.get("params", {}).get("name") == "sleep" and "id" in request:
            seconds = request["params"]["arguments"]["seconds"]
            threading.Timer(seconds, respond, [request]).start()
        elif "id" in request:
            respond(request)


async def call_tool(name: str, params: dict[str, Any] | None = None) -> Any:
    arguments = json.loads(json.dumps(params or {}))
    await asyncio.sleep(arguments["seconds"] if name == "sleep" else 0)
    return json.loads(json.dumps(call(name, arguments)))


def answer(code: str) -> Any:
    """Run a script as a module or, if it ends in return, as a function's body."""
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    names = vars(module)
    names.update(call_tool=call_tool, ToolError=ToolError)
    tree = ast.parse(code)
    if isinstance(last := tree.body[-1], ast.Expr):
        tree.body[-1] = ast.parse(f"_result = {ast.unparse(last)}").body[0]
    else:
        wrapper: Any = ast.parse("async def _f(): pass\n_result = await _f()")
        wrapper.body[0].body, tree = tree.body, wrapper
    compiled = compile(tree, "<script>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    with contextlib.redirect_stdout(io.StringIO()):
        if inspect.iscoroutine(started := eval(compiled, names)):
            asyncio.run(started)
    return names["_result"]


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve()
    else:
        print(json.dumps([answer(code) for code in json.load(sys.stdin.buffer)]))
