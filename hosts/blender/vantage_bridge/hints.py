"""Adds near names and a reference to an error that a wrong name caused."""

from __future__ import annotations

import ast
import re
import traceback
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import bpy

from . import nodes, reference
from .core.errors import Failure
from .core.script import Script
from .names import near

LISTED_KEYS = 20
# What an expression may consist of, for it to be evaluated a second time.
LOOKUPS = (ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.Load, ast.UnaryOp, ast.USub)


def add(failure: Failure, error: BaseException, script: Script) -> None:
    if failure.token != "script_error":
        return
    if isinstance(error, KeyError) and (match := re.search(r'key "(.*)" not found', str(error.args[0]))):
        wrong_key(failure, match[1], indexed_keys(error, script, match[1]))
    elif isinstance(error, NameError) and error.name:
        undefined_name(failure, error, error.name)
    elif found := diagnose(error, script):
        names, uri = found
        failure.evidence["near"] = names
        failure.reference = uri
        failure.next_step = f"Did you mean {names[0]}?" if names else "Look the name up with vantage_reference."


def diagnose(error: BaseException, script: Script) -> tuple[list[str], str] | None:
    message = str(error)
    if match := re.search(r'operator "bpy\.ops\.(\w+)\.(\w+)" error, could not be found', message):
        group, name = match.groups()
        return near(f"{group}.{name}", reference.operator_names()), reference.operator_group_uri(group)
    if match := re.search(r'keyword "(\w+)" unrecognized', message):
        return wrong_keyword(error, script, match[1])
    if match := re.search(r'enum "(.*)" not found in \((.*)\)', message):
        return near(match[1], re.findall(r"'([^']*)'", match[2])), ""
    if isinstance(error, AttributeError):
        return wrong_member(error, message)
    return None


def wrong_member(error: AttributeError, message: str) -> tuple[list[str], str] | None:
    owner: Any = error.obj
    match = re.search(r"'(\w+)' object has no attribute '(\w+)'", message)
    name = error.name or (match and match[2])
    if not name:
        return None
    if owner is None and match and match[1] != "NoneType":  # an assignment does not say to what
        if kind := reference.find_type(match[1]):
            return reference.near_members(kind, name), reference.type_uri(kind)
        owner = reference.VALUE_TYPES.get(match[1])
    if owner is None:
        return None
    if isinstance(owner, bpy.types.bpy_struct):
        return reference.near_members(type(owner), name), reference.type_uri(type(owner))
    kind_name = owner.__name__ if isinstance(owner, type) else type(owner).__name__
    if kind_name in reference.VALUE_TYPES:
        return near(name, dir(owner)), reference.value_uri(kind_name)
    if rna := getattr(owner, "bl_rna", None):  # a collection with methods of its own
        return near(name, dir(owner)), f"{reference.ROOT}types/{rna.identifier}"
    return near(name, dir(owner)), reference.INDEX


def wrong_keyword(error: BaseException, script: Script, keyword: str) -> tuple[list[str], str] | None:
    line = FailingLine(error, script)
    calls = (call for call in line.nodes(ast.Call) if any(each.arg == keyword for each in call.keywords))
    operator = next((found for call in calls if hasattr(found := line.value_of(call.func), "idname_py")), None)
    if operator is None:
        return None
    uri = f"{reference.ROOT}operators/{operator.idname_py().replace('.', '/')}"
    return near(keyword, operator.get_rna_type().properties.keys()), uri


def undefined_name(failure: Failure, error: BaseException, name: str) -> None:
    frame = list(traceback.walk_tb(error.__traceback__))[-1][0]
    # mat or color is a variable of an earlier eval far more often than a misspelt math or Color.
    known = {**frame.f_globals, **frame.f_locals}
    names = near(name, [each for each, value in known.items() if not isinstance(value, ModuleType | type)])
    failure.evidence["near"] = names
    failure.reference = reference.INDEX
    failure.next_step = f"Names do not persist between evals: define or import {name} in this code."
    if names:
        failure.next_step += f" Or did you mean {names[0]}?"


def wrong_key(failure: Failure, key: str, keys: list[str] | None) -> None:
    if keys is None:
        failure.next_step = "Names are exact; the collection's keys() lists them."
    elif names := list(dict.fromkeys([*nodes.other_names(key, keys), *near(key, keys)])):
        failure.evidence["near"] = names
        failure.next_step = f"Did you mean {names[0]}?"
    else:
        failure.evidence.update(keys=keys[:LISTED_KEYS], key_count=len(keys))
        failure.next_step = "No name in that collection is like it; see keys."


def indexed_keys(error: BaseException, script: Script, key: str) -> list[str] | None:
    """Finds the collection that lacked the key in the failing line, as Blender's error does not name it."""
    line = FailingLine(error, script)
    suspects = []
    for node in line.nodes(ast.Subscript):
        owner, index = line.value_of(node.value), line.value_of(node.slice)
        if isinstance(owner, bpy.types.bpy_prop_collection | bpy.types.bpy_struct) and index in (key, None):
            is_sockets = isinstance(getattr(owner, "data", None), bpy.types.Node)
            keys = list(nodes.usable_sockets(owner) if is_sockets else owner.keys())
            if key not in keys:
                suspects.append(keys)
    return suspects[0] if suspects and all(keys == suspects[0] for keys in suspects) else None


class FailingLine:
    """The script's innermost line in a traceback, with the names that it saw."""

    def __init__(self, error: BaseException, script: Script) -> None:
        frames = traceback.walk_tb(error.__traceback__)
        frame, self.number = [each for each in frames if each[0].f_code.co_filename == script.filename][-1]
        self.names = {**frame.f_globals, **frame.f_locals}
        self.tree = ast.parse(script.source)

    def nodes(self, kind: type[ast.expr]) -> Iterator[Any]:
        for node in ast.walk(self.tree):
            if isinstance(node, kind) and node.lineno <= self.number <= (node.end_lineno or self.number):
                yield node

    def value_of(self, node: ast.expr) -> Any:
        if not all(isinstance(part, LOOKUPS) for part in ast.walk(node)):
            return None
        try:
            return eval(compile(ast.Expression(node), "<hint>", "eval"), self.names)
        except Exception:  # it holds the look-up that failed, or was never reached
            return None
