"""Run these with `.ci/run programs`, which provides the programs and an empty network."""

import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from desk import Desk

MACHINES = {"root-newest": (True, "newest"), "user-abi-4": (False, "4")}


@pytest.fixture(scope="session", autouse=True)
def loopback():
    links = subprocess.check_output(["ip", "-brief", "address"], text=True)
    assert "UP" not in links, "these tests need a network namespace of their own"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


@pytest.fixture(params=MACHINES.values(), ids=MACHINES)
def desk(request):
    with ExitStack() as cleanup:
        # Short, since programs make sockets deep inside it.
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="")))
        folder.chmod(0o755)
        yield Desk(folder, cleanup, *request.param)
