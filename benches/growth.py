"""Measures how rappmcp's costs grow with the job, and prints Markdown tables.

Every answer is checked, and a wrong one exits 1.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from statistics import median

from harness import cli, processes
from harness.bench import Bench
from harness.channels import Channel
from harness.messages import Incomplete, asking, calls, listing
from harness.report import figure, header, row
from harness.rescans import DEPENDENTS, Rescans, counted
from harness.servers import FRESH, Rappmcp
from harness.timing import SPACING_SECONDS, latencies, milliseconds_since, percentile, until_listed
from harness.tools import ECHO, Tool, echoes, names, padded, write_agents

COLD_TENANTS = 5
# Long enough for spares to be made, and for finished processes to go.
REST_SECONDS = 1


def call_time(bench: Bench, channel: Channel, tool: Tool) -> float:
    requests = calls(tool.name, tool.suffix)
    latencies(channel, requests, 3, SPACING_SECONDS)
    return median(latencies(channel, requests, bench.size(100, 10), SPACING_SECONDS))


def agents(bench: Bench) -> None:
    header(
        "Agents",
        "First start to a complete list",
        "Call, p50",
        "Scans after editing one agent",
        f"Scans after editing a module that {DEPENDENTS} import",
    )
    for count in bench.size([30, 300, 3000], [30, 300]):
        tools = [ECHO, *counted(count - 1)]
        server = Rappmcp(bench, tools)
        rescans = Rescans(server, tools)
        started = time.perf_counter()
        with server.stdio() as (channel, _):
            start = until_listed(channel, names(tools), started)
            row(
                f"{count:,}",
                figure(start, "ms"),
                figure(call_time(bench, channel, ECHO), "ms"),
                rescans.after_editing_an_agent(channel),
                rescans.after_editing_the_module(),
            )


def tenants(bench: Bench) -> None:
    header(
        "Tenants",
        "Start to listening",
        "Idle processes, with the gateway",
        "Idle PSS",
        "A cold tenant's first call, p50",
        "Its later calls, p50",
    )
    for count in bench.size([10, 100, 1000], [10, 100]):
        # Each has a tool of its own, so that an answer from another tenant's folder is wrong.
        own = {
            f"t{n}": replace(ECHO, answer=f"text + 't{n}'", suffix=f"t{n}") for n in range(count)
        }
        tables = "".join(f'[tenants.{tenant}]\nroles = ["bench"]\n' for tenant in own)
        server = Rappmcp(bench, [], 'folders = ["agents/{tenant}"]\n' + tables)
        for tenant, tool in own.items():
            write_agents(server.agents / tenant, [tool])
        tokens = {tenant: server.token(tenant) for tenant in list(own)[-COLD_TENANTS:]}
        started = time.perf_counter()
        with server.http() as listener:
            start = milliseconds_since(started)
            time.sleep(REST_SECONDS)
            idle = len(processes.tree(listener.pid))
            megabytes = processes.pss_megabytes(listener.pid)
            cold, warm = [], []
            for tenant, token in tokens.items():
                requests = calls(ECHO.name, own[tenant].suffix)
                first, *later = latencies(listener.connect(token), requests, 20, SPACING_SECONDS)
                cold.append(first)
                warm += later
        times = [figure(median(samples), "ms") for samples in (cold, warm)]
        row(f"{count:,}", figure(start, "ms"), idle, figure(megabytes, "MB"), *times)


def rotation(bench: Bench) -> None:
    header("Tenants that call in turn, an agent and then `read_file`", "Call, p50", "p99", "PSS")
    for count in bench.size([10, 200], [10, 70]):
        every = [f"t{number}" for number in range(count)]
        tables = "".join(
            f'[tenants.{it}]\nroles = ["bench"]\nworktrees = "trees/{it}"\n' for it in every
        )
        server = Rappmcp(bench, [ECHO], f'{FRESH}\nworkspace = ["read_file"]\n{tables}')
        for tenant in every:
            (tree := server.folder / "trees" / tenant).mkdir(parents=True)
            (tree / "note").write_text(tenant)
        tokens = {tenant: server.token(tenant) for tenant in every}
        with server.http() as listener:
            samples: list[float] = []
            for lap in range(1 + bench.size(1000, 200) // count):
                for tenant, token in tokens.items():
                    with ExitStack() as connection:
                        channel = replace(listener, connections=connection).connect(token)
                        for request in (
                            calls(ECHO.name),
                            asking("read_file", {"path": "note"}, tenant),
                        ):
                            taken = latencies(channel, request, 1, SPACING_SECONDS)
                            samples += taken if lap else []
            megabytes = processes.pss_megabytes(listener.pid)
        times = [figure(percentile(samples, rank), "ms") for rank in (50, 99)]
        row(count, *times, figure(megabytes, "MB"))


def results(bench: Bench) -> None:
    header("Result", "Call, p50", "For each KB")
    tools = {kilobytes: padded(kilobytes * 1000) for kilobytes in (1, 10, 100, 1000)}
    with Rappmcp(bench, list(tools.values())).stdio() as (channel, _):
        for kilobytes, tool in tools.items():
            each = call_time(bench, channel, tool)
            row(f"{kilobytes:,} KB", figure(each, "ms"), figure(each * 1000 / kilobytes, "µs"))


def list_on_all(channels: list[Channel], listed: list[str], started: float) -> None:
    request = listing(listed)
    for channel in channels:
        channel.send(request)
    for channel in channels:
        try:
            request.check(channel.wait())
        except Incomplete:
            until_listed(channel, listed, started)


def children(bench: Bench) -> None:
    header(
        "Servers started at once on stdio, 20 agents each",
        "Until all have listed and answered a call",
        "For each",
        "Idle processes",
        "Idle PSS for each",
    )
    tools = echoes(20)
    server = Rappmcp(bench, tools)
    server.time_start(names(tools))
    for count in bench.size([1, 10, 50], [1, 5]):
        with ExitStack() as running:
            started = time.perf_counter()
            servers = [running.enter_context(server.stdio()) for _ in range(count)]
            list_on_all([channel for channel, _ in servers], names(tools), started)
            request = calls(tools[0].name)()
            for channel, _ in servers:
                channel.send(request)
            for channel, _ in servers:
                request.check(channel.wait())
            elapsed = milliseconds_since(started)
            time.sleep(REST_SECONDS)
            pids = [pid for _, pid in servers]
            row(
                count,
                figure(elapsed, "ms"),
                figure(elapsed / count, "ms"),
                len(processes.tree(*pids)),
                figure(processes.pss_megabytes(*pids) / count, "MB"),
            )


def idle(bench: Bench) -> None:
    seconds = bench.size(30, 2)
    header("Agents in an idle folder", f"CPU time of the whole tree in {seconds} s", "Of one core")
    tools = echoes(300)
    with Rappmcp(bench, tools).stdio() as (channel, pid):
        until_listed(channel, names(tools), time.perf_counter())
        channel.ask(calls(tools[0].name)())
        time.sleep(REST_SECONDS)
        before = processes.cpu_milliseconds(pid)
        time.sleep(seconds)
        used = processes.cpu_milliseconds(pid) - before
        # A server that had died would have used nothing too.
        channel.ask(calls(tools[0].name)())
    spent = f"{used:.0f} ms, in ticks of {processes.TICK_MILLISECONDS:.0f} ms"
    row(len(tools), spent, f"{used / 1000 / seconds:.2%}")


CASES: dict[str, Callable[[Bench], None]] = {
    "agents": agents,
    "tenants": tenants,
    "rotation": rotation,
    "results": results,
    "children": children,
    "idle": idle,
}


def main() -> None:
    options = cli.parser(__doc__, CASES).parse_args()
    with cli.prepared(options) as bench:
        for name in options.only:
            CASES[name](bench)


if __name__ == "__main__":
    main()
