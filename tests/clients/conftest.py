"""Starts the debug binary, from `cargo build`, over the sample config and a scratch home."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

import anyio
import pytest
from official_client import Connection, connect

from mcp import StdioServerParameters

REPOSITORY = Path(__file__).resolve().parents[2]
SAMPLE_CONFIG = REPOSITORY / "config/rappmcp.toml"
PATIENCE_SECONDS = 60


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture
def worktree(tmp_path: Path) -> Path:
    folder = tmp_path / "worktree"
    folder.mkdir()
    return folder


@pytest.fixture
def serve(tmp_path: Path, worktree: Path) -> Callable[..., AbstractAsyncContextManager[Connection]]:
    @asynccontextmanager
    async def serve_role(role: str) -> AsyncIterator[Connection]:
        server = StdioServerParameters(
            command=str(REPOSITORY / "target/debug/rappmcp"),
            args=["serve", "--config", str(SAMPLE_CONFIG), "--role", role],
            cwd=worktree,
            env={
                "HOME": str(tmp_path / "home"),
                "RAPPMCP_OFFLINE": "1",
                "RAPPMCP_PYTHON": sys.executable,
            },
        )
        with anyio.fail_after(PATIENCE_SECONDS):
            async with connect(server) as connection:
                yield connection

    return serve_role
