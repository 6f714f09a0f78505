"""Counts the scans that an edit causes, with agents that leave a mark whenever they are loaded."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from .channels import PATIENCE_SECONDS, Channel
from .messages import Failure, listing
from .servers import Rappmcp
from .tools import Tool, names, write_agents

DEPENDENTS = 3
# Scans are taken to be over when none has begun for this long.
QUIET_SECONDS = 1

MARK = """import os
with open(os.environ["RAPPMCP_DATA_DIR"] + "/loads", "ab") as loads:
    loads.write(b".")
"""


def counted(count: int) -> list[Tool]:
    """The first few import a module that lies beside them."""
    return [
        Tool(f"Counted{number}", prelude=MARK + ("import common\n" if number < DEPENDENTS else ""))
        for number in range(count)
    ]


class Rescans:
    def __init__(self, server: Rappmcp, tools: Sequence[Tool]) -> None:
        self.folder = server.agents
        self.marks = server.state() / "loads"
        self.tools = tools
        self.module = self.folder / "common.py"
        self.module.write_text("VERSION = 1\n")

    def after_editing_an_agent(self, channel: Channel) -> int:
        edited = replace(self.tools[-1], description="Was edited.")
        scans = self.during(lambda: write_agents(self.folder, [edited]))
        channel.ask(listing(names(self.tools), mentioning=edited.description))
        return scans

    def after_editing_the_module(self) -> int:
        return self.during(lambda: self.module.write_text("VERSION = 22\n"))

    def during(self, edit: Callable[[], object]) -> int:
        before = seen = self.loads()
        edit()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(QUIET_SECONDS)
            previous, seen = seen, self.loads()
            if before < seen == previous:
                return seen - before
        raise Failure(f"{PATIENCE_SECONDS} s after an edit, scans had not begun or not ended")

    def loads(self) -> int:
        return self.marks.stat().st_size
