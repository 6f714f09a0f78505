"""The fixtures that start the debug binary, from `cargo build`, on stdio in a scratch home."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio
import pytest
from official_client import Connection, connect
from servers import REPOSITORY

from mcp import StdioServerParameters

PATIENCE_SECONDS = 60


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture
def worktree(tmp_path: Path) -> Path:
    folder = tmp_path / "worktree"
    folder.mkdir()
    return folder


@asynccontextmanager
async def serving(
    worktree: Path, *arguments: str, options: dict[str, Any] | None = None, **variables: str
) -> AsyncIterator[Connection]:
    server = StdioServerParameters(
        command=str(REPOSITORY / "target/debug/rappmcp"),
        args=["serve", *arguments],
        cwd=worktree,
        env={
            "HOME": str(worktree.parent / "home"),
            "RAPPMCP_OFFLINE": "1",
            "RAPPMCP_PYTHON": sys.executable,
            **variables,
        },
    )
    with anyio.fail_after(PATIENCE_SECONDS):
        async with connect(server, **options or {}) as connection:
            yield connection
