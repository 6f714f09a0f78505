"""Measures what one tenant's files and load cost another, and prints Markdown tables.

Every answer is checked, and a wrong one exits 1.
"""

import http.client
import json
import multiprocessing
import os
import resource
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import cli, processes
from harness.bench import Bench
from harness.messages import PROTOCOL, Failure, calls, encode
from harness.report import figure, header, row
from harness.servers import LOOPBACK, STOP_SECONDS, Rappmcp
from harness.timing import SPACING_SECONDS, latencies, milliseconds_since, percentile
from harness.tools import ECHO, Tool, padded

ROLE = """folders = ["agents"]
commands = ["{worktree}/AGENTS.md"]
"""
TENANT = '[tenants.{0}]\nroles = ["bench"]\nworktrees = "{0}"\nenv_file = "{0}.env"\n'
HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
# Just under the 4 MiB of a message, and the 2 MiB of an AGENTS.md.
MESSAGE_BYTES = 4_190_000
AGENTS_MD_BYTES = 2_090_000
ZEROS = Tool("Zeros", "'{\"a\":[' + '0,' * 500_000 + '0]}'")
SENDERS = 4


@dataclass(frozen=True)
class Noisy:
    """The other tenant."""

    folder: Path
    port: int
    token: str

    def post(self, body: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection(LOOPBACK, self.port)
        authorization = {"Authorization": f"Bearer {self.token}", "MCP-Protocol-Version": PROTOCOL}
        connection.request("POST", "/mcp", body, HEADERS | authorization | headers)
        response = connection.getresponse()
        return response.status, response.read()

    def keep_calling(self, tool: str, **arguments: object) -> None:
        body = encode(1, "tools/call", name=tool, arguments={"text": "", **arguments})
        while True:
            status, answer = self.post(body, {"Mcp-Method": "tools/call", "Mcp-Name": tool})
            if status != 429 and b'"isError":false' not in answer[-200:]:
                raise Failure(f"{tool} answered {status} {answer[:300]!r}")

    def keep_saving(self, commands: int) -> None:
        words = "x" * (AGENTS_MD_BYTES // commands - 13)
        text = "".join(f"make t{number:06}{words}\n" for number in range(commands))
        while True:
            (self.folder / "draft").write_text(f"```sh\n{text}```\n")
            (self.folder / "draft").replace(self.folder / "noisy/AGENTS.md")
            self.post(encode(1, "tools/list"), {"Mcp-Method": "tools/list"})

    def block_env_file(self) -> None:
        (self.folder / "noisy.env").unlink()
        os.mkfifo(self.folder / "noisy.env")
        signal.pause()


# Each with the number of processes that do it.
NOISES: dict[str, tuple[Callable[[Noisy], object], int]] = {
    "Has a FIFO as its env file": (Noisy.block_env_file, 1),
    "Keeps saving 2 MB of AGENTS.md, with 1,000 commands": (lambda it: it.keep_saving(1000), 1),
    "The same, with 160,000": (lambda it: it.keep_saving(160_000), 1),
    "Sends 4 MB of text, 4 at a time": (
        lambda it: it.keep_calling(ECHO.name, padding="x" * MESSAGE_BYTES),
        SENDERS,
    ),
    "Sends 2 million zeros, 4 at a time": (
        lambda it: it.keep_calling(ECHO.name, padding=[0] * (MESSAGE_BYTES // 2)),
        SENDERS,
    ),
    "Gets 500,000 zeros, 4 at a time": (lambda it: it.keep_calling(ZEROS.name), SENDERS),
}


def make_noise(noise: Callable[[Noisy], object], noisy: Noisy) -> None:
    # The gateway stops first.
    with suppress(OSError, http.client.HTTPException):
        noise(noisy)


def health_times(port: int, count: int) -> list[float]:
    connection, samples = http.client.HTTPConnection(LOOPBACK, port, timeout=STOP_SECONDS), []
    for _ in range(count):
        started = time.perf_counter()
        connection.request("GET", "/healthz")
        if connection.getresponse().read() != b"ok\n":
            raise Failure("/healthz did not say ok")
        samples.append(milliseconds_since(started))
        time.sleep(SPACING_SECONDS)
    return samples


def time_to_stop(pid: int) -> float:
    started = time.perf_counter()
    os.kill(pid, signal.SIGTERM)
    while processes.stat(pid)[0] != "Z":
        if time.perf_counter() - started > STOP_SECONDS:
            raise Failure("SIGTERM did not end the gateway")
        time.sleep(0.005)
    return milliseconds_since(started)


def two_tenants(bench: Bench) -> Rappmcp:
    tenants = ["noisy", "quiet"]
    server = Rappmcp(bench, [ECHO, ZEROS], ROLE + "".join(map(TENANT.format, tenants)))
    server.environment["RAPPMCP_LOG"] = "off"
    for tenant in tenants:
        (server.folder / tenant).mkdir()
        (server.folder / f"{tenant}.env").touch()
    return server


def bystander(bench: Bench) -> None:
    header(
        "The other tenant",
        "Quiet p50",
        "p50",
        "p99",
        "p99 / quiet p50",
        "`/healthz` p99",
        "SIGTERM",
    )
    count, requests = bench.size(1000, 100), calls(ECHO.name)
    for name, (noise, copies) in NOISES.items():
        server = two_tenants(bench)
        with server.http() as listener:
            token = server.token("quiet")
            noisy = Noisy(server.folder, listener.port, server.token("noisy"))
            channel = listener.connect(token)
            quiet = median(latencies(channel, requests, count // 4, SPACING_SECONDS))
            fork = multiprocessing.get_context("fork")
            makers = [fork.Process(target=make_noise, args=(noise, noisy)) for _ in range(copies)]
            try:
                for maker in makers:
                    maker.start()
                samples = latencies(channel, requests, count, SPACING_SECONDS)
                health = percentile(health_times(listener.port, count // 4), 99)
                if not all(maker.is_alive() for maker in makers):
                    raise Failure(f"the noise ended early: {name}")
                stop = time_to_stop(listener.pid)
            finally:
                for maker in makers:
                    maker.kill()
        worst = percentile(samples, 99)
        times = [figure(it, "ms") for it in (quiet, median(samples), worst)]
        row(name, *times, figure(worst / quiet, "x"), figure(health, "ms"), figure(stop, "ms"))


def session(bench: Bench) -> None:
    header("Answers of 1 MB in one session", "Cap on data", "Peak RSS", "Time")
    tool, count, cap = padded(1_000_000), bench.size(5000, 300), 256 << 20
    server = Rappmcp(bench, [tool])
    with server.http() as listener:
        resource.prlimit(listener.pid, resource.RLIMIT_DATA, (cap, cap))
        connection = http.client.HTTPConnection(LOOPBACK, listener.port)
        headers = HEADERS | {"Authorization": f"Bearer {server.token()}"}

        def post(**message: object) -> bytes:
            connection.request("POST", "/mcp", json.dumps({"jsonrpc": "2.0", **message}), headers)
            response = connection.getresponse()
            headers.setdefault("Mcp-Session-Id", response.getheader("Mcp-Session-Id", ""))
            return response.read()

        client = {"name": "benchmark", "version": "1"}
        greeting = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        post(id=0, method="initialize", params=greeting)
        post(method="notifications/initialized")
        started = time.perf_counter()
        for number in range(1, count + 1):
            call = {"name": tool.name, "arguments": {"text": str(number)}}
            answer = post(id=number, method="tools/call", params=call)
            if json.dumps(f"{number}{tool.suffix}").encode() not in answer:
                raise Failure(f"call {number} was answered with {answer[:300]!r}")
        seconds = time.perf_counter() - started
        status = dict(
            it.split(":", 1) for it in processes.read(listener.pid, "status").splitlines()
        )
    peak = int(status["VmHWM"].split()[0]) / 1024
    row(f"{count:,}", f"{cap >> 20} MiB", figure(peak, "MiB"), figure(seconds, "s"))


CASES: dict[str, Callable[[Bench], None]] = {"bystander": bystander, "session": session}


def main() -> None:
    options = cli.parser(__doc__, CASES).parse_args()
    with cli.prepared(options) as bench:
        for name in options.only:
            CASES[name](bench)


if __name__ == "__main__":
    main()
