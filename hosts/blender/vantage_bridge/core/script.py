"""Compiles and runs an agent's Python, with its output captured and its errors explained."""

from __future__ import annotations

import ast
import io
import sys
import traceback
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar

from .errors import Failure
from .job import Job

T = TypeVar("T")

CHECK = "__mcp_check__"
MAIN = "__mcp_main__"
NOT_TOP_LEVEL = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.expr)
TAIL_CHARACTERS = 4000
LATE_SECONDS = 0.5
MAX_PRINTED = 128 << 20


class Script:
    """Compiled code whose value is that of its last expression, or of a `return` outside any function."""

    def __init__(self, source: str, filename: str) -> None:
        self.source = source.removeprefix("\ufeff")
        self.filename = filename
        try:
            tree = ast.parse(self.source, filename)
            self.inspect(tree)
            if "try" in self.source or "with" in self.source:
                keep_interruptible(tree)
            self.last = None
            if tree.body and isinstance(last := tree.body[-1], ast.Return):
                tree.body[-1] = ast.copy_location(
                    ast.Expr(last.value or ast.copy_location(ast.Constant(None), last)), last
                )
            if "return" in self.source and returns(tree):
                tree = as_function(tree, filename)
                self.last = compile(f"{MAIN}()", "<return>", "eval", dont_inherit=True)
            elif tree.body and isinstance(last := tree.body[-1], ast.Expr):
                tree.body.pop()
                self.last = compile(ast.Expression(last.value), filename, "eval", dont_inherit=True)
            self.body = compile(tree, filename, "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line = getattr(error, "lineno", None)
            message = f"{type(error).__name__}: {error}"
            next_step = "Correct the code; none of it ran. Its value is its last expression."
            raise Failure("script_error", message, next_step, **self.locate(line)) from None

    def inspect(self, tree: ast.Module) -> None:
        """Lets a subclass see the tree as it was written, and add to it."""

    def run(self, namespace: dict[str, Any], job: Job) -> Any:
        namespace[CHECK] = lambda: job.check() if job.deadline else None
        exec(self.body, namespace)
        return eval(self.last, namespace) if self.last else None

    def locate(self, line: int | None) -> dict[str, Any]:
        lines = self.source.split("\n")
        if not line or line > len(lines):
            return {}
        return {"line": line, "code": lines[line - 1].strip()[:200]}

    def explain(self, error: BaseException, job: Job, seconds: float) -> Failure:
        if job.stop_reason == "timeout":
            message = f"the code was stopped after {seconds:g} s"
            if (ran := job.ran_seconds) > seconds + LATE_SECONDS:
                message = (
                    f"the code ran for {ran:.0f} s, past its timeout of {seconds:g} s, because a call into native "
                    "code cannot be interrupted. That call ran to its end, and nothing after it ran"
                )
            failure = Failure("script_limit", message, "Do less per call, or raise timeout.")
        elif job.stop_reason:
            failure = Failure("cancelled", "the call was cancelled")
        elif isinstance(error, Failure):
            failure = error
        else:
            message = traceback.format_exception_only(error)[-1].strip()
            failure = Failure("script_error", message[:TAIL_CHARACTERS])
        lines = [
            line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == self.filename
        ]
        failure.evidence.update(self.locate(lines[-1] if lines else None))
        if len(lines) > 1:
            failure.evidence["called_from_lines"] = lines[:-1][-8:]
        return failure


def returns(node: ast.AST) -> bool:
    """Whether there is a `return` outside any function."""
    if isinstance(node, NOT_TOP_LEVEL):
        return False
    return isinstance(node, ast.Return) or any(map(returns, ast.iter_child_nodes(node)))


def as_function(tree: ast.Module, filename: str) -> ast.Module:
    """Makes the code the body of the function MAIN, with its names still global."""
    if isinstance(last := tree.body[-1], ast.Expr):
        tree.body[-1] = ast.copy_location(ast.Return(last.value), last)
    module = ast.parse(f"def {MAIN}(): pass")
    function: Any = module.body[0]
    function.body = tree.body
    constants = compile(module, filename, "exec", dont_inherit=True).co_consts
    code = next(each for each in constants if isinstance(each, CodeType))
    if names := {*code.co_varnames, *code.co_cellvars}:
        for node in function.body:
            allow_global_annotations(node)
        function.body.insert(0, ast.Global(sorted(names)))
    return ast.fix_missing_locations(module)


def allow_global_annotations(node: ast.AST) -> None:
    if isinstance(node, ast.AnnAssign):
        node.simple = 0  # as in `(x): int = 1`, the only form that a global may have
    elif not isinstance(node, NOT_TOP_LEVEL):
        for child in ast.iter_child_nodes(node):
            allow_global_annotations(child)


def keep_interruptible(tree: ast.Module) -> None:
    """Raises an interrupt anew wherever the code could have swallowed it."""

    def visit(node: ast.AST) -> bool:
        swallows = isinstance(node, ast.With) or hasattr(node, "finalbody")
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                swallows |= visit(child)
        if isinstance(node, ast.ExceptHandler) or (swallows and isinstance(node, ast.While | ast.For)):
            check = ast.Expr(ast.Call(ast.Name(CHECK, ast.Load()), [], []))
            node.body.insert(0, ast.fix_missing_locations(ast.copy_location(check, node)))
        return swallows

    visit(tree)


class Printed(io.StringIO):
    """Stops a loop that prints before it has filled the application's memory."""

    def write(self, text: str) -> int:
        if self.tell() + len(text) > MAX_PRINTED:
            message = f"the code printed more than {MAX_PRINTED:,} characters"
            raise Failure("too_large", message, "Print less, or make the data its last expression.")
        return super().write(text)


class Output:
    """What a script printed."""

    def __init__(self) -> None:
        self.stdout = Printed()
        self.stderr = Printed()

    def capture(self, work: Callable[[], T]) -> T:
        streams = sys.stdin, sys.stdout, sys.stderr
        # An empty stdin keeps input() from waiting, and exit() from closing the real one.
        sys.stdin, sys.stdout, sys.stderr = io.StringIO(), self.stdout, self.stderr
        try:
            return work()
        finally:
            sys.stdin, sys.stdout, sys.stderr = streams

    def members(self) -> dict[str, str]:
        streams = {"stdout": self.stdout, "stderr": self.stderr}
        return {name: "" if stream.closed else stream.getvalue() for name, stream in streams.items()}

    def tails(self) -> dict[str, str]:
        return {name: text[-TAIL_CHARACTERS:] for name, text in self.members().items() if text}
