"""The least that a client can be on stdio and on HTTP, with one request in flight."""

import os
import re
import select
import socket
import time
from abc import ABC, abstractmethod
from typing import IO

from .messages import PROTOCOL, Failure, Request

PATIENCE_SECONDS = 120
# A larger buffer would be mapped and unmapped on every read.
READ_SIZE = 1 << 16
CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


class Channel(ABC):
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.received = bytearray()
        self.readable = select.poll()
        self.readable.register(descriptor, select.POLLIN)

    @abstractmethod
    def send(self, request: Request) -> None: ...

    @abstractmethod
    def take_reply(self) -> bytes | None:
        """Removes a reply from `received`, if all of it is there."""

    def read(self) -> bytes | None:
        chunk = os.read(self.descriptor, READ_SIZE)
        if not chunk:
            raise Failure("the server hung up without answering")
        self.received += chunk
        return self.take_reply()

    def wait(self) -> bytes:
        while self.readable.poll(PATIENCE_SECONDS * 1000):
            if (reply := self.read()) is not None:
                return reply
        raise Failure(f"no answer in {PATIENCE_SECONDS} s")

    def ask(self, request: Request) -> float:
        """Returns the milliseconds to the last byte of the answer, which is checked afterwards."""
        started = time.perf_counter()
        self.send(request)
        reply = self.wait()
        elapsed = time.perf_counter() - started
        request.check(reply)
        return elapsed * 1000


class Stdio(Channel):
    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        super().__init__(replies.fileno())
        self.requests = requests

    def send(self, request: Request) -> None:
        self.requests.write(request.body + b"\n")
        self.requests.flush()

    def take_reply(self) -> bytes | None:
        if not self.received.endswith(b"\n"):
            return None
        reply = bytes(self.received)
        self.received.clear()
        return reply


class Http(Channel):
    """One connection, kept alive."""

    def __init__(self, connection: socket.socket, token: str, path: str) -> None:
        super().__init__(connection.fileno())
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection = connection
        host, port = connection.getpeername()
        self.head = (
            f"POST {path} HTTP/1.1\r\nHost: {host}:{port}\r\nContent-Type: application/json\r\n"
            f"Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: {PROTOCOL}\r\n"
            + (f"Authorization: Bearer {token}\r\n" if token else "")
        ).encode()

    def send(self, request: Request) -> None:
        parts = (self.head, request.headers, len(request.body), request.body)
        self.connection.sendall(b"%b%bContent-Length: %d\r\n\r\n%b" % parts)

    def take_reply(self) -> bytes | None:
        head_end = self.received.find(b"\r\n\r\n")
        if head_end < 0:
            return None
        length = CONTENT_LENGTH.search(self.received, 0, head_end)
        if not length or not self.received.startswith(b"HTTP/1.1 200"):
            raise Failure(f"expected 200 and a length, and got {bytes(self.received[:800])!r}")
        start = head_end + 4
        end = start + int(length[1])
        if len(self.received) < end:
            return None
        reply = bytes(self.received[start:end])
        del self.received[:end]
        return reply
