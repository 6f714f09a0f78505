"""Starts the debug binary, from `cargo build`, over a test's own config and a scratch home."""

import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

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


@pytest.fixture
def serve(tmp_path: Path, worktree: Path) -> Callable[..., AbstractAsyncContextManager[Connection]]:
    @asynccontextmanager
    async def serve_role(config: str, role: str, **variables: str) -> AsyncIterator[Connection]:
        path = tmp_path / "rappmcp.toml"
        path.write_text(f'sandbox = "required"\n{config}')
        server = StdioServerParameters(
            command=str(REPOSITORY / "target/debug/rappmcp"),
            args=["serve", f"--config={path}", f"--role={role}", "--scan-timeout=60"],
            cwd=worktree,
            env={
                "HOME": str(tmp_path / "home"),
                "PATH": os.defpath,
                "RAPPMCP_OFFLINE": "1",
                "RAPPMCP_PYTHON": sys.executable,
                **variables,
            },
        )
        with anyio.fail_after(PATIENCE_SECONDS):
            async with connect(server) as connection:
                yield connection

    return serve_role
