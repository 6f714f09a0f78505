"""From `init`, an implementor makes a real change and a reviewer reads it, with no other tool."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from official_client import ProtocolError
from scratch import serving
from servers import REPOSITORY

pytestmark = pytest.mark.anyio

USES = "from shop.prices import calc_total\n\n\ndef {0}(items):\n    return calc_total(items){1}\n"
FILES = {
    ".gitignore": "__pycache__/\n.pytest_cache/\n.env\n",
    ".env": "API_KEY=canary-value\n",
    "pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['.']\n",
    "AGENTS.md": "## Test\n\n```sh\npython -m pytest -q\npython -m pytest -q <test>\n```\n",
    "shop/prices.py": "def calc_total(items):\n    return sum(items)\n",
    "shop/cart.py": USES.format("due", ""),
    "shop/invoice.py": USES.format("gross", " * 2"),
    "shop/report.py": USES.format("line", " or None"),
    "shop/unused.py": "",
    "tests/test_shop.py": (
        "from shop import cart, invoice, prices\n\n\n"
        "def test_total():\n    assert prices.calc_total([1, 2]) == cart.due([3]) == 3\n\n\n"
        "def test_gross():\n    assert invoice.gross([1]) == 2\n"
    ),
}


async def text(connection, name, /, **arguments):
    result = await connection.call(name, **arguments)
    assert not result["isError"], result
    return result["content"][0]["text"]


async def test_a_rename_is_made_tested_committed_and_reviewed(worktree):
    path = f"{Path(sys.executable).parent}{os.pathsep}/usr/bin{os.pathsep}/bin"
    variables = {"HOME": str(worktree.parent / "home"), "PATH": path, "RAPPMCP_OFFLINE": "1"}

    def run(*words):
        return subprocess.check_output(words, cwd=worktree, env=variables, text=True)

    for name, content in FILES.items():
        (worktree / name).parent.mkdir(exist_ok=True)
        (worktree / name).write_text(content)
    run("git", "init", "--initial-branch=main")
    run("git", "config", "user.name", "Test")
    run("git", "config", "user.email", "test@example.com")
    run(REPOSITORY / "target/debug/rappmcp", "init")
    run("git", "add", "--all")
    run("git", "commit", "--message=Start")
    run("git", "switch", "--create", "rename")

    async with serving(worktree, "--role", "implementor", PATH=path) as agent:
        found = await text(agent, "search_files", pattern="calc_total", files_only=True)
        rename = {"old_text": "calc_total", "new_text": "total", "all": True}
        edits = [{"path": name, **rename} for name in found.split()]
        assert "in 5 file(s)" in await text(agent, "apply_edits", edits=edits)
        await text(agent, "move_file", source="shop/report.py", destination="shop/out/report.py")
        await text(agent, "delete_file", path="shop/unused.py")
        await text(agent, "write_file", path="NOTES.md", content="Still to do\n")
        one = await text(agent, "pytest_test", test="tests/test_shop.py::test_total")
        assert "1 passed" in one
        assert "2 passed" in await text(agent, "run_command", command="python -m pytest | tail -1")
        moved = ["shop/report.py", "shop/out", "shop/unused.py"]
        await text(agent, "git_commit", message="Tidy the modules", paths=moved)
        await text(agent, "git_commit", message="Rename to total", paths=["shop", "tests"])
        assert await text(agent, "git_status") == "?? NOTES.md\n"

    async with serving(worktree, "--role", "reviewer", PATH=path) as reviewer:
        log = await text(reviewer, "git_log", range="main..HEAD")
        ids = [line.split()[0] for line in log.splitlines()]
        renamed, tidied = [await text(reviewer, "git_show", revision=id) for id in ids]
        assert "+def total(items):" in renamed and "4 files changed" in renamed
        assert "shop/unused.py" in tidied and "prices.py" not in tidied
        assert (await text(reviewer, "git_blame", path="shop/prices.py")).startswith(ids[0])
        assert "+Still to do" in await text(reviewer, "git_diff", untracked=True)
        assert (await reviewer.call("read_file", path=".env"))["isError"]

        for name in "write_file apply_edits delete_file move_file git_restore run_command".split():
            with pytest.raises(ProtocolError, match="Unknown tool"):
                await reviewer.call(name)
        assert "2 passed" in await text(reviewer, "test")
        writing = "def test_write():\n    open('NOTES.md', 'w')\n"
        (worktree / "tests/test_write.py").write_text(writing)
        attempt = await reviewer.call("pytest_test", test="tests/test_write.py")
        assert "PermissionError" in attempt["content"][0]["text"]
    assert (worktree / "NOTES.md").read_text() == "Still to do\n"
