"""Serves the roles of the sample config."""

import pytest
from scratch import anyio_backend, serving, worktree
from servers import REPOSITORY

__all__ = ["anyio_backend", "worktree"]

SAMPLE_CONFIG = REPOSITORY / "config/rappmcp.toml"


@pytest.fixture
def serve(worktree):
    return lambda role: serving(worktree, "--config", str(SAMPLE_CONFIG), "--role", role)
