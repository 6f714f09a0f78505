"""One face for both major versions of the official client; the installed one is used."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from typing import Any

from mcp.client.streamable_http import streamable_http_client

import mcp

IS_MODERN = not version("mcp").startswith("1.")
ProtocolError = mcp.MCPError if IS_MODERN else mcp.McpError
httpx = import_module("httpx2" if IS_MODERN else "httpx")


@dataclass
class Connection:
    """Results come back under their wire names, on which the two versions agree."""

    client: Any
    protocol_version: str
    instructions: str | None

    async def tools(self) -> dict[str, dict[str, Any]]:
        listing = await self.client.list_tools()
        return {tool.name: as_sent(tool) for tool in listing.tools}

    async def call(self, name: str, /, **arguments: Any) -> dict[str, Any]:
        return as_sent(await self.client.call_tool(name, arguments))


def connect(
    server: mcp.StdioServerParameters, **options: Any
) -> AbstractAsyncContextManager[Connection]:
    return connect_over(mcp.stdio_client(server), **options)


@asynccontextmanager
async def connect_http(url: str, token: str | None = None) -> AsyncIterator[Connection]:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with (
        httpx.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        connect_over(streamable_http_client(url, http_client=http)) as connection,
    ):
        yield connection


@asynccontextmanager
async def connect_over(transport: Any, **options: Any) -> AsyncIterator[Connection]:
    if IS_MODERN:
        async with mcp.Client(transport, **options) as client:
            yield Connection(client, client.protocol_version, client.instructions)
    else:
        async with transport as (read, write, *_), mcp.ClientSession(read, write) as session:
            greeting = await session.initialize()
            yield Connection(session, greeting.protocolVersion, greeting.instructions)


def as_sent(model: Any) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
