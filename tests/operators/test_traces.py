"""A real collector gets one trace, from the official client through to an official server."""

import gzip
import json
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest
import traced
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from scratch import serving
from servers import running

pytestmark = pytest.mark.anyio

CONFIG = """
version = 2
audit.path = "audit.jsonl"
servers.tracker.command = {command}

[roles.dev]
folders = ["tools"]
servers = ["tracker"]
deny = ["hidden"]
"""
TOOLS = """
import os

def parent():
    return os.environ["TRACEPARENT"]

def fail():
    raise ValueError("private words")

TOOLS = {"parent": parent, "fail": fail, "hidden": fail}
"""


class Collector:
    """Rotel, which takes OTLP as any collector does, and passes the spans on to this process."""

    def __init__(self, url):
        self.url, self.spans = url, []

    def of(self, trace_id, count):
        deadline = time.monotonic() + 60
        while len(found := [it for it in self.spans if it[1].trace_id.hex() == trace_id]) < count:
            assert time.monotonic() < deadline, found
            time.sleep(0.05)
        return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def attributes(holder):
    return {it.key: it.value.string_value for it in holder.attributes}


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    port = free_port()
    collector = Collector(f"http://127.0.0.1:{port}")

    class Sink(BaseHTTPRequestHandler):
        def do_POST(self):
            body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
            for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
                service = attributes(batch.resource)["service.name"]
                collector.spans += [(service, it) for of in batch.scope_spans for it in of.spans]
            self.send_response(200)
            self.end_headers()

    sink = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=sink.serve_forever, daemon=True).start()
    command = [
        Path(find_spec("rotel").origin).with_name("rotel-agent"),
        "start",
        f"--otlp-http-endpoint=127.0.0.1:{port}",
        f"--otlp-grpc-endpoint=127.0.0.1:{free_port()}",
        f"--otlp-exporter-endpoint=http://127.0.0.1:{sink.server_port}",
        "--otlp-exporter-protocol=http",
    ]
    with running(command, tmp_path_factory.mktemp("collector"), {}):
        traced.export_as("client", collector.url)
        yield collector
    sink.shutdown()


@pytest.fixture
def serve(tmp_path, worktree, collector):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/tools.py").write_text(TOOLS)
    command = json.dumps([sys.executable, traced.__file__, collector.url])
    (tmp_path / "rappmcp.toml").write_text(CONFIG.format(command=command))
    arguments = f"--config={tmp_path}/rappmcp.toml", "--role=dev", "--scan-timeout=60"
    return lambda **variables: serving(worktree, *arguments, **variables)


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json"])
async def test_one_trace_runs_from_the_client_to_the_upstream_server(serve, collector, protocol):
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
    }
    async with serve(**variables) as client:
        await client.tools()
        with trace.get_tracer("test").start_as_current_span("job") as job:
            await client.call("find", text="private words")
    found = collector.of(f"{job.get_span_context().trace_id:032x}", 5)
    chain = [next(it for it in found if not it[1].parent_span_id)]
    while child := next((it for it in found if it[1].parent_span_id == chain[-1][1].span_id), None):
        chain.append(child)
    assert [(service, span.kind) for service, span in chain[1:]] == [
        ("client", Span.SPAN_KIND_CLIENT),
        ("rappmcp", Span.SPAN_KIND_SERVER),
        ("rappmcp", Span.SPAN_KIND_CLIENT),
        ("upstream", Span.SPAN_KIND_SERVER),
    ]
    # What the official SDK's server says of a call, the gateway says in the same words.
    ours, official = chain[2][1], chain[4][1]
    assert ours.name == official.name == "tools/call find"
    expected = attributes(official) | {"jsonrpc.request.id": attributes(ours)["jsonrpc.request.id"]}
    assert attributes(ours).items() >= expected.items()
    assert "private words" not in str(found)


async def test_a_tool_joins_the_trace_and_a_failure_has_its_type(serve, collector, tmp_path):
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_SERVICE_NAME": "gateway"}
    async with serve(**variables) as client:
        await client.tools()
        with trace.get_tracer("test").start_as_current_span("job"):
            parent = (await client.call("parent"))["content"][0]["text"]
            await client.call("fail")
            with pytest.raises(Exception, match="Unknown tool"):
                await client.call("hidden")
    _, trace_id, span_id, _ = parent.split("-")
    ours = {span.name: span for service, span in collector.of(trace_id, 7) if service == "gateway"}
    assert ours["tools/call parent"].span_id.hex() == span_id
    kinds = [attributes(ours[f"tools/call {it}"]).get("error.type") for it in ["parent", "fail"]]
    assert kinds == [None, "tool_error"]
    assert attributes(ours["tools/call hidden"])["error.type"] == "hidden"
    assert "private words" not in str(ours)
    line = json.loads((tmp_path / "audit.jsonl").read_text().splitlines()[0])
    assert line["trace_id"] == trace_id
    assert line["call_id"] == attributes(ours["tools/call parent"])["rappmcp.call.id"]
