"""Turns Python values into JSON and back."""

import base64
import contextlib
import dataclasses
import datetime
import enum
import inspect
import io
import itertools
import json
import math
import sys
import types
from _json import encode_basestring, make_encoder
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from codemode import host

Simplifier = Callable[[object], object]
NOT_LISTED = (type, types.GenericAlias, io.IOBase, itertools.count, itertools.cycle)


def simplify(value: Any) -> object:
    """Return something nearer to JSON, for a value that json does not know."""
    if inspect.isawaitable(value):
        raise TypeError(f"a {type(value).__name__} was never awaited")
    if isinstance(value, (bytes, bytearray, memoryview)):
        try:
            return str(value, "utf-8")
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, (set, frozenset)):
        try:
            return sorted(value)
        except TypeError:
            return sorted(value, key=repr)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    # These can be iterated, but that says nothing of them or never ends. list[str] yields itself, for example.
    if isinstance(value, NOT_LISTED) or type(value).__module__ == "typing":
        return repr(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, BaseException):
        return f"{type(value).__name__}: {value}"
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, types.SimpleNamespace):
        return vars(value)
    kind: Any = type(value)
    if kind.__str__ is object.__str__:
        if isinstance(value, Iterable):
            return list(value)
        if kind.__repr__ is object.__repr__ and (hasattr(value, "__dict__") or hasattr(kind, "__slots__")):
            return fields(value)
    return str(value)


def fields(value: object) -> dict[str, object]:
    state: Any = object.__getstate__(value)
    in_dict, in_slots = state if isinstance(state, tuple) else (state, {})
    return {**(in_dict or {}), **in_slots}


def utf8(text: str) -> bytes:
    """A pair of surrogates becomes its character, as it would by way of json.dumps, and a lone one becomes U+FFFD."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def encode(value: object, default: Simplifier = simplify) -> bytes:
    """This is compact json.dumps that refuses NaN, without the wrappers that take most of a small value's time."""
    chunks = make_encoder({}, default, encode_basestring, None, ":", ",", False, False, False)(value, 0)
    return utf8("".join(chunks))


def coerce(value: object, default: Simplifier) -> object:
    """Rebuild a result that encode refused: NaN and the infinities become their names, and all keys text."""
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, dict):
        members = {key_text(key): coerce(item, default) for key, item in value.items()}
        if len(members) < len(value):
            raise ValueError("two keys of a dict become the same text in JSON, as 1 and '1' do")
        return members
    if isinstance(value, (list, tuple)):
        return [coerce(item, default) for item in value]
    return coerce(default(value), default)


def key_text(key: object) -> str:
    plain = str(key) if isinstance(key, tuple) else coerce(key, simplify)
    return plain if isinstance(plain, str) else encode(plain).decode()


def send_result(result: object) -> None:
    """End the script. The host only returns if it refuses the JSON."""
    if isinstance(result, str):
        host.ask(b"text", utf8(result))
    # Listing an iterator uses it up, so the second attempt must get the same list.
    simplified: dict[int, tuple[object, object]] = {}

    def simplify_once(value: object) -> object:
        if id(value) not in simplified:
            simplified[id(value)] = value, simplify(value)
        return simplified[id(value)][1]

    with contextlib.suppress(TypeError, ValueError):
        host.ask(b"json", encode(result, simplify_once))
    with contextlib.suppress(RecursionError):
        host.ask(b"json", encode(coerce(result, simplify_once)))
    raise ValueError("the result contains itself, or is nested too deeply for JSON")


def receive_large(layout: bytes) -> object:
    """Build a large value without ever holding two copies of a long string. See large.go."""
    texts = []
    for index, (length, widest) in enumerate(json.loads(layout)):
        # A new string of the right size and width, which the host then overwrites.
        text = chr(widest) * length
        width = 1 if widest < 0x100 else 2 if widest < 0x10000 else 4
        address = id(text) + sys.getsizeof(text) - (length + 1) * width
        host.ask(b"fill", b"%d" % index, b"%d" % address)
        texts.append(text)
    texts.reverse()
    return json.loads(texts.pop(), parse_constant=lambda _: texts.pop())
