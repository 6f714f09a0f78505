"""Runs the worktree's tests. That runs the project's own code, so few roles should have it."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from agents.basic_agent import BasicAgent

# Both runners print their failures and their summary last.
KEPT_OUTPUT_CHARACTERS = 20_000


class PythonTestsAgent(BasicAgent):
    def __init__(self) -> None:
        super().__init__(
            name="RunPythonTests",
            metadata={
                "description": (
                    "Run the worktree's Python tests with pytest, or with unittest where pytest "
                    "is not installed. Returns the exit status and the end of the output."
                ),
                "parameters": {
                    "type": "object",
                    "properties": {
                        "path": {
                            "type": "string",
                            "default": ".",
                            "description": "A test file or folder in the worktree.",
                        },
                        "keyword": {
                            "type": "string",
                            "description": "Run only the tests whose name contains this.",
                        },
                    },
                },
            },
        )

    def perform(self, path: str = ".", keyword: str = "", **_: Any) -> str:
        worktree = Path.cwd().resolve()
        tests = (worktree / path).resolve()
        if not tests.is_relative_to(worktree) or not tests.exists():
            raise ValueError(f"{path} is not in the worktree; give a path beneath {worktree}")
        runner, *options = runner_arguments(tests)
        if keyword:
            # In one word, a keyword that starts with a dash cannot become an option.
            options.append(f"-k{keyword}")
        # The role's deadline ends the runner and all that it started, so there is no timeout here.
        finished = subprocess.run(
            [sys.executable, "-B", "-X", "utf8", "-m", runner, *options],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        output = finished.stdout
        if len(output) > KEPT_OUTPUT_CHARACTERS:
            output = "[earlier output left out]\n" + output[-KEPT_OUTPUT_CHARACTERS:]
        return f"{runner} exited with status {finished.returncode}\n{output}"


def runner_arguments(tests: Path) -> list[str]:
    if find_spec("pytest"):
        # Without its cache pytest writes nothing to the worktree.
        return ["pytest", "-q", "-p", "no:cacheprovider", str(tests)]
    if tests.is_dir():
        return ["unittest", "discover", "-s", str(tests)]
    return ["unittest", str(tests)]
