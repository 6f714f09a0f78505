"""The real mcp-server-git behind three roles."""

import os
import subprocess
import sys

import pytest
from official_client import ProtocolError

pytestmark = pytest.mark.anyio

CONFIG = f"""
[servers.git]
command = ["mcp-server-git", "--repository", "{{worktree}}"]

[roles.reader]
servers = ["git"]
path = ["{sys.prefix}/bin"]
read = ["{sys.base_prefix}"]
network = false

[roles.reviewer]
extends = "reader"
tools = ["git_log", "git_show", "git_diff*"]
bind = {{ repo_path = "{{worktree}}" }}

[roles.implementor]
extends = "reader"
level = "read-write"
"""


@pytest.fixture
def git(worktree):
    """Runs git in a repository that has one commit, and a staged change."""

    def run(*arguments):
        env = {"PATH": os.defpath, "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.check_output(["git", *arguments], cwd=worktree, env=env, text=True)

    run("init", "--initial-branch=main")
    run("config", "user.name", "Test")
    run("config", "user.email", "test@example.com")
    run("commit", "--allow-empty", "--message=Start the project")
    (worktree / "notes.txt").write_text("a staged line\n")
    run("add", "notes.txt")
    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def test_a_reviewer_reads_the_log_and_is_neither_shown_nor_allowed_the_commit(serve, git):
    async with serve(CONFIG, "reviewer") as reviewer:
        tools = await reviewer.tools()
        log = await reviewer.call("git_log")
        staged = await reviewer.call("git_diff_staged")
        with pytest.raises(ProtocolError) as refusal:
            await reviewer.call("git_commit", message="Add notes")
    assert set(tools) == {"git_log", "git_show", "git_diff", "git_diff_staged", "git_diff_unstaged"}
    assert "repo_path" not in tools["git_log"]["inputSchema"]["properties"]
    assert git("rev-parse", "HEAD").strip() in log["content"][0]["text"]
    assert "+a staged line" in staged["content"][0]["text"]
    assert refusal.value.error.message == "Unknown tool: git_commit"
    assert git("log", "--format=%s") == "Start the project\n"


async def test_the_sandbox_stops_a_read_only_role_that_lists_the_commit(serve, git, worktree):
    before = contents(worktree)
    async with serve(CONFIG, "reader") as reader:
        assert "git_commit" in await reader.tools()
        commit = await reader.call("git_commit", repo_path=str(worktree), message="Add notes")
        log = await reader.call("git_log", repo_path=str(worktree))
    assert commit["isError"]
    assert "Permission denied" in commit["content"][0]["text"]
    assert contents(worktree) == before
    assert "Start the project" in log["content"][0]["text"]


async def test_a_read_write_role_commits(serve, git, worktree):
    async with serve(CONFIG, "implementor") as implementor:
        commit = await implementor.call("git_commit", repo_path=str(worktree), message="Add notes")
    assert not commit["isError"], commit
    assert git("log", "--format=%s") == "Add notes\nStart the project\n"
    assert git("show", "HEAD:notes.txt") == "a staged line\n"
