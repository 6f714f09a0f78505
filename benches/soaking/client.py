"""A caller's client of either protocol era, which can also misbehave."""

import asyncio
import json
import time
from typing import Any

from harness.messages import META, PROTOCOL, Failure, encode, ids

from .agents import filler
from .callers import APART, Caller
from .connections import Bearer
from .evidence import Call
from .kinds import Aim, Manner

OLDER_PROTOCOL = "2025-11-25"
PATIENCE_SECONDS = 150
POST = "POST /mcp"
CAPABILITIES: dict[str, object] = {"elicitation": {"form": {}}}
MODERN_META = META | {"io.modelcontextprotocol/clientCapabilities": CAPABILITIES}
LARGE_BYTES = 10_000
EXCHANGE_ERRORS = asyncio.TimeoutError, Failure, OSError, EOFError, ValueError, KeyError


class Client(Bearer):
    def __init__(self, port: int, caller: Caller, token: str, modern: bool) -> None:
        super().__init__(port, token)
        self.caller, self.modern = caller, modern
        self.headers += f"MCP-Protocol-Version: {PROTOCOL if modern else OLDER_PROTOCOL}\r\n"

    async def open(self) -> None:
        if self.modern:
            return
        about = {"capabilities": CAPABILITIES, "clientInfo": {"name": "soak", "version": "1"}}
        greeting = {"protocolVersion": OLDER_PROTOCOL, **about}
        head = await self.tell(older(method="initialize", params=greeting, id=0))
        self.headers += f"Mcp-Session-Id: {head['mcp-session-id']}\r\n"
        await self.tell(older(method="notifications/initialized", params={}))

    async def close(self) -> None:
        if not self.modern:
            await self.tell(b"", "DELETE /mcp")
        self.keep(None)

    async def make(self, call: Call, delay: float) -> None:
        """Notes in `call` what came back. One that gives up does so after `delay`."""
        try:
            await asyncio.wait_for(self.exchange(call, delay), PATIENCE_SECONDS)
        except EXCHANGE_ERRORS as error:
            call.fault = repr(error)[:300]
        call.ended = time.monotonic()

    async def exchange(self, call: Call, delay: float, **approval: object) -> None:
        number, manner = next(ids), call.kind.manner
        request = self.call_request(call, number, approval)
        connection = await self.connect()
        connection.writer.write(request[:-5] if manner is Manner.BREAKS_OFF else request)
        if manner in (Manner.DROPS, Manner.BREAKS_OFF):
            await asyncio.sleep(delay)
            return connection.reset()
        if manner is Manner.CANCELS and self.modern:
            await asyncio.sleep(delay)
            return connection.writer.close()
        head = await connection.head()
        if manner is Manner.CANCELS:
            await asyncio.sleep(delay)
            await self.tell(older(method="notifications/cancelled", params={"requestId": number}))
        asked = None
        async for message in connection.messages(head):
            if message.get("method") == "elicitation/create":
                await self.tell(older(id=message["id"], result=decide(call, message)))
            elif "method" in message:
                continue
            elif message.get("id") != number:
                raise Failure(f"HTTP {head['status']} with {message}")
            elif "inputRequests" in message.get("result", ()) and not approval:
                asked = message["result"]
            else:
                call.answers.append(answer_in(message, call))
        self.keep(connection)
        if asked:
            answers = {name: decide(call, it) for name, it in asked["inputRequests"].items()}
            state = asked["requestState"]
            await self.exchange(call, delay, requestState=state, inputResponses=answers)

    def call_request(self, call: Call, number: int, approval: dict[str, object]) -> bytes:
        params = {"name": call.tool, "arguments": call.arguments, **approval}
        # The trace's id finds the call in the audit trail, whatever its arguments.
        headers = f"traceparent: 00-{call.number:032x}-{number:016x}-01\r\n"
        if not self.modern:
            return self.request(POST, older(method="tools/call", params=params, id=number), headers)
        headers += f"Mcp-Method: tools/call\r\nMcp-Name: {call.tool}\r\n"
        body = encode(number, "tools/call", _meta=MODERN_META, **params)
        return self.request(POST, body, headers)

    async def tell(self, body: bytes, line: str = POST) -> dict[str, str]:
        head, messages = await self.ask(line, body)
        if not head["status"].startswith("2"):
            raise Failure(f"{line} {body!r} got HTTP {head['status']} with {messages}")
        return head


def older(**fields: object) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **fields}).encode()


def decide(call: Call, question: Any) -> dict[str, object]:
    """As the person at the client, who must be asked about this very call."""
    text = question["params"]["message"]
    if call.tool != "Release" or call.caller.role != APART or f'{call.label}"' not in text:
        raise Failure(f"its client was asked {text!r}")
    call.is_granted = call.kind.aim is Aim.GRANTED
    return {"action": "accept", "content": {"approve": call.is_granted}}


def answer_in(message: Any, call: Call) -> tuple[bool, str]:
    if "error" in message:
        return True, message["error"]["message"]
    text = "\n".join(block["text"] for block in message["result"]["content"])
    if len(text) > LARGE_BYTES:
        signature, _, rest = text.partition(";")
        body, newline, note = rest.partition("\n")
        if body == filler(call.label, len(body)):
            text = f"{signature};<{len(body)} bytes>{newline}{note}"
        else:
            # Whatever is odd in it stays, for the checks to name.
            text = text.replace(f"{call.label}|", "")[:LARGE_BYTES] + "<not its filler>"
    return bool(message["result"].get("isError")), text
