"""Requests as bytes, each with the check that its answer must pass."""

import itertools
import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

PROTOCOL = "2026-07-28"
META = {
    "io.modelcontextprotocol/protocolVersion": PROTOCOL,
    "io.modelcontextprotocol/clientInfo": {"name": "benchmark", "version": "1"},
    "io.modelcontextprotocol/clientCapabilities": {},
}

ids = itertools.count(1)


class Failure(Exception):
    """A server did not start, or gave a wrong answer or none."""


class Incomplete(Failure):
    """A list that lacks tools, as it may while a server is still loading them."""


@dataclass(slots=True)
class Request:
    body: bytes
    # The HTTP headers that repeat the method and the tool.
    headers: bytes
    check: Callable[[bytes], object]


Requests = Callable[[], Request]


def encode(request_id: int | str, method: str, **params: object) -> bytes:
    params.setdefault("_meta", META)
    message = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
    return json.dumps(message, separators=(",", ":")).encode()


def result_of(reply: bytes, request_id: int) -> Any:
    message = json.loads(reply)
    if message.get("id") != request_id or "result" not in message:
        raise Failure(f"request {request_id} was answered with {reply[:500]!r}")
    return message["result"]


def calls(tool: str, suffix: str = "") -> Requests:
    """Each call sends a text of its own, and must get it back followed by `suffix`."""
    template = encode("ID", "tools/call", name=tool, arguments={"text": "call %d"})
    template = template.replace(b'"ID"', b"%d")
    headers = f"Mcp-Method: tools/call\r\nMcp-Name: {tool}\r\n".encode()

    def next_call() -> Request:
        number = next(ids)

        def check(reply: bytes) -> None:
            result = result_of(reply, number)
            texts = [part.get("text") for part in result["content"]]
            if result.get("isError") or texts != [f"call {number}{suffix}"]:
                raise Failure(f"{tool} answered call {number} with {reply[:500]!r}")

        return Request(template % (number, number), headers, check)

    return next_call


def asking(tool: str, arguments: dict[str, str], expected: str, has_meta: bool = True) -> Requests:
    """Each call is the same, and its answer must hold `expected`."""
    headers = f"Mcp-Method: tools/call\r\nMcp-Name: {tool}\r\n".encode()

    def next_call() -> Request:
        number = next(ids)

        def check(reply: bytes) -> None:
            result = result_of(reply, number)
            if result.get("isError") or expected not in result["content"][0]["text"]:
                raise Failure(f"{tool} answered with {reply[:500]!r}")

        params = {"name": tool, "arguments": arguments, "_meta": META if has_meta else {}}
        return Request(encode(number, "tools/call", **params), headers, check)

    return next_call


def listing(names: Collection[str], mentioning: str = "") -> Request:
    """A reusable `tools/list`, whose answer must hold exactly `names`."""
    number = next(ids)
    verified = None

    def check(reply: bytes) -> None:
        nonlocal verified
        # Parsing every long list would take the CPU from the server that is being measured.
        if reply == verified:
            return
        listed = [tool["name"] for tool in result_of(reply, number)["tools"]]
        if sorted(listed) != sorted(names):
            odd = sorted(set(listed) ^ set(names))[:5]
            kind = Incomplete if set(listed) < set(names) else Failure
            raise kind(f"{len(listed)} tools were listed for {len(names)}, differing in {odd}")
        if mentioning.encode() not in reply:
            raise Failure(f"the tool list does not mention {mentioning!r}")
        verified = reply

    return Request(encode(number, "tools/list"), b"Mcp-Method: tools/list\r\n", check)
