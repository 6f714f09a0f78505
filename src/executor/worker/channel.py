"""Frames to and from the gateway: two lengths, a JSON head, then a body of raw bytes."""

import _thread
import json
import os
import struct
from typing import Any

_LENGTHS = struct.Struct("<II")

# Bound now, so that an agent which patches `json` cannot change what is sent.
to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
from_json = json.JSONDecoder().decode


def to_bytes(text: str) -> bytes:
    """UTF-8, with a question mark for each lone surrogate."""
    return text.encode("utf-8", "replace")


def pack(head: object, body: bytes = b"") -> bytes:
    encoded = to_bytes(to_json(head))
    return _LENGTHS.pack(len(encoded), len(body)) + encoded + body


class Channel:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self._incoming = incoming
        self._outgoing = outgoing
        self._owner = os.getpid()
        self._sending = _thread.allocate_lock()

    def fileno(self) -> int:
        return self._incoming

    def receive(self) -> tuple[Any, bytes] | None:
        """None once the gateway has let go."""
        if os.getpid() != self._owner or not (first := os.read(self._incoming, _LENGTHS.size)):
            return None
        head_size, body_size = _LENGTHS.unpack(first + self._read(_LENGTHS.size - len(first)))
        return from_json(self._read(head_size).decode()), self._read(body_size)

    def send(self, frame: bytes) -> None:
        # A process that the agent forked holds the channel too, but does not speak for the call.
        if os.getpid() != self._owner:
            return
        with self._sending:
            rest = memoryview(frame)
            while rest:
                rest = rest[os.write(self._outgoing, rest) :]

    def wait_until_closed(self) -> None:
        if os.getpid() == self._owner:
            self._read(1)

    def _read(self, size: int) -> bytes:
        chunks = []
        while size:
            chunk = os.read(self._incoming, size)
            if not chunk:
                os._exit(0)  # The gateway has no more use for this worker.
            chunks.append(chunk)
            size -= len(chunk)
        return b"".join(chunks)
