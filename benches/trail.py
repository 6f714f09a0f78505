"""Measures `log` and the console on an audit trail of a million lines, as a Markdown table.

Exits 1 if either counts the calls wrongly.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from pathlib import Path
from typing import Any

from harness import cli, report
from harness.bench import build_release

DAY = 86_400
# A margin keeps a call from leaving the last day while it is measured.
MARGIN = 600
CONFIG = 'audit.path = "audit.jsonl"\n[roles.reviewer]\n'


def write_trail(path: Path, lines: int, days: int) -> int:
    """Each call has two lines, as the gateway writes them. Gives the calls of the last day."""
    chance, now, recent = random.Random(1), time.time(), 0
    calls = lines // 2
    with path.open("w") as trail:
        for number in range(calls):
            age = (days * DAY - MARGIN) * (1 - number / calls)
            age += 2 * MARGIN if abs(age - DAY) < MARGIN and days > 1 else 0
            recent += age < DAY
            line: dict[str, object] = {
                "v": 1,
                "time": time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(now - age)),
                "event": "start",
                "call_id": str(uuid.UUID(int=chance.getrandbits(128))),
                "tenant": "default",
                "role": "reviewer",
                "issuer": "https://id.example",
                "subject": f"agent-{chance.randrange(50)}",
                "task_id": None,
                "session_id": None,
                "delegated_by": [],
                "tool": chance.choice(["read_file", "search_files", "git_diff", "run_tests"]),
                "source_sha256": f"{chance.getrandbits(256):064x}",
                "arguments_sha256": f"{chance.getrandbits(256):064x}",
                "trace_id": None,
                "worktree": "/srv/app",
                "reason": None,
                "outcome": None,
                "duration_ms": None,
            }
            end = line | {"event": "end", "outcome": "ok", "duration_ms": chance.randrange(500)}
            trail.writelines(json.dumps(it, separators=(",", ":")) + "\n" for it in (line, end))
    return recent


def measure_log(binary: Path, env: dict[str, str], flags: list[str]) -> tuple[float, int, bytes]:
    """Gives the seconds, the peak memory in KiB, and what it printed."""
    with tempfile.TemporaryFile() as printed:
        began = time.perf_counter()
        process = subprocess.Popen([binary, "log", "--since=1d", *flags], env=env, stdout=printed)
        peak = 0
        while process.poll() is None:
            peak = peak_memory(process.pid) or peak
            time.sleep(0.01)
        seconds = time.perf_counter() - began
        printed.seek(0)
        return seconds, peak, printed.read()


def peak_memory(pid: int) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), 0)


def ask(url: str, token: str = "", body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Authorization": f"Bearer {token}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        return json.load(answer)


def measure_page(binary: Path, env: dict[str, str]) -> list[tuple[float, int, int]]:
    """For the first request and the next: the seconds, the peak memory, and the calls counted."""
    command: list[str | Path] = [binary, "console"]
    with subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as console:
        try:
            assert console.stdout
            page, link = console.stdout.readline().strip().split("#link/")
            token, found = ask(f"{page}api/sign-in/link", body={"link": link})["token"], []
            for _ in range(2):
                began = time.perf_counter()
                steps = ask(f"{page}api/activity?since=1d", token)["steps"]
                calls = sum(tally["calls"] for _, tally in steps)
                found.append((time.perf_counter() - began, peak_memory(console.pid), calls))
            return found
        finally:
            console.terminate()


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--binary", type=cli.executable, help="measure this instead of building one")
    flags.add_argument("--lines", type=int, default=1_000_000)
    options = flags.parse_args()
    binary = options.binary or build_release()
    report.header("The trail spans", "Calls in the last day", "Reader", "Time", "Peak memory")
    for days in (30, 1):
        with tempfile.TemporaryDirectory(prefix="rappmcp-bench-") as scratch:
            config = Path(scratch, "rappmcp.toml")
            config.write_text(CONFIG)
            env = {"HOME": scratch, "RAPPMCP_CONFIG": str(config), "RAPPMCP_OFFLINE": "1"}
            env["PATH"] = os.environ["PATH"]
            recent = write_trail(config.with_name("audit.jsonl"), options.lines, days)
            seconds, peak, table = measure_log(binary, env, [])
            rows = {"`log`": (seconds, peak, table.count(b"\n") - 1)}
            seconds, peak, summary = measure_log(binary, env, ["--summary", "--json"])
            rows["`log --summary`"] = seconds, peak, sum(it["calls"] for it in json.loads(summary))
            rows["The page"], rows["Its next refresh"] = measure_page(binary, env)
            for reader, (seconds, peak, calls) in rows.items():
                if calls != recent:
                    sys.exit(f"error: {reader} counted {calls} calls, and there are {recent}")
                figures = report.figure(seconds, "s"), report.figure(peak / 1024, "MiB")
                report.row(f"{days} d", f"{recent:,}", reader, *figures)


if __name__ == "__main__":
    main()
