"""Measures built-in tools against the reference servers for files and git, as a Markdown table.

A read-only role and its peer take turns in a clone of this repository. Exits 1 on a wrong answer.
"""

import json
import os
import subprocess
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness import cli, report
from harness.bench import REPOSITORY, Bench
from harness.channels import Channel
from harness.messages import Request, asking, encode, ids, result_of
from harness.servers import Rappmcp, Server
from harness.timing import SPACING_SECONDS, Turn, latencies, medians

FILE, UNTRACKED = "README.md", "draft.txt"
PACES = {"10 ms apart": (25, SPACING_SECONDS), "Back to back": (100, 0)}

# A tool's name and its arguments.
Call = tuple[str, dict[str, str]]


class Peer(Server):
    def __init__(self, bench: Bench, *words: object) -> None:
        super().__init__(bench)
        self.words = list(map(str, words))
        # One of them is a script for Node.
        self.environment["PATH"] = os.environ["PATH"]

    def command(self, port: int | None) -> list[str]:
        return self.words


def shake_hands(channel: Channel) -> None:
    """The reference servers speak an older protocol, so both sides use it."""
    number, client = next(ids), {"name": "benchmark", "version": "1"}
    params = {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": client,
        "_meta": {},
    }
    channel.ask(
        Request(encode(number, "initialize", **params), b"", lambda it: result_of(it, number))
    )
    done = json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"})
    channel.send(Request(done.encode(), b"", len))


def compare(bench: Bench, expected: str, *contenders: tuple[Server, Call]) -> None:
    with ExitStack() as running:
        ready = []
        for server, (tool, arguments) in contenders:
            channel, _ = running.enter_context(server.stdio())
            shake_hands(channel)
            ready.append((channel, asking(tool, arguments, expected, has_meta=False)))
        for pace, (count, pause) in PACES.items():
            turns: list[Turn] = [partial(latencies, *each, count, pause) for each in ready]
            ours, theirs = medians(turns, bench.size(12, 2))
            times = (report.figure(time, "ms") for time in (ours, theirs))
            report.row(f"`{contenders[0][1][0]}`", pace, *times, report.figure(ours / theirs, "x"))


def main() -> None:
    parser = cli.parser(__doc__, ["files", "git"])
    for flag, name in (("--files", "mcp-server-filesystem"), ("--git", "mcp-server-git")):
        parser.add_argument(
            flag, type=Path, metavar="PATH", required=True, help=f"the {name} program"
        )
    options = parser.parse_args()
    with cli.prepared(options) as bench:
        ours = Rappmcp(bench, [], 'workspace = ["read_file", "git_status"]')
        tree = ours.worktree
        subprocess.run(["git", "clone", "--quiet", REPOSITORY, tree], check=True)
        (tree / UNTRACKED).write_text("")
        report.header("Tool, p50", "Calls", "rappmcp", "The reference server", "Ratio")
        if "files" in options.only:
            peer, path = Peer(bench, options.files.absolute(), tree), {"path": str(tree / FILE)}
            text = (tree / FILE).read_text().strip()
            compare(bench, text, (ours, ("read_file", path)), (peer, ("read_text_file", path)))
        if "git" in options.only:
            peer, theirs = Peer(bench, options.git.absolute()), {"repo_path": str(tree)}
            compare(bench, UNTRACKED, (ours, ("git_status", {})), (peer, ("git_status", theirs)))


if __name__ == "__main__":
    main()
