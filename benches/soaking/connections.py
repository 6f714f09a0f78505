"""Just enough HTTP to speak to the gateway, and to hang up on it."""

import asyncio
import json
import socket
import struct
import time
from collections.abc import AsyncIterator
from typing import Any

# Well within the 10 s for which the gateway keeps an idle connection.
REUSE_SECONDS = 2
RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self.last_used = time.monotonic()

    async def head(self) -> dict[str, str]:
        status, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = (line.partition(": ") for line in lines)
        return {"status": status.split()[1]} | {name.lower(): value for name, _, value in headers}

    async def messages(self, head: dict[str, str]) -> AsyncIterator[Any]:
        """Each event as it comes, since one may be a question."""
        is_stream = head.get("content-type") == "text/event-stream"
        body = await self.reader.readexactly(int(head.get("content-length", 0)))
        while "transfer-encoding" in head:
            size = int(await self.reader.readline(), 16)
            body += (await self.reader.readexactly(size + 2))[:-2]
            if is_stream:
                *lines, body = body.split(b"\n")
                for line in lines:
                    if line.startswith(b"data:") and line[5:].strip():
                        yield json.loads(line[5:])
            if not size:
                break
        self.last_used = time.monotonic()
        if body.strip():
            yield json.loads(body)

    def reset(self) -> None:
        raw = self.writer.get_extra_info("socket")
        if not self.writer.is_closing():
            raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
        self.writer.transport.abort()


class Bearer:
    """The holder of one token, who keeps a connection between requests."""

    def __init__(self, port: int, token: str) -> None:
        self.port = port
        self.idle: Connection | None = None
        self.headers = (
            f"Host: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\n"
            "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        )

    def request(self, line: str, body: bytes = b"", headers: str = "") -> bytes:
        head = f"{line} HTTP/1.1\r\n{self.headers}{headers}Content-Length: {len(body)}\r\n\r\n"
        return head.encode() + body

    async def ask(self, line: str, body: bytes = b"") -> tuple[dict[str, str], list[Any]]:
        connection = await self.connect()
        connection.writer.write(self.request(line, body))
        head = await connection.head()
        messages = [message async for message in connection.messages(head)]
        self.keep(connection)
        return head, messages

    async def connect(self) -> Connection:
        connection, self.idle = self.idle, None
        if connection and time.monotonic() - connection.last_used < REUSE_SECONDS:
            return connection
        if connection:
            connection.writer.close()
        return Connection(*await asyncio.open_connection("127.0.0.1", self.port))

    def keep(self, connection: Connection | None) -> None:
        if self.idle:
            self.idle.writer.close()
        self.idle = connection
