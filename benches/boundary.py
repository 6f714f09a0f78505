"""Measures what `run`, `hide` and the broker's work on files cost, and prints a Markdown table.

A wrong answer exits 1.
"""

import json
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness import cli
from harness.bench import Bench
from harness.messages import calls
from harness.report import figure, header, row
from harness.servers import Rappmcp
from harness.timing import SPACING_SECONDS, Turn, latencies, medians, milliseconds_since
from harness.tools import ECHO

ROLE = 'folders = ["agents"]\n'
HIDE = 'hide = [".env", ".env.*", "!.env.example", "secrets/"]'
PER_FOLDER = 10
TIMED = """
import json, os, time
path = os.environ["TMPDIR"] + "/file"
open(path, "w").close()
samples = []
for _ in range(200):
    started = time.perf_counter()
    {step}
    samples.append((time.perf_counter() - started) * 1000)
print(json.dumps(samples))
"""


def compare(title: str, turns: list[Turn], rounds: int) -> None:
    without, held = medians(turns, rounds)
    row(title, *(figure(it, "ms") for it in (without, held, held - without)))


def plant(worktree: Path, files: int) -> None:
    """Ten files and up to ten folders in each, with an env file at the top and one far down."""
    for number in range(files // PER_FOLDER):
        folder = worktree.joinpath(*str(number))
        folder.mkdir(parents=True, exist_ok=True)
        for name in range(PER_FOLDER):
            (folder / f"file{name}.py").touch()
    for env in (worktree / ".env", folder / ".env"):
        env.write_text("API_KEY=not-a-real-key")


def run_true(title: str, role: str, files: int, bench: Bench) -> None:
    server = Rappmcp(bench, [ECHO], role)
    if files:
        plant(server.worktree, files)

    def timed(*words: str) -> list[float]:
        started = time.perf_counter()
        subprocess.run(words, cwd=server.worktree, env=server.environment, check=True)
        return [milliseconds_since(started)]

    confined = partial(timed, server.binary, "run", "--role=bench", "--", "true")
    compare(title, [partial(timed, "true"), confined], bench.size(60, 3))


def hidden_call(files: int, bench: Bench) -> None:
    with ExitStack() as running:
        turns: list[Turn] = []
        for role in (ROLE, ROLE + HIDE):
            server = Rappmcp(bench, [ECHO], role)
            plant(server.worktree, files)
            channel, _ = running.enter_context(server.stdio())
            turns.append(partial(latencies, channel, calls(ECHO.name), 50, SPACING_SECONDS))
        compare(f"A call with `hide`, among {files:,} files", turns, bench.size(10, 2))


def brokered(title: str, step: str, role: str, bench: Bench) -> None:
    def timed(server: Rappmcp) -> list[float]:
        code = TIMED.format(step=step)
        printed = server.run("run", "--role=bench", "--", str(bench.python), "-c", code)
        return list(json.loads(printed))

    grants = f'path = ["{bench.python.parent}", "{bench.python.resolve().parent}"]\n'
    servers = [Rappmcp(bench, [ECHO], it) for it in ('level = "everything"', grants + role)]
    compare(title, [partial(timed, server) for server in servers], bench.size(10, 2))


OPEN = "os.close(os.open(path, os.O_RDONLY))"
OWN_PROC = 'read = ["/proc/self"]\n'
CASES: dict[str, Callable[[Bench], None]] = {
    "run": partial(run_true, "`run -- true`, against `true`", "", 0),
    "run-hosts": partial(run_true, "The same under a host list", 'network = ["self"]', 0),
    "run-hide": partial(run_true, "The same with `hide`, among 100,000 files", HIDE, 100_000),
    "hide-small": partial(hidden_call, 1_000),
    "hide-large": partial(hidden_call, 100_000),
    "chmod": partial(brokered, "One `chmod`", "os.chmod(path, 0o600)", ""),
    "open": partial(brokered, "One `open`", OPEN, ""),
    "open-proc": partial(brokered, "The same with `/proc/self`", OPEN, OWN_PROC),
    "open-hosts": partial(
        brokered, "The same with a host list too", OPEN, OWN_PROC + 'network = ["self"]'
    ),
}


def main() -> None:
    options = cli.parser(__doc__, CASES).parse_args()
    with cli.prepared(options) as bench:
        header("Measure, p50", "Without", "With", "Added")
        for name in options.only:
            CASES[name](bench)


if __name__ == "__main__":
    main()
