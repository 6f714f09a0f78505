"""Does what interpreter shutdown does for the agent's data, at a fraction of its cost."""

import _io
import atexit
import gc
import io
import sys
import weakref
from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import Any

from . import libc, origins

_PLAIN_STREAMS = (
    io.TextIOWrapper,
    io.BufferedWriter,
    io.BufferedRandom,
    io.BufferedRWPair,
    io.FileIO,
)


class _Anchor:
    """Lives exactly as long as the namespace that holds it."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        namespace["__anchor__"] = self


def join_threads() -> None:
    if threading := sys.modules.get("threading"):
        try:
            threading._shutdown()
        except OSError:
            # Before Python 3.12, an exit hook of ProcessPoolExecutor can race with its closing.
            for thread in threading.enumerate():
                if not thread.daemon and thread is not threading.current_thread():
                    thread.join()


def stop_executors() -> None:
    """For a kept worker, whose other threads may never end. An executor's exit would wait."""
    _each_writable(_streams(), lambda stream: stream.flush())
    for stop in reversed(getattr(sys.modules.get("threading"), "_threading_atexits", ())):
        try:  # noqa: SIM105
            stop()
        except OSError:
            pass  # As in `join_threads`.


def save_everything(last_host_module: str) -> None:
    atexit._run_exitfuncs()
    release(last_host_module)


def release(last_host_module: str) -> None:
    """Drops the user's own modules, and writes out all that the job left open."""
    # The collector may finalise a cycle in any order. Holding the streams keeps each one open
    # until whatever writes a trailer to it, such as a zip file or a `__del__`, has done so.
    streams = _streams()
    # As at shutdown, a first pass puts live owners ahead of what they hold, such as a shelf
    # ahead of its database, and the next pass finalises in that order.
    gc.collect()
    anchors = _forget_modules(last_host_module)
    gc.collect()
    if survivors := [anchor for weak in anchors if (anchor := weak())]:
        for anchor in survivors:
            anchor.namespace.clear()
        gc.collect()
    if streams:
        _each_writable(streams, lambda stream: stream.flush())
        encoders = [stream for stream in streams if not isinstance(stream, _PLAIN_STREAMS)]
        _each_writable(encoders, lambda stream: stream.close())
    _each_writable((*streams, sys.__stdout__, sys.__stderr__), lambda stream: stream.flush())
    libc.flush_stdio()


def _streams() -> list[Any]:
    # Not `isinstance`, which would wake lazy proxies. Frozen objects are not listed.
    return [item for item in gc.get_objects() if issubclass(type(item), _io._IOBase)]


def _forget_modules(last_host_module: str) -> list["weakref.ref[_Anchor]"]:
    anchors = []
    for name in list(takewhile(last_host_module.__ne__, reversed(sys.modules))):
        module = sys.modules[name]
        if origins.own_file(name, module):
            _unregister(name)
            anchors.append(weakref.ref(_Anchor(vars(module))))
    return anchors


def _unregister(name: str) -> None:
    """A package that stays would keep the module alive, and its finalisers would run too late."""
    module = sys.modules.pop(name)
    parent, _, child = name.rpartition(".")
    package = sys.modules.get(parent)
    members = vars(package) if type(package) is type(sys) else {}
    if members.get(child) is module and not members.get("__file__"):
        del members[child]


def _each_writable(streams: Iterable[Any], act: Callable[[Any], object]) -> None:
    for stream in streams:
        try:
            if not stream.closed and stream.writable():
                act(stream)
        except OSError as error:
            print(f"could not write out {stream!r}: {error}", file=sys.__stderr__)
        except Exception:
            continue  # Half-built or detached: it holds no data.
