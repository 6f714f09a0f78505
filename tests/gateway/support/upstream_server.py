"""An MCP server for tests, which does as it is told and records all that it receives.

Usage: upstream_server.py SCRIPT.json Legacy|Modern stdio|http [ANYTHING...]

The script is read again for each request. It may hold `tools`, `page` (their number on a page),
`cursors` (of the later pages), `prompts`, `resources`, `resourceTemplates`, `answers` (a reply for
a method, a URI or a prompt), `start` ("wait" or "exit"), `fragile` (exit on a modern greeting),
`release` and, for HTTP, `drop`, `redirect`, `cookie` and `stale` (the reply to a lost session).
Every tool does the same: it takes its arguments, in order, as the steps in `Call`.
The record is SCRIPT.jsonl in RAPPMCP_DATA_DIR.
"""

import contextlib
import json
import os
import queue
import re
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Protocol

Json = dict[str, Any]

SCRIPT = Path(sys.argv[1])
MODERN = sys.argv[2] == "Modern"
RECORD = Path(os.environ["RAPPMCP_DATA_DIR"], SCRIPT.stem + ".jsonl")
META = "io.modelcontextprotocol/"
# Nothing waits longer, so a failed test leaves no process for long.
LIFETIME = 90
POLL = 0.01
LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}

cancelled: set[Any] = set()
sessions: set[str] = set()
questions: dict[str, queue.Queue[Json]] = {}
has_paused = threading.Event()
listeners: list[tuple["Wire", Json]] = []
wedged = threading.Event()
stubborn = threading.Event()


class Wire(Protocol):
    def line(self, text: str) -> None: ...
    def hung_up(self) -> bool: ...


def script() -> Json:
    return dict(json.loads(SCRIPT.read_bytes()))


def record(event: str, **facts: Any) -> None:
    with RECORD.open("ab", buffering=0) as file:
        file.write(json.dumps({"event": event, "pid": os.getpid(), **facts}).encode() + b"\n")


def send(wire: Wire, **message: Any) -> None:
    wire.line(json.dumps({"jsonrpc": "2.0", **message}))


def text(words: str) -> Json:
    return {"content": [{"type": "text", "text": words}]}


def tell_all(notice: str, **params: Any) -> None:
    for wire, meta in listeners:
        with contextlib.suppress(OSError, ValueError):
            send(wire, method=f"notifications/{notice}", params={**params, "_meta": meta})


class Call:
    """Each `do_` method is a step. One that returns something ends the call with that answer."""

    def __init__(self, wire: Wire, request: Json) -> None:
        self.wire, self.id, self.params = wire, request["id"], request.get("params") or {}

    def run(self, steps: Json) -> Json:
        for name, value in steps.items():
            try:
                answer: Json | None = getattr(self, f"do_{name}", lambda _: None)(value)
            except OSError as error:
                return {"result": {**text(str(error)), "isError": True}}
            if answer is not None:
                return answer
        return {"result": text(f"{SCRIPT.stem} {self.params['name']}")}

    def do_answer(self, answer: Json) -> Json:
        return answer

    def do_raw(self, reply: str) -> Json:
        self.wire.line(reply.replace("ID", json.dumps(self.id)))
        return {}

    def do_unended(self, start: tuple[int, str, str]) -> Json:
        """Writes a text and no more; on HTTP after that status and content type."""
        status, kind, body = start[0], start[1], start[2].replace("ID", json.dumps(self.id))
        if isinstance(self.wire, Http):
            self.wire.head(status, {"Content-Type": kind})
            self.wire.wfile.write(body.encode())
            time.sleep(LIFETIME)
        print(body, end="", flush=True)
        return {}

    def do_wait(self, label: str) -> None:
        """As `do_hold`, but it takes no notice of a cancellation."""
        while script().get("release") != label:
            time.sleep(POLL)

    def do_nothing(self, _: Any) -> Json:
        return {}

    def do_ask(self, question: Json) -> Json:
        """Answers with what it is told."""
        request = {"method": "elicitation/create", "params": question}
        if not MODERN:
            questions[name := os.urandom(8).hex()] = queue.Queue()
            send(self.wire, id=name, **request)
            response = questions[name].get()
            return {"result": text(json.dumps(response.get("result") or response["error"]))}
        if self.params.get("requestState") == "own state":
            return {"result": text(json.dumps(self.params["inputResponses"]["only"]))}
        wanted = {"inputRequests": {"only": request}, "requestState": "own state"}
        return {"result": {"resultType": "input_required", **wanted}}

    def do_rounds(self, count: int) -> Json | None:
        done = int(self.params.get("requestState", 0))
        again = {"resultType": "input_required", "requestState": str(done + 1)}
        return {"result": again} if done < count else None

    def do_size(self, size: int) -> Json:
        return {"result": text("x" * size)}

    def do_pid(self, _: Any) -> Json:
        return {"result": text(str(os.getpid()))}

    def do_hold(self, label: str) -> Json | None:
        """Waits until the script names `label` as `release`, or the call is cancelled."""
        while script().get("release") != label:
            if self.id in cancelled or (MODERN and self.wire.hung_up()):
                record("cancelled", label=label)
                return {}
            time.sleep(POLL)
        return None

    def do_progress(self, message: str) -> None:
        token = self.params["_meta"]["progressToken"]
        params = {"progressToken": token, "progress": 1, "total": 4, "message": message}
        send(self.wire, method="notifications/progress", params=params)

    def do_lines(self, lines: list[str]) -> None:
        for line in lines:
            self.wire.line(line)

    def do_flood(self, count: int) -> None:
        for _ in range(count):
            self.do_progress("flood")
            send(self.wire, method="notifications/message", params={"level": "info", "data": "x"})
            self.do_changed(None)

    def do_stderr(self, words_and_times: tuple[str, int]) -> None:
        print(words_and_times[0] * words_and_times[1], file=sys.stderr, flush=True)

    def do_changed(self, _: Any) -> None:
        tell_all("tools/list_changed")

    def do_updated(self, uris: list[str]) -> None:
        for uri in uris:
            tell_all("resources/updated", uri=uri)

    def do_exit(self, code: int) -> None:
        os._exit(code)

    def do_wedge(self, _: Any) -> Json:
        wedged.set()
        return {}

    def do_child(self, _: Any) -> Json:
        """Starts a child in a session of its own, and from now on outlives its own input."""
        stubborn.set()
        quiet = subprocess.DEVNULL
        child = subprocess.Popen(["sleep", str(LIFETIME)], stdin=quiet, start_new_session=True)
        return {"result": text(str(child.pid))}

    def do_write(self, path: str) -> None:
        Path(path).write_text("written")

    def do_read(self, path: str) -> Json:
        return {"result": text(Path(path).read_text())}

    def do_connect(self, port: int) -> None:
        socket.create_connection(("127.0.0.1", port)).close()

    def do_forget(self, _: Any) -> None:
        sessions.clear()

    def do_status(self, status: int) -> Json:
        return self.do_http((status, "scripted", {}))

    def do_http(self, reply: tuple[int, str, dict[str, str]]) -> Json:
        assert isinstance(self.wire, Http)
        self.wire.whole(reply[0], reply[1].replace("ID", json.dumps(self.id)), reply[2])
        return {}

    def do_pause(self, seconds: int) -> Json | None:
        """Only the first time."""
        if has_paused.is_set():
            return None
        has_paused.set()
        return self.do_http((429, "", {"Retry-After": str(seconds)}))

    def do_drop(self, _: Any) -> Json:
        assert isinstance(self.wire, Http)
        self.wire.drop()
        return {}


def page(key: str, cursor: str | None) -> Json:
    now = script()
    items = now.get(key, [])
    size = now.get("page", len(items) or 1)
    cursors = [None, *(now.get("cursors") or map(str, range(size, len(items), size)))]
    number = cursors.index(cursor)
    more = {"nextCursor": cursors[number + 1]} if number + 1 < len(cursors) else {}
    return {key: items[number * size :][:size], **more}


def answer(wire: Wire, request: Json) -> Json:
    """The `result` or `error` of a request, or nothing where it gets no answer."""
    method, params = request["method"], request.get("params") or {}
    greeting = {
        "capabilities": {"tools": {"listChanged": True}, "prompts": {}, "resources": {}},
        "instructions": "the server's own instructions",
    }
    # A long life shows a client that serves a stale list from its cache.
    cache = {"ttlMs": 3_600_000, "cacheScope": "private"} if MODERN else {}
    if method == "server/discover" and script().get("fragile"):
        os._exit(1)
    answers = script().get("answers", {})
    if steps := answers.get(params.get("uri") or params.get("name")) or answers.get(method):
        return Call(wire, request).run(steps)
    if (META + "protocolVersion" in params.get("_meta", {})) != MODERN:
        return {"error": {"code": -32601, "message": "a request of the other era"}}
    if method == "server/discover":
        return {"result": {**greeting, **cache, "supportedVersions": ["2026-07-28"]}}
    if method == "initialize":
        info = {"name": "stand-in", "version": "1"}
        return {"result": {**greeting, "protocolVersion": "2025-06-18", "serverInfo": info}}
    if method == "subscriptions/listen":
        meta = {META + "subscriptionId": request["id"]}
        listeners.append((wire, meta))
        accepted = {"_meta": meta, "notifications": params["notifications"]}
        send(wire, method="notifications/subscriptions/acknowledged", params=accepted)
        record("listening")
        time.sleep(LIFETIME)
    if method in LISTS:
        return {"result": {**page(LISTS[method], params.get("cursor")), **cache}}
    if method == "tools/call":
        return Call(wire, request).run(params.get("arguments", {}))
    if method == "prompts/get":
        [block] = text(f"{params['name']} {json.dumps(params['arguments'])}")["content"]
        return {"result": {"messages": [{"role": "assistant", "content": block}]}}
    if method == "resources/read":
        return {"result": {"contents": [{"uri": params["uri"], "text": SCRIPT.stem}]}}
    if method in {"resources/subscribe", "resources/unsubscribe"}:
        return {"result": {}}
    return {"error": {"code": -32601, "message": "no such method"}}


def receive(wire: Wire, message: Json, **facts: Any) -> None:
    method = message.get("method")
    record(method or "response", time=time.time(), **message, **facts)
    if method == "notifications/cancelled":
        cancelled.add(message["params"]["requestId"])
    elif not method and message["id"] in questions:
        questions[message["id"]].put(message)
    elif method and "id" in message and not wedged.is_set() and (reply := answer(wire, message)):
        if MODERN and isinstance(reply.get("result"), dict):
            reply["result"].setdefault("resultType", "complete")
        send(wire, id=message["id"], **reply)


class Stdio:
    lock = threading.Lock()

    def line(self, text: str) -> None:
        # Latin-1, so that a test can send bytes that are not UTF-8. JSON is written as ASCII.
        with self.lock:
            sys.stdout.buffer.write(text.encode("latin-1") + b"\n")
            sys.stdout.buffer.flush()

    def hung_up(self) -> bool:
        return False


class Http(BaseHTTPRequestHandler):
    """Answers with plain JSON, unless something comes before the answer."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    streaming = False

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.session = self.headers["mcp-session-id"]
        if message.get("method") == "initialize":
            self.session = os.urandom(8).hex()
            sessions.add(self.session)
        if not self.admit():
            return
        receive(self, message, path=self.path, headers=self.named_headers())
        if "id" not in message or "method" not in message:
            self.whole(202, "", {})
        self.close_connection |= self.streaming

    def do_GET(self) -> None:
        self.session = self.headers["mcp-session-id"]
        if self.admit():
            self.line("")
            listeners.append((self, {}))
            record("listening")
            time.sleep(LIFETIME)

    def do_DELETE(self) -> None:
        record("goodbye")
        self.whole(200, "", {})

    def named_headers(self) -> dict[str, str]:
        return {name.lower(): value for name, value in self.headers.items()}

    def admit(self) -> bool:
        record("http", time=time.time(), path=self.path, headers=self.named_headers())
        now = script()
        if now.get("drop"):
            self.drop()
        elif "redirect" in now and self.path == "/mcp":
            self.whole(307, "", {"Location": now["redirect"]})
        elif "cookie" in now and now["cookie"] not in self.headers.get("cookie", ""):
            self.whole(307, "", {"Location": self.path, "Set-Cookie": f"{now['cookie']}; Path=/"})
        elif self.session and self.session not in sessions:
            self.whole(*now.get("stale", (404, "", {})))
        else:
            return True
        return False

    def line(self, text: str) -> None:
        if not self.streaming and re.match(r'{"jsonrpc": "2.0", "id": \d', text):
            session = {"Mcp-Session-Id": self.session} if self.session else {}
            return self.whole(200, text, {"Content-Type": "application/json", **session})
        if not self.streaming:
            self.streaming = True
            self.head(200, {"Content-Type": "text/event-stream", "Connection": "close"})
        self.wfile.write(f"data: {text}\n\n".encode() if text else b": open\n\n")

    def head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def whole(self, status: int, body: str, headers: dict[str, str]) -> None:
        self.head(status, {**headers, "Content-Length": str(len(body))})
        self.wfile.write(body.encode())

    def drop(self) -> None:
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def hung_up(self) -> bool:
        return bool(select.select([self.connection], [], [], 0)[0])


def start() -> None:
    record("start", cwd=os.getcwd(), env=dict(os.environ), arguments=sys.argv[4:])
    while script().get("start") == "wait":
        time.sleep(POLL)
    if script().get("start") == "exit":
        sys.exit("scripted to exit")


def serve_stdio() -> None:
    start()
    wire = Stdio()
    if not MODERN:
        listeners.append((wire, {}))
        record("listening")
    for line in sys.stdin.buffer:
        threading.Thread(target=receive, args=(wire, json.loads(line)), daemon=True).start()
    if stubborn.is_set():
        time.sleep(LIFETIME)
    os._exit(0)


def serve_http() -> None:
    # The port is held from the first, but refuses connections until the server has started.
    server = ThreadingHTTPServer(("127.0.0.1", 0), Http, bind_and_activate=False)
    server.socket.bind(server.server_address)
    if "start" not in script():
        server.socket.listen()
    print(server.socket.getsockname()[1], flush=True)
    start()
    server.socket.listen()
    server.serve_forever()


if __name__ == "__main__":
    signal.alarm(LIFETIME)
    serve_http() if sys.argv[3] == "http" else serve_stdio()
