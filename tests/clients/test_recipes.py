"""Runs the pytest recipe as its page gives it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]

CONFINED_TEST = """
import pathlib, pytest

def test_writes_only_temporary_files(tmp_path):
    (tmp_path / "scratch").write_text("allowed")
    with pytest.raises(PermissionError):
        pathlib.Path(__file__).write_text("")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
def test_pytest_runs_confined(tmp_path, worktree):
    section = (REPOSITORY / "docs/reference/run.md").read_text().split("### As a tool\n")[1]
    (worktree / "rappmcp.toml").write_text(section.split("```toml\n")[1].split("```")[0])
    shutil.copytree(REPOSITORY / "config/agents/execute", worktree / "agents")
    (worktree / ".venv").symlink_to(sys.prefix)
    (worktree / "test_confined.py").write_text(CONFINED_TEST)
    selection = ["--config", "rappmcp.toml", "--role", "python-tester"]
    finished = subprocess.run(
        [REPOSITORY / "target/debug/rappmcp", "call", "RunPythonTests", *selection],
        cwd=worktree,
        env={"HOME": str(tmp_path / "home"), "PATH": "/usr/bin:/bin", "RAPPMCP_OFFLINE": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert "pytest exited with status 0" in finished.stdout, finished
    assert "1 passed" in finished.stdout
