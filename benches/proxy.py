"""Measures the time that a proxy adds to a call of an MCP server, and prints a Markdown table.

The proxies, and a client that calls the same server directly, take turns. The direct call uses the
server's own transport, so from HTTP to stdio the added time includes the whole HTTP exchange.
Exits 1 on a wrong answer.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import cli, report
from harness.bench import Bench
from harness.channels import Channel
from harness.messages import PROTOCOL, calls
from harness.proxies import FastMcpProxy, McpProxy, Target, Upstream, rappmcp_proxy
from harness.servers import LOOPBACK, Server
from harness.timing import SPACING_SECONDS, Turn, interleave, latencies, percentile
from harness.tools import ECHO

STDIO, HTTP = "stdio", "HTTP"
# The client's transport, and the upstream's.
ROUTES = {"stdio-stdio": (STDIO, STDIO), "http-stdio": (HTTP, STDIO), "http-http": (HTTP, HTTP)}
DIRECT = "Direct"


@dataclass(frozen=True)
class Pace:
    name: str
    pause: float
    calls_a_turn: int


PACES = [Pace("Back to back", 0, 200), Pace("10 ms apart", SPACING_SECONDS, 50)]


@dataclass(frozen=True)
class Contender:
    connect: Callable[[], Channel]
    tool: str

    def turn(self, pace: Pace) -> list[float]:
        # A server may close a connection that was idle during the others' turns.
        channel, requests = self.connect(), calls(self.tool)
        channel.ask(requests())
        return latencies(channel, requests, pace.calls_a_turn, pace.pause)


def start(running: ExitStack, server: Server, transport: str, tool: str) -> Contender:
    if transport == HTTP:
        listener = running.enter_context(server.http())
        return Contender(partial(listener.connect, server.token()), tool)
    channel, _ = running.enter_context(server.stdio())
    return Contender(lambda: channel, tool)


def measure(bench: Bench, front: str, back: str, mcp_proxy: Path | None) -> None:
    with ExitStack() as running:
        upstream = Upstream(bench)
        target: Target
        if back == HTTP:
            listener = running.enter_context(upstream.http())
            direct = Contender(partial(listener.connect, ""), ECHO.name)
            target = f"http://{LOOPBACK}:{listener.port}{listener.path}"
        else:
            direct, target = start(running, upstream, STDIO, ECHO.name), upstream.command(None)

        ours = rappmcp_proxy(bench, target, upstream.worktree)
        contenders = {
            DIRECT: direct,
            "rappmcp": start(running, ours, front, ECHO.name),
            "FastMCP": start(running, FastMcpProxy(bench, target), front, ECHO.name),
        }
        if mcp_proxy and front == HTTP:
            crate = McpProxy(bench, target, mcp_proxy)
            contenders["mcp-proxy"] = start(running, crate, front, crate.prefix + ECHO.name)

        for pace in PACES:
            turns: list[Turn] = [partial(each.turn, pace) for each in contenders.values()]
            samples = interleave(turns, bench.size(10, 1))
            show(f"{front} to {back}", pace, dict(zip(contenders, samples, strict=True)))


def show(route: str, pace: Pace, samples: dict[str, list[float]]) -> None:
    baseline = [percentile(samples[DIRECT], rank) for rank in (50, 99)]
    for name, taken in samples.items():
        times = [percentile(taken, rank) for rank in (50, 99)]
        added = [time - direct for time, direct in zip(times, baseline, strict=True)]
        cells = [report.figure(time, "ms") for time in times + added]
        report.row(route, pace.name, name, *([*cells[:2], "", ""] if name == DIRECT else cells))


def main() -> None:
    parser = cli.parser(__doc__, ROUTES)
    parser.add_argument(
        "--mcp-proxy",
        type=cli.executable,
        metavar="PATH",
        help="also measure this binary of the mcp-proxy crate, built with protocol-2026-07-28",
    )
    options = parser.parse_args()
    with cli.prepared(options) as bench:
        print(f"Protocol {PROTOCOL}. The direct call uses the upstream's transport.")
        print("rappmcp validates arguments, and on HTTP checks a token. The others have no auth.")
        print("FastMCP keeps one upstream session. mcp-proxy serves only HTTP.")
        report.header(
            "Client to upstream", "Calls", "Through", "p50", "p99", "Added at p50", "Added at p99"
        )
        for name in options.only:
            front, back = ROUTES[name]
            measure(bench, front, back, options.mcp_proxy)


if __name__ == "__main__":
    main()
