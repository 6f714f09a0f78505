"""A tenant's client of either protocol era, which can also misbehave."""

import asyncio
import json
import socket
import struct
import time
from typing import Any

from harness.messages import PROTOCOL, Failure, encode, ids

from .evidence import Call, Manner

OLDER_PROTOCOL = "2025-11-25"
# Well within the 10 s for which the gateway keeps an idle connection.
REUSE_SECONDS = 2
PATIENCE_SECONDS = 150
RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self.last_used = time.monotonic()

    async def head(self) -> dict[str, str]:
        status, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = (line.partition(": ") for line in lines)
        return {"status": status.split()[1]} | {name.lower(): value for name, _, value in headers}

    async def messages(self, head: dict[str, str]) -> list[Any]:
        body = await self.reader.readexactly(int(head.get("content-length", 0)))
        while "transfer-encoding" in head:
            size = int(await self.reader.readline(), 16)
            body += (await self.reader.readexactly(size + 2))[:-2]
            if not size:
                break
        self.last_used = time.monotonic()
        if head.get("content-type") == "text/event-stream":
            data = [line[5:] for line in body.splitlines() if line.startswith(b"data:")]
        else:
            data = [body]
        return [json.loads(text) for text in data if text.strip()]

    def reset(self) -> None:
        raw = self.writer.get_extra_info("socket")
        if not self.writer.is_closing():
            raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
        self.writer.transport.abort()


class Client:
    def __init__(self, port: int, tenant: str, token: str, modern: bool) -> None:
        self.port, self.tenant, self.modern = port, tenant, modern
        self.idle: Connection | None = None
        self.headers = (
            f"Host: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\n"
            "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
            f"MCP-Protocol-Version: {PROTOCOL if modern else OLDER_PROTOCOL}\r\n"
        )

    async def open(self) -> None:
        if self.modern:
            return
        about = {"capabilities": {}, "clientInfo": {"name": "soak", "version": "1"}}
        greeting = older("initialize", {"protocolVersion": OLDER_PROTOCOL, **about}, id=0)
        head = await self.tell(greeting)
        self.headers += f"Mcp-Session-Id: {head['mcp-session-id']}\r\n"
        await self.tell(older("notifications/initialized", {}))

    async def close(self) -> None:
        if not self.modern:
            await self.tell(b"", verb="DELETE")
        if self.idle:
            self.idle.writer.close()

    async def make(self, call: Call, delay: float) -> None:
        """Notes in `call` what came back. One that gives up does so after `delay`."""
        try:
            await asyncio.wait_for(self.exchange(call, delay), PATIENCE_SECONDS)
        except (asyncio.TimeoutError, Failure, OSError, EOFError, ValueError, KeyError) as error:
            call.fault = repr(error)[:300]
        call.ended = time.monotonic()

    async def exchange(self, call: Call, delay: float) -> None:
        number = next(ids)
        params = {"name": call.tool, "arguments": {"text": call.text}}
        if self.modern:
            routing = f"Mcp-Method: tools/call\r\nMcp-Name: {call.tool}\r\n"
            request = self.request(encode(number, "tools/call", **params), routing)
        else:
            request = self.request(older("tools/call", params, id=number))
        connection = await self.connect()
        connection.writer.write(request[:-5] if call.manner is Manner.BREAKS_OFF else request)
        if call.manner in (Manner.DROPS, Manner.BREAKS_OFF):
            await asyncio.sleep(delay)
            return connection.reset()
        if call.manner is Manner.CANCELS and self.modern:
            await asyncio.sleep(delay)
            return connection.writer.close()
        head = await connection.head()
        if call.manner is Manner.CANCELS:
            await asyncio.sleep(delay)
            await self.tell(older("notifications/cancelled", {"requestId": number}))
        for message in await connection.messages(head):
            if message.get("id") == number:
                call.answers.append(answer_in(message))
            elif "method" not in message:
                raise Failure(f"HTTP {head['status']} with {message}")
        self.keep(connection)

    async def tell(self, body: bytes, verb: str = "POST") -> dict[str, str]:
        connection = await self.connect()
        connection.writer.write(self.request(body, verb=verb))
        head = await connection.head()
        messages = await connection.messages(head)
        self.keep(connection)
        if not head["status"].startswith("2"):
            raise Failure(f"{verb} {body!r} got HTTP {head['status']} with {messages}")
        return head

    def request(self, body: bytes, headers: str = "", verb: str = "POST") -> bytes:
        head = f"{verb} /mcp HTTP/1.1\r\n{self.headers}{headers}Content-Length: {len(body)}\r\n\r\n"
        return head.encode() + body

    async def connect(self) -> Connection:
        connection, self.idle = self.idle, None
        if connection and time.monotonic() - connection.last_used < REUSE_SECONDS:
            return connection
        if connection:
            connection.writer.close()
        return Connection(*await asyncio.open_connection("127.0.0.1", self.port))

    def keep(self, connection: Connection) -> None:
        if self.idle:
            self.idle.writer.close()
        self.idle = connection


def older(method: str, params: object, **fields: int) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}).encode()


def answer_in(message: Any) -> tuple[bool, str]:
    if "error" in message:
        return True, message["error"]["message"]
    (block,) = message["result"]["content"]
    text = block["text"]
    if (start := text.find(";x") + 1) > 0:
        rest = text[start:].lstrip("x")
        text = f"{text[:start]}<{len(text) - len(rest)} bytes>{rest}"
    return bool(message["result"].get("isError")), text
