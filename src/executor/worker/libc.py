"""The few C calls that the standard library does not wrap."""

import ctypes
import os
import sys

_SIGKILL = 9
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_SYS_LANDLOCK_RESTRICT_SELF = 446

_c = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None, use_errno=True)
_fflush = _c.fflush
if sys.platform == "linux":
    _prctl = _c.prctl
    _syscall = _c.syscall


def flush_stdio() -> None:
    _fflush(None)


def release_freed_memory() -> None:
    """Each page that a fork server holds makes every fork dearer. Only glibc has this."""
    if hasattr(_c, "malloc_trim"):
        _c.malloc_trim(0)


def adopt_orphans() -> None:
    """Keeps all that this process starts beneath it, so that the tree can be found and ended."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0)


def enter_own_domain(ruleset: int) -> None:
    """The same rules once more, which puts the fork server and other calls out of reach."""
    if _syscall(_SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0):
        raise OSError(ctypes.get_errno(), "cannot enter a Landlock domain")
    os.close(ruleset)
