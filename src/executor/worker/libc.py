"""The few C calls that the standard library does not wrap."""

import ctypes
import signal
import sys

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36

_c = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None, use_errno=True)
_fflush = _c.fflush
if sys.platform == "linux":
    _prctl = _c.prctl


def flush_stdio() -> None:
    _fflush(None)


def adopt_orphans() -> None:
    """Keeps all that this process starts beneath it, so that the tree can be found and ended."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL.value, 0, 0, 0)
