"""The gateway's process, and what it holds."""

import asyncio
import os
import re
import resource
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from harness.messages import Failure
from harness.processes import PARENT, read, stat, tree

from .evidence import Holdings
from .ledger import LOG
from .namespaces import SCRATCH
from .site import Site

# The gateway raises its soft limit as far as the hard one, and keeps a worker for every eight.
DESCRIPTOR_LIMIT = 4096
PATIENCE_SECONDS = 90


class Gateway:
    def __init__(self, site: Site) -> None:
        self.trail = site.trail
        limited = ["prlimit", f"--nofile=256:{DESCRIPTOR_LIMIT}", str(site.binary)]
        command = [*limited, "serve", "--http=127.0.0.1:0", "--scan-timeout=60"]
        with LOG.open("ab") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stderr=log, cwd=SCRATCH, env=site.environment
            )
        self.pid = self.process.pid

    async def port(self) -> int:
        def found() -> list[str]:
            if self.process.poll() is not None:
                raise Failure(f"the gateway did not start: {LOG.read_text()}")
            return re.findall(r"listening on http://[\d.]+:(\d+)/", LOG.read_text())

        if not await until(found):
            raise Failure("the gateway did not start listening")
        return int(found()[0])

    def holdings(self) -> Holdings:
        """Processes are all in the namespace but the soak, so one that got away counts too."""
        targets = self.descriptors()
        # The trail is opened twice at the first call, and stays open.
        descriptors = len(targets) - min(targets.count(str(self.trail.resolve())), 2)
        kilobytes = re.findall(r"(?:RssAnon|VmSwap):\s*(\d+)", read(self.pid, "status"))
        megabytes = sum(map(int, kilobytes)) * 1024 / 1e6
        return Holdings(len(tree(os.getpid())) - 1, descriptors, megabytes, tuple(targets))

    def descriptors(self) -> list[str]:
        targets = []
        for link in Path(f"/proc/{self.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                targets.append(os.readlink(link))
        return targets

    def limit(self, descriptors: int) -> None:
        resource.prlimit(self.pid, resource.RLIMIT_NOFILE, (descriptors, DESCRIPTOR_LIMIT))

    def keepers(self) -> dict[int, int]:
        """Each keeper's oldest child: a fork server, an upstream server or a built-in tool."""
        keepers = {}
        for pid in tree(self.pid):
            is_ours = stat(pid)[PARENT : PARENT + 1] == [str(self.pid)]
            children = read(pid, f"task/{pid}/children").split()
            if is_ours and children and read(pid, "comm") == "rappmcp-keeper\n":
                keepers[pid] = int(children[0])
        return keepers


def sleepers() -> int:
    return sum(read(pid, "comm") == "sleep\n" for pid in tree(os.getpid()))


async def until(
    condition: Callable[[], object], seconds: float = PATIENCE_SECONDS, pause: float = 0.05
) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(pause)
    return True
