"""Sets up either server in a folder of its own, and starts and stops it."""

import json
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .bench import Bench, environment
from .channels import PATIENCE_SECONDS, Channel, Http, Stdio
from .messages import Failure
from .timing import until_listed
from .tools import Tool, as_functions, write_agents

LOOPBACK = "127.0.0.1"
STOP_SECONDS = 10
FRESH = 'folders = ["agents"]'
REUSE = 'folders = [{ path = "agents", reuse = true }]'

CONFIG = """python = {python}
data_dir = "data"
sandbox = "required"

[auth]
key_file = "key.pem"

[roles.bench]
validate = true
{rest}
"""

FASTMCP_SERVER = """import sys
import uvloop
from fastmcp import FastMCP

server = FastMCP("benchmark")
{functions}

if len(sys.argv) == 1:
    uvloop.run(server.run_async(show_banner=False))
else:
    uvloop.run(server.run_async(
        "http", show_banner=False, host=sys.argv[1], port=int(sys.argv[2]), json_response=True,
        stateless_http=True,
        uvicorn_config={{"access_log": False, "timeout_keep_alive": 600, "http": "httptools"}},
    ))
"""


@dataclass
class Listener:
    pid: int
    port: int
    path: str
    connections: ExitStack

    def connect(self, token: str) -> Channel:
        connection = socket.create_connection((LOOPBACK, self.port))
        return Http(self.connections.enter_context(connection), token, self.path)


class Server(ABC):
    http_path = "/mcp"

    def __init__(self, bench: Bench) -> None:
        self.folder = bench.new_folder()
        self.environment = environment(self.folder)
        self.worktree = self.folder / "work"
        self.worktree.mkdir()

    @abstractmethod
    def command(self, port: int | None) -> list[str]:
        """Serves stdio when there is no port."""

    def token(self) -> str:
        return ""

    @contextmanager
    def stdio(self) -> Iterator[tuple[Channel, int]]:
        """Yields the channel and the process id at once, without waiting for the start."""
        with self.running(None) as process:
            assert process.stdin and process.stdout
            yield Stdio(process.stdin, process.stdout), process.pid

    @contextmanager
    def http(self) -> Iterator[Listener]:
        with socket.create_server((LOOPBACK, 0)) as unused:
            port = unused.getsockname()[1]
        with self.running(port) as process, ExitStack() as connections:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise Failure(f"{type(self).__name__} did not start listening")
                time.sleep(0.002)
            yield Listener(process.pid, port, self.http_path, connections)

    def time_start(self, names: Collection[str]) -> float:
        """Milliseconds from launch to a complete tool list."""
        started = time.perf_counter()
        with self.stdio() as (channel, _):
            return until_listed(channel, names, started)

    @contextmanager
    def running(self, port: int | None) -> Iterator["subprocess.Popen[bytes]"]:
        pipe = subprocess.PIPE
        with subprocess.Popen(
            self.command(port), stdin=pipe, stdout=pipe, cwd=self.worktree, env=self.environment
        ) as process:
            try:
                yield process
            finally:
                process.terminate()
                try:
                    process.communicate(timeout=STOP_SECONDS)
                finally:
                    process.kill()


class Rappmcp(Server):
    def __init__(self, bench: Bench, tools: Sequence[Tool], config: str = FRESH) -> None:
        """`config` continues the role's table."""
        super().__init__(bench)
        self.binary = str(bench.binary)
        self.agents = self.folder / "agents"
        write_agents(self.agents, tools)
        path = self.folder / "rappmcp.toml"
        path.write_text(CONFIG.format(python=json.dumps(str(bench.python)), rest=config))
        self.run("token", "keygen", f"--out={self.folder / 'key.pem'}")
        self.environment["RAPPMCP_CONFIG"] = str(path)

    def command(self, port: int | None) -> list[str]:
        return [self.binary, "serve", f"--http={LOOPBACK}:{port}" if port else "--role=bench"]

    def token(self, tenant: str = "default") -> str:
        return self.run("token", "issue", "--role=bench", f"--tenant={tenant}").strip()

    def state(self) -> Path:
        """The folder that agents know as RAPPMCP_DATA_DIR."""
        return self.folder / "data/tenants/default/bench/data"

    def run(self, *arguments: str) -> str:
        command = [self.binary, *arguments]
        done = subprocess.run(
            command, cwd=self.worktree, env=self.environment, capture_output=True, text=True
        )
        if done.returncode:
            raise Failure(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
        return done.stdout


class FastMcp(Server):
    def __init__(self, bench: Bench, tools: Sequence[Tool], threads: bool) -> None:
        super().__init__(bench)
        self.python = str(bench.python)
        source = FASTMCP_SERVER.format(functions=as_functions(tools, threads))
        (self.worktree / "server.py").write_text(source)

    def command(self, port: int | None) -> list[str]:
        # A module's bytecode is cached, and a script's is not.
        return [self.python, "-m", "server", *([LOOPBACK, str(port)] if port else [])]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
