"""Private processes, mounts and network, which the kernel removes however the soak ends."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from harness.bench import REPOSITORY
from harness.messages import Failure

# Stays empty for everyone else.
SCRATCH = REPOSITORY / "target/soak"
ENTER = (
    "setpriv --pdeathsig KILL "
    "unshare --user --map-root-user --mount --net --pid --mount-proc --fork --kill-child"
).split()


def enter(script: list[str]) -> int:
    """Runs a Python script as the first process of new namespaces, and gives its exit status."""
    trial = subprocess.run([*ENTER, "true"], capture_output=True, text=True)
    if trial.returncode:
        raise Failure(
            "the soak needs user, mount, network and PID namespaces for a disk that it can fill "
            f"and for its mock hosts, and this machine refuses them ({trial.stderr.strip()}). "
            "Allow them, or run it as root"
        )
    return subprocess.run([*ENTER, sys.executable, *script]).returncode


def check_inside() -> None:
    """A new network has no interface that is up."""
    if os.getpid() != 1 or subprocess.check_output(["ip", "-brief", "address", "show", "up"]):
        raise Failure("the soak runs only in namespaces of its own; leave out --inside")


def mount_disk(folder: Path, size: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "soak", folder], check=True)


def make_network(addresses: Mapping[str, str]) -> None:
    """Afterwards these names and loopback are all that there is."""
    commands = ["link set lo up", *(f"address add {it} dev lo" for it in addresses.values())]
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands) + "\n", text=True, check=True)
    hosts = {"localhost": "127.0.0.1", **addresses}
    files = {
        "hosts": "".join(f"{address} {name}\n" for name, address in hosts.items()),
        # Any other source of names could be a service outside.
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    }
    for name, text in files.items():
        (SCRATCH / name).write_text(text)
        subprocess.run(["mount", "--bind", SCRATCH / name, f"/etc/{name}"], check=True)
