"""Run these with `.ci/run cluster`, which provides nginx and Redis."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from deployment import PASSWORD, Deployment


def deployed(folder: Path) -> Iterator[Deployment]:
    with ExitStack() as cleanup:
        yield Deployment(folder, cleanup)
    for log in folder.glob("[abc]/server.log"):
        assert PASSWORD not in log.read_text()


@pytest.fixture
def site(tmp_path: Path) -> Iterator[Deployment]:
    """Not yet started, and the test's own to break."""
    yield from deployed(tmp_path)


@pytest.fixture(scope="module")
def unstarted(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Deployment]:
    yield from deployed(tmp_path_factory.mktemp("shared"))


@pytest.fixture(scope="module")
def shared(unstarted: Deployment) -> Deployment:
    unstarted.start()
    return unstarted
