"""The bridge of docs/reference/servers.md, as it stands, to an SSE server and to an HTTP API."""

import re
import sys
from urllib.parse import urlsplit

import pytest
from servers import REPOSITORY, running

pytestmark = pytest.mark.anyio

OLD_AND_PLAIN = """
import socket, uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.responses import JSONResponse

server = MCPServer("old")
server.add_tool(lambda: "by SSE", name="old")
routes = {"/pets": {"get": {"operationId": "pets", "responses": {"200": {"description": "All"}}}}}
about = {"openapi": "3.1.0", "info": {"title": "Pets", "version": "1"}, "paths": routes}
app = server.sse_app()
app.add_route("/openapi.json", lambda _: JSONResponse(about))
app.add_route("/pets", lambda _: JSONResponse({"pets": "by HTTP"}))
listener = socket.create_server(("127.0.0.1", 0))
print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
uvicorn.Server(uvicorn.Config(app, timeout_graceful_shutdown=1)).run([listener])
"""


async def test_it_serves_both_within_the_roles_hosts(serve, tmp_path, worktree):
    page = (REPOSITORY / "docs/reference/servers.md").read_text().partition("## SSE and OpenAPI")[2]
    script, config = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    (worktree / "bridge.py").write_text(script)
    with running([sys.executable, "-c", OLD_AND_PLAIN], tmp_path, env={}) as server:
        config = config.replace("servers/bridge/bin/python", sys.executable)
        config = re.sub(r"https://\w+\.example", server.url(), config)
        config = re.sub(r"\w+\.example", urlsplit(server.url()).netloc, config)
        async with serve(config, "bridged", SA_PROJECT_ROOT=str(worktree)) as user:
            assert set(await user.tools()) == {"old", "pets"}
            assert (await user.call("old"))["content"][0]["text"] == "by SSE"
            assert (await user.call("pets"))["structuredContent"] == {"pets": "by HTTP"}
