"""Measures what a host list and a secret cost a tool, and prints a Markdown table.

The host is a mock in a network namespace of its own. A wrong answer or key exits 1.
"""

import json
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from harness import cli, mock_host
from harness.bench import Bench
from harness.channels import Channel
from harness.messages import Failure, Request, calls, encode, ids, result_of
from harness.mock_host import ADDRESS, KEY, TCP_PORT
from harness.report import figure, header, row
from harness.servers import Rappmcp
from harness.timing import SPACING_SECONDS, latencies, medians
from harness.tools import ECHO, Tool

OPEN = 'folders = ["agents"]\nread = ["{certificate}"]\npass_env = ["TOKEN", "SSL_CERT_FILE"]'
LISTED = f"""folders = ["agents"]
network = ["{ADDRESS}:{TCP_PORT}"]
secrets.TOKEN.hosts = ["{ADDRESS}"]
"""
BULK_MB = 200

# Each function does one thing, and checks it.
PRELUDE = f"""
import http.client, json, os, socket, ssl, time

def connection():
    with socket.create_connection(({ADDRESS!r}, {TCP_PORT})) as host:
        host.sendall(b"GIVE 1\\n")
        assert host.recv(1) == b"x"

def drain(source, size):
    buffer = bytearray(1 << 18)
    while size:
        got = source.readinto(buffer)
        assert got
        size -= got

def download():
    with socket.create_connection(({ADDRESS!r}, {TCP_PORT})) as host:
        host.sendall(b"GIVE {BULK_MB}000000\\n")
        drain(host.makefile("rb", 0), {BULK_MB}_000_000)

def upload():
    with socket.create_connection(({ADDRESS!r}, {TCP_PORT})) as host:
        host.sendall(b"TAKE {BULK_MB}000000\\n")
        piece = bytes(1_000_000)
        for _ in range({BULK_MB}):
            host.sendall(piece)
        assert host.recv(1) == b"x"

def kept_request(size=1):
    kept.request("GET", f"/{{size}}", headers={{"Authorization": os.environ["TOKEN"]}})
    response = kept.getresponse()
    assert response.status == 200
    drain(response, size)

def request():
    kept.close()
    kept_request()

def secret_download():
    kept_request({BULK_MB}_000_000)

def timed(name, count):
    global kept
    kept = http.client.HTTPSConnection({ADDRESS!r}, context=ssl.create_default_context())
    samples = []
    for _ in range(int(count)):
        started = time.perf_counter()
        globals()[name]()
        samples.append((time.perf_counter() - started) * 1000)
    return json.dumps(samples)
"""
TIMER = Tool("Timer", "timed(*text.split())", prelude=PRELUDE)


def timed_inside(step: str, count: int, channel: Channel) -> list[float]:
    """The milliseconds that each of `count` steps took, by the tool's own clock."""
    number, samples = next(ids), []

    def check(reply: bytes) -> None:
        result = result_of(reply, number)
        if result.get("isError") or len(result["content"]) != 1:
            raise Failure(f"{step} was answered with {reply[:500]!r}")
        samples.extend(json.loads(result["content"][0]["text"]))

    body = encode(number, "tools/call", name=TIMER.name, arguments={"text": f"{step} {count}"})
    channel.ask(Request(body, b"", check))
    return samples


def timed_calls(pause: float, channel: Channel) -> list[float]:
    return latencies(channel, calls(ECHO.name), 50, pause)


@dataclass(frozen=True)
class Case:
    title: str
    turn: Callable[[Channel], list[float]]
    is_bulk: bool = False


CASES = {
    "paced": Case(
        "A call that opens no socket, 10 ms apart", partial(timed_calls, SPACING_SECONDS)
    ),
    "back-to-back": Case("The same, back to back", partial(timed_calls, 0)),
    "connection": Case("Connect, one exchange, close", partial(timed_inside, "connection", 50)),
    "request": Case("HTTPS with a key, new connection", partial(timed_inside, "request", 20)),
    "kept": Case("The same, kept connection", partial(timed_inside, "kept_request", 50)),
    "download": Case("Download", partial(timed_inside, "download", 1), True),
    "upload": Case("Upload", partial(timed_inside, "upload", 1), True),
    "masked": Case("Download with a key", partial(timed_inside, "secret_download", 1), True),
}


def measure(bench: Bench, names: list[str]) -> None:
    with ExitStack() as running:
        certificate, channels = running.enter_context(mock_host.serving(bench.new_folder())), []
        for role in (OPEN.format(certificate=certificate), LISTED):
            server = Rappmcp(bench, [ECHO, TIMER], role)
            server.environment |= {"TOKEN": KEY, "SSL_CERT_FILE": str(certificate)}
            channels.append(running.enter_context(server.stdio())[0])
        header(
            "Measure, p50", "`network = true`", "Host list and secret", "Added", "Ratio of times"
        )
        for case in map(CASES.__getitem__, names):
            rounds = bench.size(8 if case.is_bulk else 30, 2)
            plain, listed = medians([partial(case.turn, it) for it in channels], rounds)
            if case.is_bulk:
                cells = [*(figure(BULK_MB * 1000 / it, "MB/s") for it in (plain, listed)), ""]
            else:
                cells = [figure(it, "ms") for it in (plain, listed, listed - plain)]
            row(case.title, *cells, figure(listed / plain, "x"))


def main() -> None:
    options = cli.parser(__doc__, CASES).parse_args()
    with cli.prepared(options) as bench:
        mock_host.leave_the_network()
        measure(bench, options.only)


if __name__ == "__main__":
    main()
