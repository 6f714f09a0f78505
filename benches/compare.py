"""Measures rappmcp against FastMCP, and prints a Markdown table.

Both serve the same tool bodies with the same interpreter to the same client, and take turns.
Exits 1 on a wrong answer. A missed target only shows in the table.
"""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from harness import cli, processes, report
from harness.bench import Bench
from harness.interpreter import NewInterpreter
from harness.messages import PROTOCOL, Failure, Requests, calls, listing
from harness.servers import FastMcp, Rappmcp, Server
from harness.timing import (
    SPACING_SECONDS,
    Turn,
    interleave,
    latencies,
    medians,
    percentile,
    throughput,
)
from harness.tools import ECHO, Tool, big, echoes, names, spin

CALLS_A_TURN = 25
CONNECTIONS = 16


@dataclass
class Row:
    measure: str
    unit: str
    ours: float
    theirs: float
    target: float
    # The ratio is ours to theirs, at most the target, unless one of these is set.
    more_is_better: bool = False
    as_speed_up: bool = False

    def show(self) -> None:
        ratio = self.theirs / self.ours if self.as_speed_up else self.ours / self.theirs
        at_least = self.more_is_better or self.as_speed_up
        met = ratio >= self.target if at_least else ratio <= self.target
        times = "times faster" if self.as_speed_up else "x"
        report.row(
            self.measure,
            report.figure(self.ours, self.unit),
            report.figure(self.theirs, self.unit),
            report.figure(ratio, times),
            f"{'at least' if at_least else 'at most'} {self.target} {times}",
            "yes" if met else "**no**",
        )


@dataclass
class Match:
    bench: Bench
    threads: bool

    def ours(self, tools: Sequence[Tool]) -> Server:
        return Rappmcp(self.bench, tools)

    def theirs(self, tools: Sequence[Tool]) -> Server:
        return FastMcp(self.bench, tools, self.threads)

    def both(self, tools: Sequence[Tool]) -> list[Server]:
        return [self.ours(tools), self.theirs(tools)]

    def call_times(self, tool: Tool, pause: float, rounds: int, *others: Turn) -> list[list[float]]:
        with ExitStack() as running:
            turns: list[Turn] = []
            for server in self.both([tool]):
                channel, _ = running.enter_context(server.stdio())
                channel.ask(listing([tool.name]))
                turns.append(partial(latencies, channel, calls(tool.name), CALLS_A_TURN, pause))
            return interleave([*turns, *others], self.bench.size(rounds, 3))

    def start_times(self, *starts: tuple[Server, list[str]]) -> list[float]:
        def turn(server: Server, listed: list[str]) -> list[float]:
            return [server.time_start(listed)]

        return medians([partial(turn, *start) for start in starts], self.bench.size(3, 1))

    def rates(self, tools: Sequence[Tool], requests: Requests, connections: int) -> list[float]:
        def turn(measure: Callable[[float], float]) -> list[float]:
            return [measure(self.bench.size(0.6, 0.3))]

        with ExitStack() as running:
            turns: list[Turn] = []
            for server in self.both(tools):
                token, listener = server.token(), running.enter_context(server.http())
                channels = [listener.connect(token) for _ in range(connections)]
                channels[0].ask(listing(names(tools)))
                turns.append(partial(turn, partial(throughput, channels, requests)))
            return medians(turns, self.bench.size(5, 1))


def spaced(match: Match) -> Iterator[Row]:
    ours, theirs = match.call_times(ECHO, SPACING_SECONDS, rounds=20)
    measure = "Trivial call over stdio, 10 ms apart, p50"
    yield Row(measure, "ms", percentile(ours, 50), percentile(theirs, 50), 0.4)
    yield Row("The same, p99", "ms", percentile(ours, 99), percentile(theirs, 99), 1.0)


def back_to_back(match: Match) -> Iterator[Row]:
    # A turn is long, so that spares made between turns do not flatter the figure.
    def turn(server_calls: Callable[[int], list[float]]) -> list[float]:
        return server_calls(match.bench.size(200, 100))

    with ExitStack() as running:
        channels = [running.enter_context(server.stdio())[0] for server in match.both([ECHO])]
        turns = [partial(turn, partial(latencies, each, calls(ECHO.name))) for each in channels]
        ours, theirs = medians(turns, match.bench.size(5, 1))
    yield Row("Back to back, p50", "ms", ours, theirs, 0.8)


def big_agent(match: Match) -> Iterator[Row]:
    tool = big("Big")
    interpreter = NewInterpreter(match.bench, tool)
    samples = match.call_times(tool, SPACING_SECONDS, 8, lambda: [interpreter.time_call()])
    ours, theirs, fresh = (percentile(each, 50) for each in samples)
    measure = "A 20 KB agent that imports `urllib.request`, 10 ms apart, p50"
    yield Row(measure, "ms", ours, theirs, 0.6)
    measure = "The same, against a new interpreter for each call"
    yield Row(measure, "ms", ours, fresh, 50, as_speed_up=True)


def start(match: Match) -> Iterator[Row]:
    tools = echoes(20)
    ours, theirs = match.start_times(*((server, names(tools)) for server in match.both(tools)))
    yield Row("Start to a complete `tools/list`, 20 agents", "ms", ours, theirs, 0.15)


def start_stock(match: Match) -> Iterator[Row]:
    reviewer = Rappmcp(match.bench, [], 'extends = "stock:reviewer"')
    stock = json.loads(reviewer.run("tools", "--role=bench", "--json"))["tools"]
    if not {"read_file", "git_diff"} <= {tool["name"] for tool in stock}:
        raise Failure(f"the stock reviewer lists {stock}")
    ours, theirs = match.start_times(
        (reviewer, [tool["name"] for tool in stock]), (match.theirs([ECHO]), [ECHO.name])
    )
    yield Row("Start, the stock reviewer, against FastMCP with one tool", "ms", ours, theirs, 0.02)


def start_300(match: Match) -> Iterator[Row]:
    tools = [big(f"Big{number}") for number in range(300)]
    ours, theirs = match.start_times(
        (match.ours(tools), names(tools)), (match.theirs([ECHO]), [ECHO.name])
    )
    measure = "Start, 300 agents of 20 KB, against FastMCP with one tool"
    yield Row(measure, "ms", ours, theirs, 1.0)


def memory(match: Match) -> Iterator[Row]:
    count = match.bench.size(1000, 100)

    # One at a time, since PSS would split the pages that the two share.
    def idle_megabytes(server: Server) -> float:
        with server.stdio() as (channel, pid):
            latencies(channel, calls(ECHO.name), count)
            time.sleep(0.5)
            return processes.pss_megabytes(pid)

    ours, theirs = map(idle_megabytes, match.both([ECHO]))
    measure = f"Memory (PSS of the whole process tree, idle, after {count:,} calls)"
    yield Row(measure, "MB", ours, theirs, 0.4)


def http_calls(match: Match) -> Iterator[Row]:
    ours, theirs = match.rates([ECHO], calls(ECHO.name), CONNECTIONS)
    measure = f"HTTP calls, {CONNECTIONS} connections, with a token against no auth"
    yield Row(measure, "/s", ours, theirs, 1.5, more_is_better=True)


def http_list(match: Match) -> Iterator[Row]:
    tools = echoes(100)
    request = listing(names(tools))
    ours, theirs = match.rates(tools, lambda: request, CONNECTIONS)
    yield Row("HTTP `tools/list` of 100 tools", "/s", ours, theirs, 10, more_is_better=True)


def cpu_bound(match: Match) -> Iterator[Row]:
    tool = spin()
    ours, theirs = match.rates([tool], calls(tool.name, tool.suffix), connections=2)
    measure = "A CPU-bound tool over HTTP, 2 in flight"
    yield Row(measure, "/s", ours, theirs, 1.7, more_is_better=True)


CASES: dict[str, Callable[[Match], Iterator[Row]]] = {
    "spaced": spaced,
    "back-to-back": back_to_back,
    "big-agent": big_agent,
    "start": start,
    "start-stock": start_stock,
    "start-300": start_300,
    "memory": memory,
    "http-calls": http_calls,
    "http-list": http_list,
    "cpu-bound": cpu_bound,
}


def main() -> None:
    parser = cli.parser(__doc__, CASES)
    parser.add_argument(
        "--no-threads",
        action="store_true",
        help="run FastMCP's tools on its event loop: faster, but one slow tool blocks all others",
    )
    options = parser.parse_args()
    with cli.prepared(options) as bench:
        match = Match(bench, threads=not options.no_threads)
        where = "in threads, its default" if match.threads else "on its event loop"
        print(f"Protocol {PROTOCOL}. FastMCP runs its tools {where}.")
        report.header("Measure", "rappmcp", "FastMCP", "Ratio", "Target", "Met")
        for name in options.only:
            for row in CASES[name](match):
                row.show()


if __name__ == "__main__":
    main()
