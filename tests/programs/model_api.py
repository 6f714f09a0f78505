"""A model that asks for one shell command and then stops, as Anthropic's API or OpenAI's."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}


class ModelApi(ThreadingHTTPServer):
    def __init__(self, command):
        super().__init__(("127.0.0.1", 0), Handler)
        self.command, self.keys, self.outputs = command, set(), []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers["X-Api-Key"] or self.headers["Authorization"].removeprefix("Bearer ")
        self.server.keys.add(key)
        events = self.as_openai(request) if "input" in request else self.as_anthropic(request)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, fields in events:
            data = json.dumps({"type": kind, **fields})
            self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())

    def as_anthropic(self, request):
        contents = [it["content"] for it in request["messages"] if isinstance(it["content"], list)]
        results = [it for content in contents for it in content if it["type"] == "tool_result"]
        self.server.outputs += [json.dumps(result["content"]) for result in results]
        asks = not results and any(tool["name"] == "Bash" for tool in request.get("tools", []))
        if asks:
            block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
            arguments = json.dumps({"command": self.server.command})
            delta = {"type": "input_json_delta", "partial_json": arguments}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Reviewed."}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
        reason = "tool_use" if asks else "end_turn"
        return [
            ("message_start", {"message": {**message, "model": request["model"], "usage": USAGE}}),
            ("content_block_start", {"index": 0, "content_block": block}),
            ("content_block_delta", {"index": 0, "delta": delta}),
            ("content_block_stop", {"index": 0}),
            ("message_delta", {"delta": {"stop_reason": reason}, "usage": USAGE}),
            ("message_stop", {}),
        ]

    def as_openai(self, request):
        results = [it for it in request["input"] if it.get("type") == "function_call_output"]
        self.server.outputs += [json.dumps(result["output"]) for result in results]
        if results:
            text = [{"type": "output_text", "text": "Reviewed."}]
            item = {"type": "message", "role": "assistant", "content": text}
        else:
            arguments = json.dumps({"cmd": self.server.command, "yield_time_ms": 30000})
            item = {"type": "function_call", "name": "exec_command", "arguments": arguments}
        return [
            ("response.created", {"response": {"id": "resp_1"}}),
            ("response.output_item.done", {"item": {**item, "id": "item_1", "call_id": "call_1"}}),
            ("response.completed", {"response": {"id": "resp_1", "usage": USAGE}}),
        ]

    def log_message(self, *_):
        pass
