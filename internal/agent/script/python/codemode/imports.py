"""Makes imports quicker. It is loaded before any module that imports from the standard library's archive."""

import marshal
import os
import zipimport
from typing import Any

from codemode import host

compile_source = zipimport._compile_source  # type: ignore[attr-defined]
latest: list[Any] = []


def compile_once(path: str, source: bytes) -> Any:
    """zipimport compiles each module twice in a row: once only to learn its file's name, and once to run it."""
    if latest and latest[0] == path:
        code = latest[1]
        latest.clear()
    else:
        bytecode = host.ask(b"bytecode", path.encode())
        code = marshal.loads(bytecode) if bytecode else compile_source(path, source)
        latest[:] = path, code
    return code


def precompile() -> None:
    """Compile files for the interpreter that boots, until none is left. See precompile.go."""
    path = bytecode = b""
    while path := host.ask(b"precompiled", path, bytecode):
        name = path.decode()
        bytecode = marshal.dumps(compile_source(name, zipimport.zipimporter(os.path.dirname(name)).get_data(name)))


vars(zipimport).update(_compile_source=compile_once)
