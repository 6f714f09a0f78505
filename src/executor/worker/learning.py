"""Learns, as a scan loads a file, which of its imports can be done once for all its calls.

That is each installed module up to the first doubt: a statement of the file that the import
could notice, or an effect of the import that a forked process must not share.
"""

import ast
import builtins
import contextlib
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType
from typing import Any, TypedDict

from . import inert, origins
from .effects import Effects
from .sources import INSTALLED, Sources, absolute, is_data

_bootstrap: Any = sys.modules["_frozen_importlib"]

_MAX_MODULES = 500
_MAX_VOLATILE_FILES = 500
_MAX_FILES = 10_000
_MOVE_UP = "import it before that line"


class Packages(TypedDict):
    modules: list[str]
    # Looked at before each call, and before some.
    volatile: list[str]
    installed: list[str]
    # Whether they have read nothing that another worktree or HOME has its own of.
    is_portable: bool


class Doubt(TypedDict):
    line: int | None
    reason: str


class Learner:
    """Watches from its creation until `stop`."""

    def __init__(self, path: str, sources: Sources, call_variables: list[str]) -> None:
        self._path, self._beneath = path, sources.beneath
        self._effects = Effects(sources, call_variables)
        self._own_files = [path]
        self._own_names = {os.path.basename(path).partition(".")[0]}
        self._trees: dict[str, ast.Module] = {}
        self._modules: list[str] = []
        self._volatile: set[str] = set()
        self._installed: set[str] = set()
        self._loaded: list[str] = []
        self._variables = _variables()
        self.doubt: Doubt | None = None
        # Every module passes through here once it has been found.
        self._load = _bootstrap._load_unlocked
        _bootstrap._load_unlocked = self._watch

    def stop(self) -> None:
        _bootstrap._load_unlocked = self._load

    def packages(self) -> Packages | None:
        if not self._modules:
            return None
        places = tuple(
            os.path.join(place, "") for place in (absolute(os.curdir), os.path.expanduser("~"))
        )
        data = (path for path in self._volatile if not path.startswith(self._beneath))
        return {
            "modules": self._modules,
            "volatile": sorted(self._volatile),
            "installed": sorted(self._installed - self._volatile),
            "is_portable": not any(
                is_data(path) and os.path.join(path, "").startswith(places) for path in data
            ),
        }

    def doubt_late_imports(self) -> None:
        """For a file whose top level gave no cause."""
        for line, name in inert.imports_in_functions(self._tree(self._path)):
            top = name.partition(".")[0]
            spec = top and top not in sys.modules and PathFinder.find_spec(top)
            if spec and self._is_installed(spec) and not self.doubt:
                self._give_up(top, "that is done in a function", "import it at the top", line)

    def _watch(self, spec: ModuleSpec) -> ModuleType:
        if self._effects.loading:
            return self._load_watched(spec)
        if not self.doubt and self._is_installed(spec):
            if self._is_undisturbed(spec.name):
                return self._try_out(spec)
        elif not _is_standard(spec.name):
            self._own_names.add(spec.name.partition(".")[0])
            self._own_files += [spec.origin] if spec.has_location and spec.origin else []
        return self._load(spec)  # type: ignore[no-any-return]

    def _try_out(self, spec: ModuleSpec) -> ModuleType:
        self._effects.begin()
        try:
            with _names_asked_for() as asked_for:
                module = self._load_watched(spec)
        except BaseException:
            self._give_up(spec.name, "it fails")
            raise
        top = spec.name.partition(".")[0]
        code = [path for path in self._loaded if not path.startswith(sys.base_prefix + os.sep)]
        volatile = {
            *filter(origins.is_site, sys.path),
            *(path for path in code if not origins.is_in_site(path)),
            *(path for path in [spec.origin] if path and spec.has_location and top == spec.name),
            *self._effects.files,
            *_what_would_hide(top),
        }
        if deed := self._effects.end():
            self._give_up(spec.name, f"importing it {deed}")
        elif own := next((path for path in self._loaded if self._is_own(path)), None):
            self._give_up(spec.name, f"it imports {own}")
        elif shared := asked_for & self._own_names:
            self._give_up(spec.name, f"it imports your own `{min(shared)}`")
        elif (
            len(volatile) > _MAX_VOLATILE_FILES
            or len(self._loaded) > _MAX_FILES
            or len(self._modules) == _MAX_MODULES
        ):
            self._give_up(spec.name, "it has too many files to watch")
        else:
            self._modules.append(spec.name)
            self._volatile |= volatile
            self._installed.update(self._loaded)
            self._variables = _variables()
        return module

    def _load_watched(self, spec: ModuleSpec) -> ModuleType:
        origin = spec.origin if spec.has_location else None
        if origin and (not _is_standard(spec.name) or self._is_own(origin)):
            self._loaded.append(origin)
        self._effects.enter(spec.name)
        try:
            module: ModuleType = self._load(spec)
        finally:
            self._effects.leave()
        return module

    def _is_undisturbed(self, name: str) -> bool:
        reached = _lines_reached()
        for path in self._own_files:
            line = inert.first_effect(self._tree(path))
            if line and line <= reached.get(path, line):
                where = f"line {line}" if path == self._path else f"{path}:{line}"
                self._give_up(name, f"{where} runs first and might affect it", _MOVE_UP)
                return False
        if _variables() != self._variables:
            self._give_up(name, "a variable is set first", "set it with the role's `env`")
        return not self.doubt

    def _give_up(self, name: str, cause: str, fix: str = "", line: int | None = None) -> None:
        fixes = f"{fix}, or set" if fix else "set"
        self.doubt = {
            "line": line or _lines_reached().get(self._path),
            "reason": f"`{name}` is imported by every call, since {cause}; {fixes} `reuse`",
        }

    def _tree(self, path: str) -> ast.Module:
        if path not in self._trees:
            self._trees[path] = inert.parse(path)
        return self._trees[path]

    def _is_installed(self, spec: ModuleSpec) -> bool:
        """Whether the interpreter finds it with no help from the file."""
        place = spec.origin if spec.has_location else None
        place = place or next(iter(spec.submodule_search_locations or ()), None)
        if not place or _is_standard(spec.name) or self._is_own(place):
            return False
        top = spec.name.partition(".")[0]
        starts = tuple(f"{entry}{top}{mark}" for entry in INSTALLED for mark in (os.sep, "."))
        return os.path.join(place, "").startswith(starts)

    def _is_own(self, path: str) -> bool:
        is_beneath = os.path.join(path, "").startswith(self._beneath)
        return (is_beneath and not origins.is_in_site(path)) or not path.startswith(INSTALLED)


@contextlib.contextmanager
def _names_asked_for() -> Iterator[set[str]]:
    """The top-level names that are imported meanwhile, also those that are loaded already."""
    names = set()
    by_statement, by_function = builtins.__import__, _bootstrap._gcd_import

    def statement(name: str, *arguments: Any, **options: Any) -> ModuleType:
        if not (arguments[3] if len(arguments) > 3 else options.get("level")):
            names.add(name.partition(".")[0])
        return by_statement(name, *arguments, **options)

    def function(name: str, package: str | None = None, level: int = 0) -> Any:
        names.add("" if level else name.partition(".")[0])
        return by_function(name, package, level)

    vars(builtins)["__import__"], _bootstrap._gcd_import = statement, function
    try:
        yield names
    finally:
        _bootstrap._gcd_import = by_function
        # A package may have put its own in place.
        if vars(builtins)["__import__"] is statement:
            vars(builtins)["__import__"] = by_statement


def _is_standard(name: str) -> bool:
    return origins.is_standard(name) or name.startswith("_sysconfigdata")


def _what_would_hide(top: str) -> list[str]:
    """The files that would take a package's place, should somebody add them."""
    interpreters = (sys.prefix + os.sep, sys.base_prefix + os.sep)
    folders = (it for it in sys.path if not (it.startswith(interpreters) or origins.is_in_site(it)))
    return [absolute(f"{it}{os.sep}{top}{end}") for it in folders for end in ("", ".py")]


def _lines_reached() -> dict[str, int]:
    """For each file whose top level is running."""
    reached = {}
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_name == "<module>":
            reached[frame.f_code.co_filename] = frame.f_lineno
        frame = frame.f_back
    return reached


def _variables() -> object:
    # Going through `os.environ` would count as reading every variable.
    return vars(os.environ)["_data"].copy()
