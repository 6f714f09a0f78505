"""What a process and its descendants cost, from /proc."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

# Positions in /proc/PID/stat, counted from after the name.
PARENT = 1
OWN_AND_REAPED_TICKS = slice(11, 15)
TICK_MILLISECONDS = 1000 / os.sysconf("SC_CLK_TCK")


def tree(*roots: int) -> list[int]:
    children = defaultdict(list)
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        if fields := stat(pid):
            children[int(fields[PARENT])].append(pid)
    found = list(roots)
    for pid in found:
        found += children[pid]
    return found


def pss_megabytes(*roots: int) -> float:
    lines = (line for pid in tree(*roots) for line in read(pid, "smaps_rollup").splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) * 1024 / 1e6


def cpu_milliseconds(root: int) -> float:
    ticks = sum(int(field) for pid in tree(root) for field in stat(pid)[OWN_AND_REAPED_TICKS])
    return ticks * TICK_MILLISECONDS


def stat(pid: int) -> list[str]:
    return read(pid, "stat").rpartition(")")[2].split()


def read(pid: int, name: str) -> str:
    """Empty for a process that has ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    return ""
