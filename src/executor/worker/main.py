"""Becomes a fork server, or one started worker."""

import gc
import io
import os
import sys
from typing import Any

from . import host, job, preload
from .channel import Channel


def main(settings: dict[str, Any]) -> None:
    incoming, outgoing = _take_standard_streams()
    if settings["seeds_hashes"]:
        os.environ.pop("PYTHONHASHSEED", None)
    host.install(settings)
    preload.packages(settings["preload"])
    preload.known_modules(settings["imports"])
    preload.learned(settings["learned"])
    if settings["forks"]:
        from . import fork_server

        os.close(outgoing)
        incoming = outgoing = fork_server.next_worker(incoming, settings["ruleset"])
    else:
        gc.freeze()
    job.serve(Channel(incoming, outgoing))


def _take_standard_streams() -> tuple[int, int]:
    """Moves the gateway's channel where neither `print` nor `input` can touch it."""
    incoming, outgoing = os.dup(0), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    return incoming, outgoing
