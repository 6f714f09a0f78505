"""Private processes and mounts, which the kernel removes however the soak ends."""

import os
import subprocess
import sys
from pathlib import Path

from harness.bench import REPOSITORY
from harness.messages import Failure

# Stays empty for everyone else.
SCRATCH = REPOSITORY / "target/soak"
ENTER = (
    "setpriv --pdeathsig KILL "
    "unshare --user --map-root-user --mount --pid --mount-proc --fork --kill-child"
).split()


def enter(script: list[str]) -> int:
    """Runs a Python script as the first process of new namespaces, and gives its exit status."""
    trial = subprocess.run([*ENTER, "true"], capture_output=True, text=True)
    if trial.returncode:
        raise Failure(
            "the soak needs user, mount and PID namespaces for a disk that it can fill, and this "
            f"machine refuses them ({trial.stderr.strip()}). Allow them, or run it as root"
        )
    return subprocess.run([*ENTER, sys.executable, *script]).returncode


def mount_disk(folder: Path, size: int) -> None:
    if os.getpid() != 1:
        raise Failure("the soak mounts only in namespaces of its own; leave out --inside")
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "soak", folder], check=True)
