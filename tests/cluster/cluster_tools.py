"""The tools that the replicas serve. Each run leaves a line in `runs`."""

import os
import time
from pathlib import Path

import rappmcp

DATA = Path(os.environ["RAPPMCP_DATA_DIR"])


def note(text: str) -> str:
    """Record the text."""
    with (DATA / "runs").open("a") as runs:
        runs.write(f"{text}\n")
    return text


def deploy(text: str) -> str:
    """Record the text, once a person approves."""
    return note(text)


def hold(text: str) -> str:
    """Record the text, and wait for a file of that name."""
    note(text)
    while not (DATA / text).exists():
        time.sleep(0.02)
    return text


def confirm(text: str) -> str:
    """Ask a person."""
    return rappmcp.ask(text).action


def variables(text: str) -> str:
    """Show the environment."""
    return repr(dict(os.environ))


TOOLS = {tool.__name__: tool for tool in (note, deploy, hold, confirm, variables)}
