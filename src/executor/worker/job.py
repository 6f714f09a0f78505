"""A worker's whole life: one scan or one call, then exit."""

import gc
import os
import sys
from typing import Any, NoReturn

from . import call, extras, finish, host, loader, scan
from .channel import Channel, from_json, to_json

_REHEARSAL_PATH = "/rehearsal/rehearsal_agent.py"
_REHEARSAL_SOURCE = """
from agents.basic_agent import BasicAgent

class Rehearsal(BasicAgent):
    def __init__(self):
        self.name, self.metadata = "Rehearsal", {"description": ""}

    def perform(self, text="", **rest):
        return f"{text}"
"""
_REHEARSAL_CODE = loader.dump(compile(_REHEARSAL_SOURCE, _REHEARSAL_PATH, "exec"))
_REHEARSAL_JOB = to_json(
    {
        "path": _REHEARSAL_PATH,
        "entry": "Rehearsal",
        "arguments": {"text": "x"},
        "bound": {},
        "max_output": 9,
    }
)


def serve(channel: Channel) -> NoReturn:
    last_host_module = next(reversed(sys.modules))
    request, bytecode = channel.receive()
    job: dict[str, Any]
    ((kind, job),) = request.items()
    host.enter(job["path"], job["root"])
    os.environ.update(job.get("env", ()))
    extras._channel = channel if kind == "call" else None
    reply, status = b"", 0
    try:
        reply = scan.run(job) if kind == "scan" else call.run(job, bytecode)
    except SystemExit as leaving:
        status = leaving.code & 0xFF if isinstance(leaving.code, int) else 0
    # A thread started at import would hold up a scan for ever, and a scan has no work to finish.
    if kind == "call":
        finish.join_threads()
    finish.save_everything(last_host_module)
    extras._channel = None
    channel.send(reply)
    os._exit(status)


def rehearse() -> None:
    """Runs a call of our own, so that the real one finds its memory pages already copied."""
    last_host_module = next(reversed(sys.modules))
    os.environ.update(_RAPPMCP_REHEARSAL="")
    del os.environ["_RAPPMCP_REHEARSAL"]
    call.run(from_json(_REHEARSAL_JOB), _REHEARSAL_CODE)
    finish.release(last_host_module)
    gc.freeze()
