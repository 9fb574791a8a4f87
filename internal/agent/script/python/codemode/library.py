"""Fits the standard library to a machine without files or processes."""

import _locale
import _socket
import contextlib
import functools
import glob
import importlib
import ipaddress
import locale
import os
import pathlib
import random
import socket
import sqlite3
import sys
import time
import types
from collections.abc import Callable, Iterator, Sized
from typing import Any, NoReturn

from codemode import host
from codemode.source import FILENAME

# These are in the memory image, so importing one is free. Any other module is compiled by each script that uses it.
PRELOADED = """
    _strptime argparse array base64 binascii bisect bz2 calendar cmath collections.abc colorsys configparser
    contextlib copy csv dataclasses decimal difflib email.message email.parser email.policy email.utils
    encodings.ascii encodings.cp1252 encodings.cp437 encodings.idna encodings.latin_1 encodings.unicode_escape
    encodings.utf_16 encodings.utf_8_sig fnmatch fractions glob graphlib gzip heapq html.parser ipaddress logging lzma
    mimetypes ntpath pathlib pickle platform pprint queue random secrets shlex statistics string tarfile
    textwrap timeit tomllib typing unicodedata urllib.parse uuid xml.dom.minidom xml.etree.ElementTree zipfile
""".split()
# These need JavaScript.
ABSENT = ["_ctypes", "ctypes", "_pyodide", "_pyodide_core", "pyodide"]
# These answer without an error where there are no files.
SEARCHERS = {
    os: "walk",
    os.path: "exists isdir isfile",
    glob: "glob iglob",
    pathlib.Path: "exists glob is_dir is_file rglob walk",
}
FILE_SEARCHES: set[str] = set()


def sleep(seconds: float) -> None:
    """The original spins, which would count as the script's CPU time."""
    if not seconds >= 0:
        raise ValueError("sleep length must be non-negative")
    host.ask(b"sleep", b"%f" % seconds)


def connect(*args: Any, **kwargs: Any) -> sqlite3.Connection:
    """SQLite would put a large sort or a temporary table in a file."""
    connection: sqlite3.Connection = sqlite3.dbapi2.connect(*args, **kwargs)
    connection.execute("PRAGMA temp_store = MEMORY")
    return connection


def refusal(missing: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise PermissionError(f"scripts have no {missing}")

    return refuse


def setlocale(category: int, name: str | None = None) -> str:
    """The original takes any name, and then goes on formatting as the C locale does."""
    if name not in (None, "", "C", "POSIX", "C.UTF-8", "C.utf8") and not name.startswith(("C;", "C.UTF-8;")):
        raise locale.Error("unsupported locale setting")
    return _locale.setlocale(category, name)


def inet_pton(family: int, address: str) -> bytes:
    """Pyodide is built without IPv6."""
    if family != socket.AF_INET6:
        return _socket.inet_pton(family, address)
    with contextlib.suppress(ValueError):
        if "%" not in address:
            return ipaddress.IPv6Address(address).packed
    raise OSError("illegal IP address string passed to inet_pton")


def inet_ntop(family: int, packed: bytes) -> str:
    return str(ipaddress.IPv6Address(bytes(packed))) if family == socket.AF_INET6 else _socket.inet_ntop(family, packed)


def wide_len(items: Sized) -> int:
    """len() ends at 2**31 - 1 here, and random.sample(range(10**12), 3) needs more."""
    if isinstance(items, range):
        return (items[-1] - items.start) // items.step + 1 if items else 0
    return len(items)


def record_search(function: Callable[..., Any]) -> Callable[..., Any]:
    """A script that looks for files finds none, which its author must not take for an answer about the machine."""

    @functools.wraps(function)
    def search(*args: Any, **kwargs: Any) -> Any:
        if sys._getframe(1).f_code.co_filename == FILENAME:
            FILE_SEARCHES.add(function.__name__)
        return function(*args, **kwargs)

    return search


def notes() -> Iterator[str]:
    if FILE_SEARCHES:
        yield f"{min(FILE_SEARCHES)}() found nothing because scripts see no files: use a tool to reach them"


def install() -> None:
    for name in ABSENT:
        sys.modules[name] = None  # type: ignore[assignment]
    vars(time).update(sleep=sleep, thread_time=time.process_time, thread_time_ns=time.process_time_ns)
    vars(sqlite3).update(connect=connect)
    vars(os).update(system=refusal("processes"))
    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr", "getnameinfo"):
        setattr(socket, name, refusal("network"))
    vars(socket).update(inet_pton=inet_pton, inet_ntop=inet_ntop)
    vars(locale).update(_setlocale=setlocale)
    vars(random).update(len=wide_len)
    for owner, names in SEARCHERS.items():
        for name in names.split():
            setattr(owner, name, record_search(getattr(owner, name)))
    for name in PRELOADED:
        importlib.import_module(name)
    os.environ.clear()
    # Scripts take this for more than any size or timestamp, and the 32-bit one would give wrong answers.
    # The readers of gzip, bz2 and lzma hand it to C, so they keep the true one.
    vars(sys.modules["compression._common._streams"]).update(sys=types.SimpleNamespace(maxsize=sys.maxsize))
    sys.maxsize = 2**63 - 1
