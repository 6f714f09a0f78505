"""Checks an installed gateway as a new user meets it: `serve_roles.py COMMAND...`.

It gets a scratch HOME and project, and of this process's environment only PATH.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 120
CONFIG = """
[roles.reader]
extends = "stock:reviewer"
folders = ["agents"]

[roles.writer]
extends = "stock:implementor"
"""


class Client:
    def __init__(self, gateway: "subprocess.Popen[str]") -> None:
        assert gateway.stdin and gateway.stdout
        self.requests, self.replies = gateway.stdin, gateway.stdout
        self.last_id = 0
        client = {"name": "serve_roles", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.send(method="notifications/initialized")

    def send(self, **message: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.requests, flush=True)

    def ask(self, method: str, **params: Any) -> Any:
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        for line in self.replies:
            message = json.loads(line)
            if message.get("id") == self.last_id:
                return message
        sys.exit(f"the gateway ended without answering {method}")

    def tools(self) -> set[str]:
        return {tool["name"] for tool in self.ask("tools/list")["result"]["tools"]}

    def call(self, tool: str, **arguments: str) -> str:
        reply = self.ask("tools/call", name=tool, arguments=arguments)
        assert "result" in reply and not reply["result"].get("isError"), reply
        return str(reply["result"]["content"][0]["text"])


class User:
    def __init__(self, command: list[str], home: Path) -> None:
        self.command = command
        self.project = home / "project"
        self.project.mkdir()
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        self.env = {"HOME": str(home), "PATH": path, "RAPPMCP_OFFLINE": "1"}

    def run(self, *command: str) -> None:
        subprocess.run(
            command,
            cwd=self.project,
            env=self.env,
            stdout=subprocess.DEVNULL,
            timeout=PATIENCE_SECONDS,
            check=True,
        )

    @contextmanager
    def serve(self, role: str) -> Iterator[Client]:
        with subprocess.Popen(
            [*self.command, "serve", "--role", role],
            cwd=self.project,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        ) as gateway:
            watchdog = threading.Timer(PATIENCE_SECONDS, gateway.terminate)
            watchdog.daemon = True
            watchdog.start()
            yield Client(gateway)
        watchdog.cancel()
        assert gateway.returncode == 0, f"the gateway ended with {gateway.returncode}"


def check(user: User) -> None:
    user.run("git", "init", "--quiet", "--initial-branch", "main")
    user.run(*user.command, "init")
    (user.project / "rappmcp.toml").write_text(CONFIG)
    user.run(*user.command, "trust")
    note = user.project / "note.txt"

    with user.serve("writer") as writer:
        assert "write_file" in writer.tools()
        writer.call("write_file", path=note.name, content="from the writer")

    with user.serve("reader") as reader:
        tools = reader.tools()
        assert {"Hello", "read_file"} <= tools and "write_file" not in tools, tools
        greeting = reader.call("Hello", name="stranger")
        assert greeting == "Hello, stranger!", greeting
        text = reader.call("read_file", path=note.name)
        assert "from the writer" in text, text
        overwrite = {"path": note.name, "content": "from the reader"}
        refusal = reader.ask("tools/call", name="write_file", arguments=overwrite)
        assert "Unknown tool: write_file" in json.dumps(refusal), refusal
        assert note.read_text() == "from the writer"
    print(f"listed {len(tools)} tools, called an agent and built-in tools, refused a hidden one")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(User(sys.argv[1:], Path(scratch)))
