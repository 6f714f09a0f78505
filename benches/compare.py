"""Measures rappmcp against FastMCP, and prints a Markdown table.

Both serve the same tool bodies with the same interpreter to the same client, and take turns.
Exits 1 on a wrong answer.
"""

import json
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from harness import cli, processes, report
from harness.bench import Bench
from harness.messages import PROTOCOL, Failure, Requests, calls, listing
from harness.servers import FRESH, REUSE, FastMcp, Rappmcp, Server
from harness.timing import (
    SPACING_SECONDS,
    Turn,
    interleave,
    latencies,
    medians,
    percentile,
    throughput,
)
from harness.tools import (
    ECHO,
    MODEL,
    PANDAS,
    REQUESTS,
    Tool,
    big,
    echoes,
    importing_on_each_call,
    names,
    spin,
)

CALLS_A_TURN = 25
CONNECTIONS = 16


@dataclass
class Row:
    measure: str
    unit: str
    ours: float
    theirs: float

    def show(self) -> None:
        figures = (report.figure(value, self.unit) for value in (self.ours, self.theirs))
        report.row(self.measure, *figures, report.figure(self.ours / self.theirs, "x"))


@dataclass
class Match:
    bench: Bench
    threads: bool

    def ours(self, tools: Sequence[Tool], folders: str = FRESH) -> Server:
        return Rappmcp(self.bench, tools, folders)

    def theirs(self, tools: Sequence[Tool]) -> Server:
        return FastMcp(self.bench, tools, self.threads)

    def both(self, tools: Sequence[Tool]) -> list[Server]:
        return [self.ours(tools), self.theirs(tools)]

    def all_three(self, tool: Tool) -> list[Server]:
        return [self.ours([tool]), self.ours([tool], REUSE), self.theirs([tool])]

    def start_times(self, *starts: tuple[Server, list[str]], is_first: bool = False) -> list[float]:
        def turn(server: Server, listed: list[str]) -> list[float]:
            if is_first:
                shutil.rmtree(server.folder / "home/.rappmcp/scans", ignore_errors=True)
            return [server.time_start(listed)]

        return medians([partial(turn, *start) for start in starts], self.bench.size(5, 1))

    def times_under_load(
        self, servers: Sequence[Server], listed: list[str], requests: Requests, connections: int
    ) -> list[float]:
        """The milliseconds for each answer, of a server that never waits for a request."""

        def turn(measure: Callable[[float], float]) -> list[float]:
            return [1000 / measure(self.bench.size(0.6, 0.3))]

        with ExitStack() as running:
            turns: list[Turn] = []
            for server in servers:
                token, listener = server.token(), running.enter_context(server.http())
                channels = [listener.connect(token) for _ in range(connections)]
                channels[0].ask(listing(listed))
                turns.append(partial(turn, partial(throughput, channels, requests)))
            return medians(turns, self.bench.size(7, 1))


def paced(match: Match) -> Iterator[Row]:
    """One folder has them all, as a real one would."""
    tools = {
        REQUESTS: "`requests`",
        PANDAS: "pandas",
        ECHO: "nothing",
        big("Big"): "`urllib.request`, in 20 KB of code",
    }
    with ExitStack() as running:
        channels = [running.enter_context(it.stdio())[0] for it in match.both(list(tools))]
        for channel in channels:
            channel.ask(listing(names(list(tools))))
        for tool, imported in tools.items():
            turns: list[Turn] = [
                partial(latencies, it, calls(tool.name), CALLS_A_TURN, SPACING_SECONDS)
                for it in channels
            ]
            samples = interleave(turns, match.bench.size(16, 3))
            measure = f"A fresh call, 10 ms apart, to a tool that imports {imported}, p50"
            yield Row(measure, "ms", *(percentile(each, 50) for each in samples))
            if tool is REQUESTS:
                yield Row("The same, p99", "ms", *(percentile(each, 99) for each in samples))


def model(match: Match) -> Iterator[Row]:
    slow = importing_on_each_call(MODEL)
    with ExitStack() as running:
        us, them = (running.enter_context(it.stdio())[0] for it in match.both([MODEL, slow]))
        turns: list[Turn] = [
            partial(latencies, channel, calls(tool.name), 10, SPACING_SECONDS)
            for channel, tool in ((us, MODEL), (them, MODEL), (us, slow))
        ]
        ours, theirs, unshared = medians(turns, match.bench.size(8, 1))
    yield Row("A fresh call to a tool that defines a pydantic model, p50", "ms", ours, theirs)
    yield Row("The same, against rappmcp importing on each call", "ms", ours, unshared)


def back_to_back(match: Match) -> Iterator[Row]:
    # A turn is long, so that spares made between turns do not flatter the figure.
    count = match.bench.size(200, 100)
    with ExitStack() as running:
        channels = [running.enter_context(it.stdio())[0] for it in match.all_three(ECHO)]
        turns: list[Turn] = [partial(latencies, it, calls(ECHO.name), count) for it in channels]
        fresh, kept, theirs = medians(turns, match.bench.size(7, 1))
    yield Row("Trivial calls back to back, fresh, p50", "ms", fresh, theirs)
    yield Row("The same with `reuse`", "ms", kept, theirs)


def http_calls(match: Match) -> Iterator[Row]:
    fresh, kept, theirs = match.times_under_load(
        match.all_three(ECHO), [ECHO.name], calls(ECHO.name), CONNECTIONS
    )
    measure = f"Time for a call under HTTP load, {CONNECTIONS} connections, fresh"
    yield Row(measure, "ms", fresh, theirs)
    yield Row("The same with `reuse`", "ms", kept, theirs)


def http_list(match: Match) -> Iterator[Row]:
    tools = echoes(100)
    request = listing(names(tools))
    times = match.times_under_load(match.both(tools), names(tools), lambda: request, CONNECTIONS)
    yield Row("Time for a `tools/list` of 100 tools under HTTP load", "ms", *times)


def cpu_bound(match: Match) -> Iterator[Row]:
    tool = spin()
    times = match.times_under_load(
        match.both([tool]), [tool.name], calls(tool.name, tool.suffix), 2
    )
    yield Row("Time for a CPU-bound call over HTTP, 2 in flight", "ms", *times)


def start(match: Match) -> Iterator[Row]:
    for count in (20, 300):
        tools = [big(f"Big{number}") for number in range(count)]
        starts = [(match.ours(tools), names(tools)), (match.theirs([ECHO]), [ECHO.name])]
        measure = f"First start to a complete list, {count} agents of 20 KB, against one tool"
        yield Row(measure, "ms", *match.start_times(*starts, is_first=True))
        yield Row("A second start", "ms", *match.start_times(*starts))


def start_stock(match: Match) -> Iterator[Row]:
    reviewer = Rappmcp(match.bench, [], 'extends = "stock:reviewer"')
    stock = json.loads(reviewer.run("tools", "--role=bench", "--json"))["tools"]
    if not {"read_file", "git_diff"} <= {tool["name"] for tool in stock}:
        raise Failure(f"the stock reviewer lists {stock}")
    ours, theirs = match.start_times(
        (reviewer, [tool["name"] for tool in stock]), (match.theirs([ECHO]), [ECHO.name])
    )
    yield Row("Start, the stock reviewer, against one tool", "ms", ours, theirs)


def memory(match: Match) -> Iterator[Row]:
    count = match.bench.size(1000, 100)

    # One at a time, since PSS would split the pages that the two share.
    def idle_megabytes(server: Server) -> float:
        with server.stdio() as (channel, pid):
            latencies(channel, calls(ECHO.name), count)
            time.sleep(0.5)
            return processes.pss_megabytes(pid)

    ours, theirs = map(idle_megabytes, match.both([ECHO]))
    measure = f"Memory (PSS of the whole process tree, idle, after {count:,} trivial calls)"
    yield Row(measure, "MB", ours, theirs)


CASES: dict[str, Callable[[Match], Iterator[Row]]] = {
    "paced": paced,
    "model": model,
    "back-to-back": back_to_back,
    "http-calls": http_calls,
    "http-list": http_list,
    "cpu-bound": cpu_bound,
    "start": start,
    "start-stock": start_stock,
    "memory": memory,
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
        report.header("Measure", "rappmcp", "FastMCP", "Ratio")
        for name in options.only:
            for row in CASES[name](match):
                row.show()


if __name__ == "__main__":
    main()
