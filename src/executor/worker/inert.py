"""Finds the first statement of a file that a later import could notice."""

import ast
import sys
from collections.abc import Iterator

_HARMLESS_CALLS = tuple(
    f".{name}"
    for name in """NewType Path TypeVar absolute abspath bool compile cwd dict dirname endswith
    environ.get exists expanduser float format frozenset getLogger getcwd getenv home int is_dir
    is_file isdir isfile join joinpath len list lower namedtuple normpath realpath resolve rstrip
    set split startswith str strip suppress sys.path.append sys.path.insert timedelta tuple upper
    with_name""".split()
)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def parse(path: str) -> ast.Module:
    """What cannot be read as source counts as having an effect on its first line."""
    try:
        with open(path, "rb") as file:
            return ast.parse(file.read(), path)
    except (OSError, RecursionError, SyntaxError, ValueError):
        return ast.parse("unknown()")


def first_effect(module: ast.Module) -> int | None:
    """Its line. Imports, definitions and plain values have no effect; all else may."""
    return next(_effects(module.body, in_class=False), None)


def imports_in_functions(module: ast.Module) -> Iterator[tuple[int, str]]:
    for function in (node for node in ast.walk(module) if isinstance(node, _FUNCTIONS)):
        for node in ast.walk(function):
            if isinstance(node, ast.Import | ast.ImportFrom):
                yield from ((node.lineno, name) for name in _imported(node))


def _effects(statements: list[ast.stmt], in_class: bool) -> Iterator[int]:
    for node in statements:
        match node:
            case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Raise():
                pass
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                pass
            case ast.ClassDef():
                yield from _effects(node.body, in_class=True)
            case ast.If() if ast.unparse(node.test) == "__name__ == '__main__'":
                yield from _effects(node.orelse, in_class)
            case ast.If() if _is_plain(node.test, in_class):
                yield from _effects(node.body + node.orelse, in_class)
            case ast.With(items=[ast.withitem(ast.Call() as call)]) if _is_plain(call, False):
                yield from _effects(node.body, in_class)
            case ast.Try():
                handlers = [] if _only_imports_what_is_there(node.body) else node.handlers
                handled = [statement for handler in handlers for statement in handler.body]
                yield from _effects(node.body + handled + node.orelse + node.finalbody, in_class)
            case ast.Assign() | ast.AnnAssign() | ast.Expr() if _is_plain(node, in_class):
                pass
            case _:
                yield node.lineno


def _is_plain(statement: ast.AST, in_class: bool) -> bool:
    """A call that gives a class's attribute its value, as `Field(...)` does, is a declaration."""
    declares = in_class and isinstance(statement, ast.Assign | ast.AnnAssign)
    for node in ast.walk(statement):
        match node:
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                return False
            case ast.Attribute(attr="modules"):
                return False
            case ast.Call() if not declares:
                if not f".{ast.unparse(node.func)}".endswith(_HARMLESS_CALLS):
                    return False
    return True


def _only_imports_what_is_there(statements: list[ast.stmt]) -> bool:
    return all(
        all(name in sys.modules for name in _imported(node))
        if isinstance(node, ast.Import | ast.ImportFrom)
        else isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
        for node in statements
    )


def _imported(node: ast.Import | ast.ImportFrom) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    return ["." * node.level + (node.module or "")]
