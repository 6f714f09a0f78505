"""Markdown tables, printed a row at a time."""

import os
import platform
import subprocess
from pathlib import Path

from .bench import Bench

VERSIONS = """
import importlib.metadata, platform
print(f"Python {platform.python_version()}, FastMCP {importlib.metadata.version('fastmcp')}")
"""


def header(*columns: str) -> None:
    print()
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def figure(value: float, unit: str = "") -> str:
    digits = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{digits} {unit}".strip()


def machine(bench: Bench) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    ours = subprocess.check_output([bench.binary, "--version"], text=True).strip()
    theirs = subprocess.check_output([bench.python, "-c", VERSIONS], text=True).strip()
    return (
        f"{next(models, platform.machine())}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory:.0f} GiB, Linux {platform.release()}; {ours}, {theirs}."
    )
