"""A raw MCP client that never retries, so that no failure is hidden."""

import json
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage, HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 60
MODERN, LEGACY = "2026-07-28", "2025-11-25"
CLIENT = {"name": "tests", "version": "1"}
META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientInfo": CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
}


def eventually(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)


@dataclass
class Answer:
    status: int
    headers: HTTPMessage
    body: str

    @property
    def json(self) -> Any:
        assert self.status == 200, self
        return json.loads(self.body)

    @property
    def result(self) -> Any:
        assert self.status == 200, self
        events = [line[5:] for line in self.body.splitlines() if line.startswith("data: {")]
        return json.loads(events[-1] if events else self.body)["result"]

    @property
    def text(self) -> str:
        return str(self.result["content"][0]["text"])


class Endpoint:
    def __init__(self, port: int, certificate: Path | None = None) -> None:
        self.port, self.host = port, "mcp.example"
        self.tls = ssl.create_default_context(cafile=certificate) if certificate else None

    def connect(self) -> HTTPConnection:
        if self.tls:
            return HTTPSConnection(
                "127.0.0.1", self.port, timeout=PATIENCE_SECONDS, context=self.tls
            )
        return HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)

    @contextmanager
    def open(self, path: str, body: str | None, headers: dict[str, str]) -> Iterator[HTTPResponse]:
        with closing(self.connect()) as connection:
            method = "GET" if body is None else "POST"
            connection.request(method, path, body, {"Host": self.host} | headers)
            yield connection.getresponse()

    def send(self, path: str, body: str | None, headers: dict[str, str]) -> Answer:
        with self.open(path, body, headers) as response:
            return Answer(response.status, response.headers, response.read().decode())

    def get(self, path: str) -> tuple[int, str]:
        answer = self.send(path, None, {})
        return answer.status, answer.body.strip()

    def delegate(self, token: str) -> Answer:
        return self.send("/token", f"subject_token={token}&role=dev", {})

    def status(self, token: str) -> int:
        return self.send(*modern(token, "tools/list", {})).status

    def call(self, token: str, tool: str, text: str, **more: Any) -> Answer:
        params = {"name": tool, "arguments": {"text": text}, **more}
        return self.send(*modern(token, "tools/call", params))

    def approve(self, token: str, text: str, asked: Answer, action: str = "accept") -> str:
        answers = {"approval": {"action": action, "content": {}}}
        state = asked.result["requestState"]
        return self.call(token, "deploy", text, requestState=state, inputResponses=answers).text


Request = tuple[str, str, dict[str, str]]


def legacy(token: str, method: str, params: dict[str, Any], session: str | None = None) -> Request:
    message = {"jsonrpc": "2.0", "method": method, "params": params}
    headers = {
        "Accept": "application/json, text/event-stream",
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "MCP-Protocol-Version": LEGACY,
    }
    identity = {} if method.startswith("notifications/") else {"id": 1}
    in_session = {"Mcp-Session-Id": session} if session else {}
    return "/mcp", json.dumps(message | identity), headers | in_session


def modern(token: str, method: str, params: dict[str, Any]) -> Request:
    meta = META | params.get("_meta", {})
    path, body, headers = legacy(token, method, params | {"_meta": meta})
    named = {"Mcp-Name": params["name"]} if "name" in params else {}
    return path, body, headers | {"MCP-Protocol-Version": MODERN, "Mcp-Method": method} | named
