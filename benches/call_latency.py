"""Times a trivial call through the gateway against starting an interpreter for it.

    cargo build --release && python3 benches/call_latency.py

Both run the same agent file, which has the imports that real agents usually have. They take
turns, so that load on the machine falls on both, and every answer is checked. Exits 1 when calls
that arrive 10 ms apart are less than 30 times faster than a new interpreter.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from stdio_client import connect

REQUIRED_RATIO = 30
WARM_UP_CALLS = 3
# Lets the work that follows a reply finish before the next contender is timed.
SETTLE_SECONDS = 0.05
RELEASE_BINARY = Path(__file__).resolve().parents[1] / "target/release/rappmcp"

AGENT = """
import datetime, hashlib, json, logging, pathlib, re, subprocess, urllib.request

class EchoAgent:
    name = "Echo"
    metadata = {
        "name": "Echo",
        "description": "Returns its text.",
        "parameters": {"type": "object", "properties": {"text": {"type": "string"}}},
    }

    def perform(self, text):
        return text

if __name__ == "__main__":
    print(EchoAgent().perform(**json.loads(input())), end="")
"""


@dataclass
class Contender:
    label: str
    echo: Callable[[str], str]
    calls_per_round: int
    pause_seconds: float = 0
    milliseconds: list[float] = field(default_factory=list)

    def timed_call(self) -> float:
        text = uuid.uuid4().hex
        started = time.perf_counter()
        answer = self.echo(text)
        elapsed = time.perf_counter() - started
        if answer != text:
            raise RuntimeError(f"{self.label}: sent {text!r} and got {answer!r}")
        return elapsed * 1000

    def run_round(self) -> None:
        time.sleep(SETTLE_SECONDS)
        for _ in range(self.calls_per_round):
            self.milliseconds.append(self.timed_call())
            if self.pause_seconds:
                time.sleep(self.pause_seconds)

    def percentile(self, rank: int) -> float:
        return statistics.quantiles(self.milliseconds, n=100, method="inclusive")[rank - 1]


def race(contenders: list[Contender], rounds: int) -> None:
    for contender in contenders:
        for _ in range(WARM_UP_CALLS):
            contender.timed_call()
    for _ in range(rounds):
        for contender in contenders:
            contender.run_round()


def report(contenders: list[Contender], baseline: Contender) -> None:
    print(f"Python {platform.python_version()}, {platform.platform()}, {os.cpu_count()} cores\n")
    print(f"{'':28}{'calls':>6}{'p50 ms':>9}{'p95 ms':>9}{'faster':>9}")
    for each in contenders:
        median, tail = each.percentile(50), each.percentile(95)
        ratio = baseline.percentile(50) / median
        print(f"{each.label:28}{len(each.milliseconds):6}{median:9.2f}{tail:9.2f}{ratio:8.1f}x")


def measure(binary: Path, scratch: Path, rounds: int) -> float:
    """Prints the table, and returns how many times faster the spaced calls were."""
    agent = scratch / "agents/echo_agent.py"
    agent.parent.mkdir()
    agent.write_text(AGENT)
    config = scratch / "rappmcp.toml"
    config.write_text('data_dir = "data"\n[roles.bench]\nfolders = ["agents"]\n')
    command = [str(binary), "serve", f"--config={config}", "--role=bench"]
    settings = {"RAPPMCP_PYTHON": sys.executable, "RAPPMCP_OFFLINE": "1", "RAPPMCP_LOG": "warn"}

    def through_interpreter(text: str) -> str:
        arguments = json.dumps({"text": text})
        return subprocess.check_output([sys.executable, agent], input=arguments, text=True)

    with connect(command, os.environ | settings) as client:

        def through_gateway(text: str) -> str:
            return client.call("Echo", {"text": text})

        baseline = Contender("a new interpreter", through_interpreter, calls_per_round=2)
        spaced = Contender("rappmcp, 10 ms apart", through_gateway, 20, pause_seconds=0.01)
        contenders = [baseline, spaced, Contender("rappmcp, back to back", through_gateway, 20)]
        race(contenders, rounds)
    report(contenders, baseline)
    return baseline.percentile(50) / spaced.percentile(50)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, default=RELEASE_BINARY)
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"{options.binary} is missing; run `cargo build --release`")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    with tempfile.TemporaryDirectory() as scratch:
        ratio = measure(options.binary.resolve(), Path(scratch), options.rounds)
    if ratio < REQUIRED_RATIO:
        sys.exit(f"\n{ratio:.1f} times faster is short of {REQUIRED_RATIO}")


if __name__ == "__main__":
    main()
