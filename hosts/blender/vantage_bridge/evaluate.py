"""Runs an agent's code against the scene: as one undo step, or not at all."""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import bpy
import mathutils

from . import hints, instrument, purity, values
from .core.errors import Failure
from .core.job import Job
from .core.script import Output, Script
from .edits import Editor
from .logic import Logic
from .watch import Watch

DEFAULT_TIMEOUT = 30.0
CACHED_SOURCE_CHARACTERS = 10_000
PROVIDED = {
    "__name__": "__main__",
    "bpy": bpy,
    "math": math,
    "mathutils": mathutils,
    **{name: getattr(mathutils, name) for name in ("Color", "Euler", "Matrix", "Quaternion", "Vector")},
}


class Snippet(Script):
    def inspect(self, tree: ast.Module) -> None:
        self.only_reads = purity.only_reads(tree)
        self.reports_all_writes = self.only_reads or instrument.instrument(tree)


cached_snippet = functools.lru_cache(maxsize=256)(Snippet)


def compile_snippet(source: str) -> Snippet:
    return (cached_snippet if len(source) < CACHED_SOURCE_CHARACTERS else Snippet)(source, "<eval>")


def only_reads(job: Job) -> bool:
    try:
        return job.method in {"eval", "eval_json"} and compile_snippet(job.params["code"]).only_reads
    except Exception:  # none of it can run, and the attempt will say why
        return True


class Evaluator:
    def __init__(self, editor: Editor, logic: Logic) -> None:
        self.editor = editor
        self.logic = logic

    def namespace(self, marked: list[Any], watch: Watch) -> dict[str, Any]:
        return {
            **PROVIDED,
            "mcpSceneObj": bpy.context.scene,
            "mcpLogic": self.logic.instance,
            "mcp_result": marked.append,
            instrument.WATCH: watch,
        }

    def eval(self, job: Job) -> dict[str, Any]:
        snippet = compile_snippet(job.params["code"])

        def work(watch: Watch) -> Any:
            marked: list[Any] = []
            value = snippet.run(self.namespace(marked, watch), job)
            return values.encode(marked[-1] if marked and value is None else value)

        return self.run(job, snippet, work)

    def eval_json(self, job: Job) -> dict[str, Any]:
        snippet = compile_snippet(job.params["code"])

        def work(watch: Watch) -> Any:
            marked: list[Any] = []
            snippet.run(self.namespace(marked, watch), job)
            if not marked:
                next_step = "End the code with mcp_result(value), or use vantage_eval."
                raise Failure("script_error", "the code marked no result", next_step)
            return values.encode_exactly(marked[-1])

        return self.run(job, snippet, work)

    def open_script(self, job: Job) -> dict[str, Any]:
        path = job.params["path"]
        script = Script(job.params["code"], path)

        def work(watch: Watch) -> None:
            # Not "__main__", so that a file's own test block stays out of it.
            namespace = {**self.namespace([], watch), "__name__": "vantage_script", "__file__": path}
            script.run(namespace, job)
            build = namespace.get("MyLogic")
            self.logic.replace(path, build(bpy.context.scene) if build else None, namespace)

        answer = self.run(job, script, work)
        del answer["result"]
        return {"script": self.logic.describe(), **answer}

    def run(self, job: Job, script: Script, work: Callable[[Watch], Any]) -> dict[str, Any]:
        output = Output()
        seconds = job.params.get("timeout") or DEFAULT_TIMEOUT

        def attempt(watch: Watch) -> dict[str, Any]:
            try:
                result = output.capture(lambda: job.interruptibly(seconds, lambda: work(watch)))
            except BaseException as error:
                job.disarm()
                failure = script.explain(error, job, seconds)
                with suppress(BaseException):  # it looks at the script's objects, and must not cost the rollback
                    hints.add(failure, error, script)
                failure.evidence.update(output.tails(), scene_changed=False)
                raise failure from None
            return {"result": result, **output.members(), "scene_changed": False}

        if isinstance(script, Snippet) and script.only_reads:
            return attempt(Watch(job))
        sees_all = isinstance(script, Snippet) and script.reports_all_writes
        return self.editor.edit(job, job.params.get("label", ""), attempt, sees_all)
