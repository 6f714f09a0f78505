"""A worker that stays for later calls, with its module, its agents and its event loop."""

import os
import sys
import time
from collections.abc import Awaitable
from typing import Any

from . import call, extras, origins
from .channel import Channel, pack

_OUTDATED = pack("outdated")


def serve(channel: Channel, job: dict[str, Any], code: call.Code) -> None:
    """Returns once the gateway has no more use for it."""
    files, before = _OwnFiles(), os.environ.copy()
    code.wait_for = _Loop().wait_for
    os.environ.update(job["env"])
    while True:
        began = time.time_ns()
        extras._channel, extras._margin = channel, job["margin"]
        reply = call.run(job, code)
        with extras._asking:
            extras._channel = None
        files.add_new(began)
        channel.send(reply)
        # A tool that stopped waiting has left its question's answer unread.
        while (frame := channel.receive()) and "call" not in frame[0]:
            pass
        if frame is None:
            return
        if not code.module or files.have_changed():
            channel.send(_OUTDATED)
            return
        last, job = job["env"], frame[0]["call"]
        if job["env"] != last:
            for name in last:
                os.environ.pop(name, None)
            os.environ.update({name: before[name] for name in last if name in before} | job["env"])


class _Loop:
    """One for all calls, since a connection belongs to the loop that made it."""

    def __init__(self) -> None:
        self._loop: Any = None

    def wait_for(self, pending: Awaitable[object]) -> object:
        import asyncio

        if self._loop is None or self._loop.is_closed():
            self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        return self._loop.run_until_complete(pending)


class _OwnFiles:
    """The user's modules that are loaded, some perhaps only by a call."""

    def __init__(self) -> None:
        self._stamps: dict[str, tuple[int, int] | None] = {}
        self._known = set(sys.modules)

    def add_new(self, since: int) -> None:
        if len(sys.modules) == len(self._known):
            return
        modules = sys.modules.copy()
        for name in modules.keys() - self._known:
            if file := origins.own_file(name, modules[name]):
                stamp = _stamp(file)
                # What was saved meanwhile may have been read before that.
                is_racy = stamp and since < stamp[0] <= time.time_ns()
                self._stamps[file] = (0, 0) if is_racy else stamp
        self._known = set(modules)

    def have_changed(self) -> bool:
        return any(_stamp(file) != stamp for file, stamp in self._stamps.items())


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        facts = os.stat(path)
    except OSError:
        return None
    return max(facts.st_mtime_ns, facts.st_ctime_ns), facts.st_ino
