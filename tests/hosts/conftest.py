"""Run these with `.ci/run hosts`, which provides the clients, and namespaces for mock hosts."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from internet import Internet

from gateway import KEY, Machine, Site

MACHINES = [Machine(is_root, abi) for is_root in (True, False) for abi in ("4", "6", "newest")]
# Before ABI 4, Landlock knows nothing of the network.
MACHINES.append(Machine(is_root=False, abi="2", spawns=True))


def scratch(cleanup):
    """Unlike pytest's own folders, another user can get to it."""
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="rappmcp-hosts-")))
    folder.chmod(0o755)
    return folder


@pytest.fixture(scope="session")
def internet():
    with ExitStack() as cleanup:
        yield Internet(scratch(cleanup))


def sites(internet, machine):
    with ExitStack() as cleanup:
        site = Site(scratch(cleanup), internet, machine, cleanup)
        yield site
        for name in ("log", "audit.jsonl"):
            assert not (site.folder / name).exists() or KEY not in (site.folder / name).read_text()


@pytest.fixture(scope="module", params=MACHINES, ids=str)
def everywhere(internet, request):
    """A site that a module's tests share, on each kind of machine."""
    yield from sites(internet, request.param)


@pytest.fixture
def site(internet):
    yield from sites(internet, Machine(is_root=False, abi="6"))


@pytest.fixture(autouse=True)
def forget_earlier_tests(internet):
    internet.take()
