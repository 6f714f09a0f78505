"""Records what a scan reads, and so what could change its outcome."""

import os
import stat
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

# Stands for having gone through the whole environment.
EVERY_VARIABLE = "*"
# The kernel's folders differ all the time, and say nothing about a tool. "<string>" is no file.
_NOT_DATA = ("/dev/", "/proc/", "/sys/", "<")
# The interpreter's own, as they are before a served folder joins them.
INSTALLED = tuple(os.path.join(os.path.abspath(entry), "") for entry in sys.path)

_stat, _getcwd = os.stat, os.getcwd


class Sources:
    """`beneath` are the folders of the user's own code, the served one first."""

    def __init__(self, beneath: tuple[str, ...]) -> None:
        self.beneath = beneath
        self.code: set[str] = set()
        self.data: set[str] = set()
        self.variables: list[str] = []
        # Whether the working directory has mattered.
        self.is_local = False
        # Is told of all data, whoever asks for it.
        self.notice_data: Callable[[str], None] = lambda _: None
        sys.addaudithook(self._hear)
        for name in ("access", "lstat", "stat"):
            watch(name, self._note_probe)
        watch("getcwd", lambda: self._note_probe(os.curdir))
        self._watch_variables()

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "os.listdir", "os.scandir") and not isinstance(arguments[0], int):
            path = os.fsdecode(arguments[0] or os.curdir)
            if path.endswith(".py") and path.startswith(self.beneath):
                self.code.add(path)
            elif is_data(path):
                self._note_data(path, is_users=True)
        elif event == "import":
            stem = self.beneath[0] + arguments[0].removeprefix("agents.").replace(".", os.sep)
            is_users = arguments[0] not in sys.stdlib_module_names and _is_users_doing()
            # A sibling with a cached .pyc is never opened, and a missing one may yet be added.
            for path in (f"{stem}.py", f"{stem}{os.sep}__init__.py"):
                if _mode(path):
                    self.code.add(path)
                elif is_users:
                    self.data.add(path)

    def _note_probe(self, path: Any = None, *_: object, **__: object) -> None:
        if isinstance(path, str | bytes | os.PathLike) and is_data(name := os.fsdecode(path)):
            if not stat.S_ISDIR(_mode(name)):
                self._note_data(name, _is_users_doing())
            # Resolving a path asks about each folder above it, and those change all the time.
            elif not os.path.isabs(name) and _is_users_doing():
                self.is_local = True

    def _note_data(self, path: str, is_users: bool) -> None:
        self.notice_data(path)
        if is_users:
            self.data.add(absolute(path))
            self.is_local |= not os.path.isabs(path)

    def _watch_variables(self) -> None:
        kind: Any = type(os.environ)
        get, iterate = kind.__getitem__, kind.__iter__

        def get_noted(environ: object, name: Any) -> Any:
            if isinstance(name, str | bytes):
                self.variables.append(os.fsdecode(name))
            return get(environ, name)

        def iterate_noted(environ: object) -> Any:
            self.variables.append(EVERY_VARIABLE)
            return iterate(environ)

        kind.__getitem__, kind.__iter__ = get_noted, iterate_noted


class _Watched:
    """Like the built-in function that it wraps, it is pickled by name and never bound."""

    __module__ = "os"

    def __init__(self, usual: Any, notice: Callable[..., None]) -> None:
        self._notice, self.__wrapped__, self.__name__ = notice, usual, usual.__name__

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        self._notice(*arguments, **options)
        return self.__wrapped__(*arguments, **options)

    def __reduce__(self) -> str:
        return str(self.__name__)


def watch(name: str, notice: Callable[..., None]) -> None:
    """Has `notice` called with the arguments of each call of that function of `os`."""
    usual = vars(os)[name]
    vars(os)[name] = watched = _Watched(usual, notice)
    for able in ("dir_fd", "effective_ids", "fd", "follow_symlinks"):
        if usual in (functions := vars(os)[f"supports_{able}"]):
            functions.add(watched)


def is_data(path: str) -> bool:
    """Whether it is neither part of the installation, nor what looking for a module touches."""
    is_installed = path.startswith(INSTALLED) or os.path.join(path, "") in INSTALLED
    is_code = path.endswith(".pyc") or path in sys.path
    return not (is_installed or is_code or path.startswith(_NOT_DATA) or "\0" in path)


def absolute(path: str) -> str:
    """Asking for the working directory here must not count as the file's doing."""
    return path if os.path.isabs(path) else os.path.normpath(os.path.join(_getcwd(), path))


def _mode(path: str) -> int:
    try:
        return _stat(path).st_mode
    except (OSError, ValueError):
        return 0


def _is_users_doing() -> bool:
    """As opposed to that of an installed module's top level."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return not (frame and frame.f_code.co_filename.startswith(INSTALLED))
