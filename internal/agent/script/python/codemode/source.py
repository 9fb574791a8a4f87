"""Compiles a script, which is a module that may also use await and return at its top level.

The body goes into an async function in which every name is declared global. So return needs no
exception, which a bare `except:` would catch, and names still behave as they do in a module.
"""

import ast
import linecache
import opcode
import textwrap
import types
import unicodedata
from typing import Any

FILENAME = "<script>"
FUNCTION = "<module>"
# For bytes.translate: a space for each byte that cannot be part of a name.
NAME_BYTES = bytes(byte if byte > 127 or f"_{byte:c}".isidentifier() else 32 for byte in range(256))
INTROSPECTION = {"locals", "vars", "dir", "exec"}
TAKE_A_LENGTH = "deque field_size_limit islice rsplit setrecursionlimit set_int_max_str_digits split sub subn".split()
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
START: dict[str, Any] = {"lineno": 1, "col_offset": 0}


def compile_script(code: str) -> types.CodeType:
    """Return a module that defines the script as the coroutine function FUNCTION."""
    tree = parse(code)
    futures = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module == "__future__"]
    docstring = tree.body[:1] if ast.get_docstring(tree, clean=False) is not None else []
    body = [node for node in tree.body if node not in futures]
    return_last_expression(body)
    adapt(body)
    words = words_of(code)
    if any(f"{name}(" in code for name in INTROSPECTION & words):
        for statement in body:
            use_global_scope(statement)
    if "maxsize" in code:
        narrow_maxsize(tree)
    body.insert(0, ast.Global(global_names(words, tree), **START))
    function = ast.AsyncFunctionDef(FUNCTION, ast.arguments(), body, **START)
    return compile(ast.Module([*docstring, *futures, function], []), FILENAME, "exec", dont_inherit=True)


def parse(code: str) -> ast.Module:
    code = code.removeprefix("\ufeff").replace("\r\n", "\n")
    linecache.cache[FILENAME] = (len(code), None, [line + "\n" for line in code.split("\n")], FILENAME)
    try:
        return ast.parse(code, FILENAME)
    except IndentationError:
        return ast.parse(textwrap.dedent(code), FILENAME)


def never_calls_main(code: str) -> bool:
    """Report whether the script defines main, as a saved script does, and has nothing that could call it."""
    if "def main" not in code:
        return False
    tree = parse(code)
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    is_defined = any(function.name == "main" and not function.decorator_list for function in functions)
    return is_defined and not any(isinstance(node, ast.Name) and node.id == "main" for node in ast.walk(tree))


def words_of(code: str) -> set[str]:
    return set(unicodedata.normalize("NFKC", code).encode().translate(NAME_BYTES).decode().split())


def global_names(words: set[str], tree: ast.Module) -> list[str]:
    """Every word of the script is far quicker to find than the names that it binds, and the extra ones do no harm."""
    names = {"__name__", *words}
    if "nonlocal" in names:
        # Some scripts take their top level for a function's body.
        nodes = list(ast.walk(tree))
        names -= {name for node in nodes if isinstance(node, ast.Nonlocal) for name in node.names}
        names |= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    return list(names)


def return_last_expression(body: list[ast.stmt]) -> None:
    match body:
        case [*_, ast.Expr(value) as last]:
            refuse_unawaited_call(last)
            body[-1] = ast.copy_location(ast.Return(value), last)
        case [*_, ast.If(ast.Compare(ast.Name("__name__")), guarded)]:
            return_last_expression(guarded)


def adapt(nodes: list[Any], top_level: bool = True) -> None:
    """Rewrite the statements that a module allows and a function does not."""
    for index, node in enumerate(nodes):
        if isinstance(node, ast.Expr):
            refuse_unawaited_call(node)
        elif top_level and isinstance(node, ast.AnnAssign):
            node.simple = 0  # a simple name cannot be both annotated and global
        elif top_level and isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            nodes[index] = replacement = ast.parse(f"exec({ast.unparse(node)!r}, globals())").body[0]
            for part in ast.walk(replacement):
                ast.copy_location(part, node)
        elif hasattr(node, "body") or isinstance(node, ast.Match):
            for block in ("body", "orelse", "finalbody", "handlers", "cases"):
                adapt(getattr(node, block, []), top_level and not isinstance(node, SCOPES))


def use_global_scope(node: ast.AST) -> None:
    """Point the functions that look at the current scope to where the top level's names are."""
    if isinstance(node, (*SCOPES, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)):
        return
    for child in ast.iter_child_nodes(node):
        use_global_scope(child)
    match node:
        case ast.Call(ast.Name("locals" | "vars") as function, [], []):
            function.id = "globals"
        case ast.Call(ast.Name("dir") as function, [] as arguments, []):
            function.id = "sorted"
            arguments.append(ast.Call(ast.Name("globals", **START), [], [], **START))
        case ast.Call(ast.Name("exec"), [_] as arguments, []):
            arguments.append(ast.Call(ast.Name("globals", **START), [], [], **START))


def narrow_maxsize(tree: ast.AST) -> None:
    """sys.maxsize is that of a 64-bit Python. Where it is given as a length, it has to be what C can hold here."""

    def narrow(argument: ast.expr) -> ast.expr:
        if ast.unparse(argument) == "sys.maxsize" or ast.unparse(argument) in imported:
            return ast.copy_location(ast.Constant(2**31 - 1), argument)
        return argument

    nodes = list(ast.walk(tree))
    aliases = [alias for node in nodes if isinstance(node, ast.ImportFrom | ast.Import) for alias in node.names]
    imported = {alias.asname or alias.name for alias in aliases if alias.name == "maxsize"}
    imported |= {f"{alias.asname}.maxsize" for alias in aliases if alias.name == "sys" and alias.asname}
    for node in nodes:
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(_, name), arguments, keywords) if name in TAKE_A_LENGTH:
                arguments[:] = map(narrow, arguments)
                for keyword in keywords:
                    keyword.value = narrow(keyword.value)


def refuse_unawaited_call(statement: ast.Expr) -> None:
    """Such a statement does nothing, and the script would still report success."""
    match statement.value:
        case ast.Call(ast.Name("call_tool")):
            raise SyntaxError("this call_tool is never awaited", (FILENAME, statement.lineno, 1, None))


def awaits(function: types.FunctionType) -> bool:
    return opcode.opmap["SEND"] in function.__code__.co_code[::2]
