"""Watches a package being imported, for whatever calls could not share or a fork would lose."""

import _thread
import contextlib
import gc
import os
import random
import signal
import sys
from types import FrameType
from typing import Any

from . import origins, preload
from .sources import EVERY_VARIABLE, Sources, absolute, watch

_DEEDS = {
    event: deed
    for deed, events in {
        "uses the network": "socket.connect socket.getaddrinfo socket.gethostbyname socket.sendto",
        "starts a process": "os.fork os.posix_spawn os.system subprocess.Popen",
        "changes files": "os.remove os.rename os.rmdir tempfile.mkdtemp tempfile.mkstemp",
        "changes the working directory": "os.chdir",
        "opens a database": "sqlite3.connect",
        "maps memory": "mmap.__new__",
    }.items()
    for event in events.split()
}
_RANDOM = "draws or seeds random numbers"
# What these do leaves nothing that a tool could tell from one call to the next.
_HARMLESS = (
    # They ask about the machine.
    "ctypes.util",
    "joblib._multiprocessing_helpers",
    "platform",
    "tempfile._get_default_tempdir",
    # Their random numbers tell things apart within one process, or illustrate a docstring.
    "openai.lib.bedrock",
    "opentelemetry.context",
    "rich.style",
    "scipy.stats._new_distributions",
)
_WRITES = os.O_WRONLY | os.O_RDWR
_DESCRIPTORS_TO_LOOK_AT = 256
_JEMALLOC_USERS = ("pyarrow.lib",)


class Effects:
    """Call `begin` and `end` around an import that the file asked for."""

    def __init__(self, sources: Sources, call_variables: list[str]) -> None:
        self._sources, self._call_variables = sources, call_variables
        self._deed: str | None = None
        # The modules that are being loaded, the outermost first.
        self.loading: list[str] = []
        # What they have opened, made or asked about.
        self.files: set[str] = set()
        sys.addaudithook(self._hear)
        sources.notice_data = self._note_file
        watch("urandom", lambda *_: self._draw())
        vars(random)["_urandom"] = os.urandom
        self._own_generators: list[tuple[random.Random, object]] = []
        preload.notice_generators(self._note_generator)

    def begin(self) -> None:
        self._variables_before = len(self._sources.variables)
        self._descriptors, self._threads = _open_descriptors(), _native_threads()
        self._generators, self._on_child_exit = _generators(), _on_child_exit()

    def enter(self, name: str) -> None:
        if name in _HARMLESS and _generators() != self._generators:
            self._deed = self._deed or _RANDOM
        self.loading.append(name)

    def leave(self) -> None:
        name = self.loading.pop()
        if name in _HARMLESS:
            self._generators = _generators()
        elif name == "numpy.random":
            self._generators = _generators() | self._generators

    def end(self) -> str | None:
        """What the import did that must be done anew for each call."""
        read = self._sources.variables[self._variables_before :]
        if name := next((name for name in read if name in self._call_variables), None):
            return f"reads {name}"
        if EVERY_VARIABLE in read:
            return "reads the whole environment"
        if _thread._count() or len(sys._current_frames()) > 1 or self._has_lasting_threads():
            return "starts a thread"
        if _on_child_exit() != self._on_child_exit:
            return "handles SIGCHLD"
        was_drawn_from = any(it.getstate() != state for it, state in self._own_generators)
        if was_drawn_from or _generators() != self._generators:
            return _RANDOM
        if not self._deed and _open_descriptors() - self._descriptors:
            gc.collect()
            if _open_descriptors() - self._descriptors:
                return "leaves a file or a socket open"
        return self._deed

    def _has_lasting_threads(self) -> bool:
        """Those that a library ends before a fork, as OpenBLAS does, it starts again later."""
        if sys.platform == "win32" or _native_threads() <= self._threads:
            return False
        if not (child := os.fork()):
            os._exit(0)
        os.waitpid(child, 0)
        # This allocator's one thread only tidies up, and it expects to be forked.
        return _native_threads() > 1 + sum(name in sys.modules for name in _JEMALLOC_USERS)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.loading:
            return
        if event == "open" and not isinstance(arguments[0], int):
            if arguments[2] & _WRITES and os.fsdecode(arguments[0]) != os.devnull:
                self._note("changes files")
        elif event == "os.mkdir":
            self._note_file(os.fsdecode(arguments[0]))
        elif event in _DEEDS:
            self._note(_DEEDS[event])

    def _note_file(self, path: str) -> None:
        if self.loading and not _is_harmless():
            self.files.add(absolute(path))

    def _note_generator(self, generator: random.Random) -> None:
        if self.loading and not _is_harmless():
            self._own_generators.append((generator, generator.getstate()))

    def _draw(self) -> None:
        # The fork server renews the generators of numpy and of the standard library.
        name = self.loading[-1] if self.loading else "random"
        if not origins.is_standard(name) and not name.startswith("numpy.random"):
            self._note(_RANDOM)

    def _note(self, deed: str) -> None:
        if not _is_harmless():
            self._deed = self._deed or deed


def _is_harmless() -> bool:
    """Goes by who is running, up to the top level of the innermost module."""
    frame: FrameType | None = sys._getframe()
    while frame:
        module, function = frame.f_globals.get("__name__"), frame.f_code.co_name
        if module in _HARMLESS or f"{module}.{function}" in _HARMLESS:
            return True
        frame = None if function == "<module>" else frame.f_back
    return False


def _generators() -> dict[str, object]:
    states: dict[str, object] = {"random": random.getstate()}
    if get_state := getattr(sys.modules.get("numpy.random"), "get_state", None):
        _, words, *position = get_state()
        states["numpy"] = (words.tobytes(), position)
    return states


def _on_child_exit() -> object:
    return hasattr(signal, "SIGCHLD") and signal.getsignal(signal.SIGCHLD)


def _open_descriptors() -> set[int]:
    found = set()
    for descriptor in range(_DESCRIPTORS_TO_LOOK_AT):
        with contextlib.suppress(OSError):
            os.fstat(descriptor)
            found.add(descriptor)
    return found


def _native_threads() -> int:
    # A sandbox closes this folder, but its count of links still shows.
    return os.lstat("/proc/self/task").st_nlink - 2 if os.path.lexists("/proc/self/task") else 1
