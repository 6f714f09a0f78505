"""A worker's whole life: one scan, one call or, under `reuse`, many; then exit."""

import gc
import os
import sys
from typing import Any, NoReturn

from . import call, extras, finish, host, loader, scan
from .channel import Channel, pack

_REHEARSAL_PATH = "/rehearsal/rehearsal_agent.py"
_REHEARSAL_SOURCE = """
from agents.basic_agent import BasicAgent

class Rehearsal(BasicAgent):
    def __init__(self):
        self.name = "Rehearsal"
        self.metadata = {"name": self.name, "description": "", "parameters": {"type": "object"}}
        super().__init__(name=self.name, metadata=self.metadata)

    def perform(self, **arguments):
        return f"{arguments.get('text', '')}"
"""
_REHEARSAL_VARIABLE = "_RAPPMCP_REHEARSAL"
_REHEARSAL = pack(
    {
        "call": {
            "path": _REHEARSAL_PATH,
            "root": os.path.dirname(_REHEARSAL_PATH),
            "locked": None,
            "reuse": False,
            "is_unsynced": False,
            "entry": "Rehearsal",
            "arguments": {"text": "x"},
            "bound": {},
            "env": {_REHEARSAL_VARIABLE: "1"},
            "max_output": 9,
            "margin": 4,
        }
    },
    loader.dump(compile(_REHEARSAL_SOURCE, _REHEARSAL_PATH, "exec")),
)


def serve(channel: Channel) -> NoReturn:
    last_host_module = next(reversed(sys.modules))
    kind, job, bytecode = _accept(channel)
    reply, status = b"", 0
    try:
        reply = scan.run(job) if kind == "scan" else _call(channel, job, bytecode)
    except SystemExit as leaving:
        status = leaving.code & 0xFF if isinstance(leaving.code, int) else 0
    # A thread started at import would hold up a scan for ever, and a scan has no work to finish.
    if kind == "call":
        (finish.stop_executors if job["reuse"] else finish.join_threads)()
    finish.save_everything(last_host_module)
    extras._channel = None
    if reply:
        channel.send(reply)
        # Exiting is the dearest part of a call, and must not compete with passing the reply on.
        channel.wait_until_closed()
    os._exit(status)


def rehearse() -> None:
    """Runs a call of our own, so that the real one finds its memory pages already copied."""
    last_host_module, path = next(reversed(sys.modules)), sys.path[:]
    ends = os.pipe()
    channel = Channel(*ends)
    channel.send(_REHEARSAL)
    _, job, bytecode = _accept(channel)
    channel.send(_call(channel, job, bytecode))
    extras._channel = None
    finish.release(last_host_module)
    for end in ends:
        os.close(end)
    sys.path[:] = path
    del os.environ[_REHEARSAL_VARIABLE]
    gc.freeze()


def _call(channel: Channel, job: dict[str, Any], bytecode: bytes) -> bytes:
    """Gives the answer, unless that has been sent."""
    code = call.Code(job, bytecode)
    if job["reuse"]:
        from . import kept

        kept.serve(channel, job, code)
        return b""
    for name, value in job["env"].items():
        os.environ[name] = value
    extras._channel, extras._margin = channel, job["margin"]
    return call.run(job, code)


def _accept(channel: Channel) -> tuple[str, dict[str, Any], bytes]:
    request, bytecode = channel.receive() or os._exit(0)
    ((kind, job),) = request.items()
    if job["locked"] is not None:
        from . import locked

        locked.enforce(job["root"], job["locked"])
    host.enter(job["path"], job["root"])
    return kind, job, bytecode
