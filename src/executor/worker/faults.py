"""Says in one line why code could not load, and where."""

import sys
from typing import Literal, TypedDict

Fault = Literal["missing_package", "no_table", "lock"]

# The `name` of the ImportError that refuses a file under a lock.
LOCK_FILE = "rappmcp.lock"


class Skipped(TypedDict):
    line: int | None
    reason: str
    fault: Fault | None


NO_TABLE: Skipped = {
    "line": None,
    "reason": 'offers no tool, since it has no TOOLS; add TOOLS = {"name": function}, '
    "or TOOLS = {} if it is only a helper",
    "fault": "no_table",
}


def describe(error: BaseException, path: str, subject: str = "") -> Skipped:
    cause, fault = _cause(error, path)
    return {"line": _line(error, path), "reason": subject + cause, "fault": fault}


def message(error: BaseException) -> str:
    try:
        return str(error) or type(error).__name__
    except Exception:
        return type(error).__name__


def for_caller(error: BaseException, is_unsynced: bool) -> str:
    """A KeyError's message is only the key."""
    kind = "KeyError: " if isinstance(error, KeyError) and error.args else ""
    fix = "; run `rappmcp sync`" if is_unsynced and isinstance(error, ModuleNotFoundError) else ""
    return f"Error: {kind}{message(error)}{fix}"


def _cause(error: BaseException, path: str) -> tuple[str, Fault | None]:
    if isinstance(error, ModuleNotFoundError) and error.name:
        if mistake := _wrong_import(error.name):
            return f"imports `{error.name}`, {mistake}", None
        cause = f"needs the package `{error.name}`, which is not installed for {sys.executable}"
        return cause, "missing_package"
    if isinstance(error, SystemExit):
        return f"exited while loading: {error.code or 0}", None
    if isinstance(error, SyntaxError) and error.filename == path:
        return f"{type(error).__name__}: {error.msg}", None
    is_locked_out = isinstance(error, ImportError) and error.name == LOCK_FILE
    return f"{type(error).__name__}: {message(error)}", "lock" if is_locked_out else None


def _wrong_import(module: str) -> str | None:
    """Why installing a package would not provide `module`."""
    package, _, rest = module.partition(".")
    if package == "agents":
        return f"but there is no {rest}.py beside it"
    if package == "utils":
        return "which is neither beside it nor offered by this host"
    parent = module.rpartition(".")[0]
    # A namespace such as `google` has no file, and its parts are installed one by one.
    is_whole = getattr(sys.modules.get(parent), "__file__", None)
    if parent and (is_whole or package in sys.stdlib_module_names):
        return f"but `{parent}` has no such module"
    return None


def _line(error: BaseException, path: str) -> int | None:
    if isinstance(error, SyntaxError) and error.filename == path:
        return error.lineno
    line, frame = None, error.__traceback__
    while frame:
        if frame.tb_frame.f_code.co_filename == path:
            line = frame.tb_lineno
        frame = frame.tb_next
    return line
