"""One face for both major versions of the official client; the installed one is used."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import mcp

IS_MODERN = not version("mcp").startswith("1.")
ProtocolError = mcp.MCPError if IS_MODERN else mcp.McpError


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


@asynccontextmanager
async def connect(server: mcp.StdioServerParameters) -> AsyncIterator[Connection]:
    if IS_MODERN:
        async with mcp.Client(server) as client:
            yield Connection(client, client.protocol_version, client.instructions)
    else:
        async with mcp.stdio_client(server) as streams, mcp.ClientSession(*streams) as session:
            greeting = await session.initialize()
            yield Connection(session, greeting.protocolVersion, greeting.instructions)


def as_sent(model: Any) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
