"""Forks a worker for each request of the gateway. It never runs agent code itself."""

import _signal  # type: ignore[import-not-found]  # The wrappers in `signal` touch 20 more pages.
import _socket
import gc
import os
import select
import struct
import time

from . import job, libc, preload
from .channel import from_json

_NUMBER = struct.Struct("=i")
_DESCRIPTORS = struct.Struct("=3i")
_MAX_REQUEST = 1 << 16
# Once the gateway is gone the keeper ends each worker's tree, which it finds through this process.
_KEEPER_GRACE_SECONDS = 2
# Python rewrites code during its first few runs, and each page so written costs a worker a copy.
_WARM_UP_CALLS = 12


def next_worker(control: int, ruleset: int | None) -> int:
    """Serves for ever, and returns only in a forked worker, with that worker's channel."""
    server = _Server(control)
    # A call closes the streams that it finds, so those of preloaded packages are hidden first.
    gc.freeze()
    for _ in range(_WARM_UP_CALLS):
        job.rehearse()
    gc.collect()
    gc.freeze()
    libc.release_freed_memory()
    channel = server.serve()
    if ruleset is not None:
        libc.enter_own_domain(ruleset)
    # Rehearsing copies the pages that a call touches, which is no help once the call is waiting.
    if server.rehearses and not _has_input(channel):
        job.rehearse()
    return channel


def _has_input(descriptor: int) -> bool:
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(0))


def _report(status_pipe: int, number: int) -> None:
    try:  # noqa: SIM105
        os.write(status_pipe, _NUMBER.pack(number))
    except BrokenPipeError:
        pass


class _Server:
    def __init__(self, control: int) -> None:
        self._control = _socket.socket(fileno=control)
        self.rehearses = 0
        self._status_pipes: dict[int, int] = {}
        self._exits, self._exit_writer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
        _signal.signal(_signal.SIGCHLD, lambda *_: None)
        _signal.set_wakeup_fd(self._exit_writer, warn_on_full_buffer=False)

    def serve(self) -> int:
        poller = select.poll()
        poller.register(self._control, select.POLLIN)
        poller.register(self._exits, select.POLLIN)
        while True:
            for ready, _ in poller.poll():
                if ready == self._exits:
                    self._reap()
                elif (channel := self._fork()) is not None:
                    return channel

    def _reap(self) -> None:
        os.read(self._exits, 4096)
        while self._status_pipes:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if not pid:
                return
            if (status_pipe := self._status_pipes.pop(pid, None)) is not None:
                _report(status_pipe, status)
                os.close(status_pipe)

    def _fork(self) -> int | None:
        request, attached, _, _ = self._control.recvmsg(
            _MAX_REQUEST, _socket.CMSG_LEN(_DESCRIPTORS.size), _socket.MSG_CMSG_CLOEXEC
        )
        if not request:
            time.sleep(_KEEPER_GRACE_SECONDS)
            os._exit(0)
        channel, stderr, status_pipe = _DESCRIPTORS.unpack(attached[0][2])
        self.rehearses, imports = request[0], request[1:]
        if imports != b"[]":
            preload.known_modules(from_json(imports.decode()))
            gc.freeze()
        pid = os.fork()
        if not pid:
            os.close(status_pipe)
            self._become_worker(stderr)
            return int(channel)
        self._status_pipes[pid] = status_pipe
        _report(status_pipe, pid)
        os.close(channel)
        os.close(stderr)
        return None

    def _become_worker(self, stderr: int) -> None:
        libc.die_with_parent()
        libc.adopt_orphans()
        os.setpgid(0, 0)
        preload.renew_randomness()
        _signal.set_wakeup_fd(-1)
        _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
        os.dup2(stderr, 1)
        os.dup2(stderr, 2)
        self._control.close()
        for descriptor in (stderr, self._exits, self._exit_writer, *self._status_pipes.values()):
            os.close(descriptor)
