"""show, which puts a picture into the script's answer.

A picture is in a value as bytes or base64, or else came beside the value, as the image blocks of an MCP result do.
"""

import binascii
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from codemode import host

# How PNG, JPEG, GIF, WebP and BMP begin in base64. A data URL may come first.
ENCODED_START = re.compile(r"(?:data:[^,]{0,100},)?(?=iVBORw0KGg|/9j/|R0lGOD|UklGR.{6}XRUJQ|Qk[0-3].{5}AAAA)")


def with_pictures(base: type) -> type:
    """Make a subclass whose instances can have an attribute. It keeps the name, which error messages show."""
    subclass = type(base.__name__, (base,), {"__module__": __name__, "__qualname__": f"{base.__name__}_with_pictures"})
    globals()[subclass.__qualname__] = subclass  # where pickle looks for it
    return subclass


CARRIERS: dict[type, type] = {base: with_pictures(base) for base in (dict, list, str)}


def attach(value: object, pictures: bytes) -> object:
    """Return the value with the pictures that came beside it, which are a JSON list of base64 texts."""
    if type(value) not in CARRIERS:
        return value
    carrier = CARRIERS[type(value)](value)
    carrier._pictures = pictures
    return carrier


def find(value: Any, enclosing: set[int]) -> Iterator[bytes]:
    # One that was built anew from its type, as by dataclasses.asdict, has no pictures.
    if type(value) in CARRIERS.values() and hasattr(value, "_pictures"):
        yield from map(binascii.a2b_base64, json.loads(value._pictures))
    elif isinstance(value, (bytes, bytearray, memoryview)):
        yield bytes(value)
    elif isinstance(value, str):
        if start := ENCODED_START.match(value):
            yield binascii.a2b_base64(value[start.end() :])
    elif isinstance(value, (Mapping, list, tuple)) and id(value) not in enclosing:
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from find(part, enclosing | {id(value)})


def show(value: object) -> None:
    """Put the pictures of a tool's value into the answer. The value may also be a picture's bytes or base64."""
    if hasattr(value, "__await__"):
        raise TypeError("show got a call that was never awaited")
    shown = False
    for picture in find(value, set()):
        if refusal := host.ask(b"show", picture):
            raise ValueError(f"show: {refusal.decode()}")
        shown = True
    if not shown:
        raise ValueError(f"show: this {type(value).__name__} holds no picture")
