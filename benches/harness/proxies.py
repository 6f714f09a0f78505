"""The upstream server, and each proxy set up in front of it."""

import json
import shutil
from pathlib import Path

from . import upstream
from .bench import Bench
from .servers import LOOPBACK, Rappmcp, Server

# An upstream's command, or its URL.
Target = list[str] | str

# Given a connected client, FastMCP keeps its session. By default it opens one for each request.
FASTMCP_PROXY = """import sys
import uvloop
from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy

async def main():
    async with Client({transport}) as client:
        proxy = create_proxy(client)
        if len(sys.argv) == 1:
            await proxy.run_async(show_banner=False)
        else:
            await proxy.run_async(
                "http", show_banner=False, host=sys.argv[1], port=int(sys.argv[2]),
                json_response=True, stateless_http=True,
                uvicorn_config=dict(access_log=False, timeout_keep_alive=600, http="httptools"),
            )

uvloop.run(main())
"""

MCP_PROXY_CONFIG = """[proxy]
name = "benchmark"
separator = "_"
listen = {{ host = "{host}", port = {port} }}

[observability]
log_level = "warn"

[[backends]]
name = "upstream"
{backend}
"""


class Upstream(Server):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.python = str(bench.python)
        self.script = shutil.copy(upstream.__file__, self.worktree / "upstream.py")

    def command(self, port: int | None) -> list[str]:
        return [self.python, str(self.script), *([LOOPBACK, str(port)] if port else [])]


def rappmcp_proxy(bench: Bench, target: Target, script_folder: Path) -> Server:
    installations = [bench.python.parents[1], bench.python.resolve().parents[1]]
    readable = json.dumps([str(folder) for folder in (*installations, script_folder)])
    role = f'servers = ["upstream"]\nread = {readable}'
    key = "url" if isinstance(target, str) else "command"
    return Rappmcp(bench, [], f"{role}\n\n[servers.upstream]\n{key} = {json.dumps(target)}")


class FastMcpProxy(Server):
    def __init__(self, bench: Bench, target: Target) -> None:
        super().__init__(bench)
        self.python = str(bench.python)
        if isinstance(target, str):
            transport = repr(target)
        else:
            transport = f"StdioTransport({target[0]!r}, {target[1:]!r})"
        (self.worktree / "proxy.py").write_text(FASTMCP_PROXY.format(transport=transport))

    def command(self, port: int | None) -> list[str]:
        return [self.python, "-m", "proxy", *([LOOPBACK, str(port)] if port else [])]


class McpProxy(Server):
    """The `mcp-proxy` crate, which serves only HTTP and always prefixes a tool's name."""

    http_path = "/"
    prefix = "upstream_"

    def __init__(self, bench: Bench, target: Target, binary: Path) -> None:
        super().__init__(bench)
        self.binary = str(binary)
        if isinstance(target, str):
            keys: dict[str, Target] = {"transport": "http", "url": target}
        else:
            keys = {"transport": "stdio", "command": target[0], "args": target[1:]}
        self.backend = "\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items())

    def command(self, port: int | None) -> list[str]:
        config = self.folder / "proxy.toml"
        config.write_text(MCP_PROXY_CONFIG.format(host=LOOPBACK, port=port, backend=self.backend))
        return [self.binary, f"--config={config}"]
