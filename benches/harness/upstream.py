"""An MCP server with one tool and next to no cost, so that its noise hides nothing of a proxy's.

Serves stdio, or Streamable HTTP when given a host and a port, in either protocol era.
"""

import json
import socketserver
import sys
from typing import Any

MODERN = "2026-07-28"
IDENTITY = {"name": "upstream", "version": "1"}
CAPABILITIES: dict[str, object] = {"tools": {}}
CACHEABLE = {"ttlMs": 3_600_000, "cacheScope": "public"}
TOOL = {
    "name": "Echo",
    "description": "Returns its text.",
    "inputSchema": {
        "type": "object",
        "properties": {"text": {"type": "string"}},
        "required": ["text"],
    },
}


def result_for(method: str, params: Any) -> dict[str, object] | None:
    match method:
        case "tools/call":
            return {"content": [{"type": "text", "text": params["arguments"]["text"]}]}
        case "tools/list":
            return {"tools": [TOOL], **CACHEABLE}
        case "server/discover":
            return {"supportedVersions": [MODERN], "capabilities": CAPABILITIES, **CACHEABLE}
        case "initialize":
            version = "2025-11-25"
            return {
                "protocolVersion": version,
                "capabilities": CAPABILITIES,
                "serverInfo": IDENTITY,
            }
        case "ping":
            return {}
    return None


def answer(message: bytes) -> bytes:
    """Empty for a notification."""
    request = json.loads(message)
    if "id" not in request:
        return b""
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    result = result_for(request["method"], request.get("params"))
    if result is None:
        reply["error"] = {"code": -32601, "message": "Method not found"}
    else:
        reply["result"] = {"resultType": "complete", **result}
    return json.dumps(reply).encode()


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        while request_line := self.rfile.readline():
            length = 0
            while header := self.rfile.readline().strip():
                if header.lower().startswith(b"content-length:"):
                    length = int(header.partition(b":")[2])
            message = self.rfile.read(length)
            if request_line.startswith(b"POST "):
                body = answer(message)
                status = b"200 OK\r\nContent-Type: application/json" if body else b"202 Accepted"
            else:
                body, status = b"", b"405 Method Not Allowed"
            parts = (status, len(body), body)
            self.wfile.write(b"HTTP/1.1 %b\r\nContent-Length: %d\r\n\r\n%b" % parts)


def main() -> None:
    if len(sys.argv) > 1:
        socketserver.ThreadingTCPServer((sys.argv[1], int(sys.argv[2])), Connection).serve_forever()
    for line in sys.stdin.buffer:
        if reply := answer(line):
            sys.stdout.buffer.write(reply + b"\n")
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
