"""The official client lists and calls what `generate-mcp` writes, on the same `mcp` package."""

import fcntl
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest
from official_client import connect

from mcp import StdioServerParameters

pytestmark = pytest.mark.anyio

REPOSITORY = Path(__file__).resolve().parents[2]
PATIENCE_SECONDS = 60

AGENTS_MD = r'''
## Test

```sh
cd web && WORD=hi python3 show.py 'a "b" \n $c'  # Says """ and \ too
python3 fail.py && python3 web/show.py
python3 flood.py
./absent.sh
cd nowhere && python3 lost.py
python3 hang.py
```
'''

SCRIPTS = {
    "web/show.py": "import os, sys\n"
    "print(os.path.basename(os.getcwd()), os.getenv('WORD'), *sys.argv[1:], sys.stdin.read())",
    "fail.py": "import sys\nprint('err', file=sys.stderr)\nprint('out')\nsys.exit(3)",
    "flood.py": "print('head' + 'x' * 2**20 + 'tail')",
    # Parent and child share the lock, which is free again only when both are gone.
    "hang.py": "import fcntl, os, time\n"
    "lock = open('lock', 'w')\nfcntl.flock(lock, fcntl.LOCK_EX)\nos.fork()\ntime.sleep(120)",
}


@asynccontextmanager
async def generated(agents_md, folder, **variables):
    source = folder / "server.py"
    binary = REPOSITORY / "target/debug/rappmcp"
    subprocess.run([binary, "generate-mcp", agents_md, "-o", source], check=True)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    server = StdioServerParameters(
        command=sys.executable,
        args=[str(source)],
        cwd=folder,
        env={"HOME": str(folder), "PATH": path, **variables},
    )
    with anyio.fail_after(PATIENCE_SECONDS):
        async with connect(server) as connection:
            yield connection


@pytest.fixture
def agents_md(worktree):
    (worktree / "web").mkdir()
    for name, text in {"AGENTS.md": AGENTS_MD, **SCRIPTS}.items():
        (worktree / name).write_text(text)
    return worktree / "AGENTS.md"


async def text_of(connection, name):
    result = await connection.call(name)
    assert not result["isError"], result
    return result["content"][0]["text"]


async def test_commands_are_listed_and_called(agents_md, worktree):
    async with generated(agents_md, worktree) as connection:
        tools = await connection.tools()
        assert list(tools) == ["test", "fail_show", "flood", "absent", "nowhere_lost", "hang"]
        assert tools["test"]["description"].startswith('Says """ and \\ too\n')
        assert not tools["test"]["inputSchema"].get("properties")

        assert await text_of(connection, "test") == 'exit_code=0\nweb hi a "b" \\n $c'
        assert await text_of(connection, "fail_show") == "exit_code=3\nout\nerr"
        flood = await text_of(connection, "flood")
        assert flood.startswith("exit_code=0\nhead") and flood.endswith("tail")
        assert "bytes left out" in flood and len(flood) < 2**20
        absent = await text_of(connection, "absent")
        assert absent == "error: executable not found for command: './absent.sh'"
        assert "No such file or directory: 'nowhere'" in await text_of(connection, "nowhere_lost")


async def test_a_hung_command_dies_with_its_children(agents_md, worktree):
    async with generated(agents_md, worktree, AGENTSMD_TIMEOUT="2") as connection:
        answer = await text_of(connection, "hang")
        assert answer == "error: command timed out after 2s: 'python3 hang.py'"
        with (worktree / "lock").open() as lock:
            await anyio.to_thread.run_sync(fcntl.flock, lock, fcntl.LOCK_EX, abandon_on_cancel=True)


async def test_this_project_documents_its_own_commands(worktree):
    async with generated(REPOSITORY / "AGENTS.md", worktree) as connection:
        tools = await connection.tools()
    for name, command in {
        "build": "cargo build",
        "test": "cargo test",
        "lint": "cargo clippy --all-targets -- -D warnings",
        "format": "cargo fmt",
    }.items():
        assert tools[name]["description"].endswith(f"Runs `{command}`.")
