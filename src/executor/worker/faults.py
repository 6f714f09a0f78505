"""Says in one line why code could not load, and where."""

import sys
from typing import TypedDict


class Skipped(TypedDict):
    line: int | None
    reason: str


def describe(error: BaseException, path: str, subject: str = "") -> Skipped:
    return {"line": _line(error, path), "reason": subject + _cause(error, path)}


def message(error: BaseException) -> str:
    try:
        return str(error) or type(error).__name__
    except Exception:
        return type(error).__name__


def _cause(error: BaseException, path: str) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name:
        package, _, rest = error.name.partition(".")
        if package == "agents":
            return f"imports `{error.name}`, but there is no {rest}.py beside it"
        if package == "utils":
            return f"imports `{error.name}`, which is neither beside it nor offered by this host"
        parent = error.name.rpartition(".")[0]
        # A namespace such as `google` has no file, and its parts are installed one by one.
        is_whole = getattr(sys.modules.get(parent), "__file__", None)
        if parent and (is_whole or package in sys.stdlib_module_names):
            return f"imports `{error.name}`, but `{parent}` has no such module"
        return f"needs the package `{error.name}`, which is not installed for {sys.executable}"
    if isinstance(error, SystemExit):
        return f"exited while loading: {error.code or 0}"
    if isinstance(error, SyntaxError) and error.filename == path:
        return f"{type(error).__name__}: {error.msg}"
    return f"{type(error).__name__}: {message(error)}"


def _line(error: BaseException, path: str) -> int | None:
    if isinstance(error, SyntaxError) and error.filename == path:
        return error.lineno
    line, frame = None, error.__traceback__
    while frame:
        if frame.tb_frame.f_code.co_filename == path:
            line = frame.tb_lineno
        frame = frame.tb_next
    return line
