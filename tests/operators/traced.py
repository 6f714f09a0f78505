"""Exports this process's spans with the official SDK. Run by itself, it is an upstream server."""

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor


def export_as(service, endpoint):
    provider = TracerProvider(resource=Resource.create({"service.name": service}))
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{endpoint}/v1/traces")))
    trace.set_tracer_provider(provider)


if __name__ == "__main__":
    import sys

    from mcp.server.mcpserver import MCPServer

    export_as("upstream", sys.argv[1])
    server = MCPServer("upstream")
    server.add_tool(lambda text: text, name="find")
    server.run()
