"""An MCP server for the commands of an AGENTS.md, written by `rappmcp generate-mcp`.

Needs the `mcp` package, 1.x or 2.x. Start it in the folder of the AGENTS.md. A call may take
AGENTSMD_TIMEOUT seconds, 300 by default.
"""

import asyncio
import contextlib
import importlib
import importlib.metadata
import os
import signal
import tempfile
from collections.abc import Awaitable, Callable
from typing import IO, NamedTuple


class Step(NamedTuple):
    argv: list[str]
    cwd: str
    env: dict[str, str]


class Command(NamedTuple):
    name: str
    description: str
    text: str
    steps: list[Step]


SERVER = ""
COMMANDS: list[Command] = []

TIMEOUT_SECONDS = float(os.environ.get("AGENTSMD_TIMEOUT", "300"))
# Of each stream, this much is kept from the start and as much from the end.
KEPT_BYTES = 256 * 1024


async def run_steps(steps: list[Step], stdout: IO[bytes], stderr: IO[bytes]) -> int:
    for step in steps:
        process = await asyncio.create_subprocess_exec(
            *step.argv,
            cwd=step.cwd or None,
            env=os.environ | step.env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        try:
            code = await process.wait()
        except asyncio.CancelledError:
            with contextlib.suppress(ProcessLookupError):
                if hasattr(os, "killpg"):
                    os.killpg(process.pid, signal.SIGKILL)
                else:
                    process.kill()
            raise
        if code != 0:
            return code
    return 0


def head_and_tail(stream: IO[bytes]) -> str:
    left_out = stream.seek(0, os.SEEK_END) - 2 * KEPT_BYTES
    stream.seek(0)
    kept = stream.read(KEPT_BYTES)
    if left_out > 0:
        kept += f"\n[{left_out} bytes left out]\n".encode()
        stream.seek(left_out, os.SEEK_CUR)
    return (kept + stream.read(KEPT_BYTES)).decode(errors="replace")


async def run(command: Command) -> str:
    # Files rather than pipes, which a process left in the background would hold open.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            code = await asyncio.wait_for(run_steps(command.steps, stdout, stderr), TIMEOUT_SECONDS)
        except asyncio.TimeoutError:
            return f"error: command timed out after {TIMEOUT_SECONDS:g}s: {command.text!r}"
        except OSError as error:
            is_program = any(error.filename == step.argv[0] for step in command.steps)
            if isinstance(error, FileNotFoundError) and is_program:
                return f"error: executable not found for command: {command.text!r}"
            return f"error: cannot start {command.text!r}: {error}"
        return f"exit_code={code}\n{head_and_tail(stdout)}{head_and_tail(stderr)}".rstrip()


def tool_for(command: Command) -> Callable[[], Awaitable[str]]:
    async def tool() -> str:
        return await run(command)

    return tool


def main() -> None:
    if importlib.metadata.version("mcp").startswith("1."):
        server = importlib.import_module("mcp.server.fastmcp").FastMCP(SERVER)
    else:
        server = importlib.import_module("mcp.server.mcpserver").MCPServer(SERVER)
    for command in COMMANDS:
        server.add_tool(tool_for(command), name=command.name, description=command.description)
    server.run()


if __name__ == "__main__":
    main()
