"""Serves a role of a test's own config."""

import os

import pytest
from scratch import anyio_backend, serving, worktree

__all__ = ["anyio_backend", "worktree"]


@pytest.fixture
def serve(tmp_path, worktree):
    def serve_role(config, role, options=None, **variables):
        path = tmp_path / "rappmcp.toml"
        path.write_text(f'sandbox = "required"\n{config}')
        arguments = f"--config={path}", f"--role={role}", "--scan-timeout=60"
        return serving(worktree, *arguments, options=options, **{"PATH": os.defpath, **variables})

    return serve_role
