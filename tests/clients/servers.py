"""Starts servers on loopback, and learns their addresses from what they print."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
START_SECONDS = 60


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    log: Path

    def url(self, label: str = "listening on") -> str:
        deadline = time.monotonic() + START_SECONDS
        while not (found := re.search(rf"{label} (http://\S+)\n", self.log.read_text())):
            is_starting = self.process.poll() is None and time.monotonic() < deadline
            assert is_starting, f"the server never said `{label}`:\n{self.log.read_text()}"
            time.sleep(0.02)
        return found[1]


@contextmanager
def running(
    command: Sequence[str | Path], folder: Path, env: dict[str, str] | None = None
) -> Iterator[Server]:
    log = folder / "server.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output) as process,
    ):
        try:
            yield Server(process, log)
        finally:
            process.terminate()
            try:
                process.wait(START_SECONDS)
            finally:
                process.kill()


def http_gateway(folder: Path, *arguments: str | Path) -> AbstractContextManager[Server]:
    command = [REPOSITORY / "target/debug/rappmcp", "serve", "--http", "127.0.0.1:0", *arguments]
    env = {"HOME": str(folder / "home"), "RAPPMCP_OFFLINE": "1", "RAPPMCP_PYTHON": sys.executable}
    return running(command, folder, env)
