"""A server on the official SDK. It serves stdio, or with `http` a free port on loopback."""

import socket
import sys

import anyio
import uvicorn
from mcp.server.mcpserver import Audio, Context, MCPServer

server = MCPServer("modern")
cancelled = anyio.Event()


@server.tool()
def protocol(context: Context) -> str:
    return str(context.protocol_version)


@server.tool()
def sound() -> Audio:
    return Audio(data=bytes(range(256)), format="wav")


@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "new", name="grown")
    await context.notify_tools_changed()
    return "added"


@server.tool()
async def hang(context: Context) -> None:
    try:
        await context.report_progress(1, 2, "hanging")
        await anyio.sleep_forever()
    finally:
        cancelled.set()


@server.tool()
async def await_cancellation() -> str:
    await cancelled.wait()
    return "cancelled"


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    config = uvicorn.Config(server.streamable_http_app(), timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])
else:
    server.run()
