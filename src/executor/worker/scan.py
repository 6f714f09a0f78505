"""Loads a file to learn which tools it offers."""

import os
import sys
from types import ModuleType
from typing import Any

from . import agent_classes, faults, loader
from .channel import pack


def run(job: dict[str, Any]) -> bytes:
    path = job["path"]
    depends_on = _record_python_files(job["root"])
    tools: list[agent_classes.Tool] = []
    skipped: list[faults.Skipped] = []
    bytecode = b""
    try:
        code = loader.compile_file(path)
        bytecode = loader.dump(code)
        module = loader.execute(code, path)
        if job["classes"]:
            tools = agent_classes.find(module, path, skipped)
        if job["table"] and _has_table(module, beside_agents=bool(tools)):
            from . import functions

            tools += functions.find(module, path, skipped)
    except BaseException as error:
        skipped.append(faults.describe(error, path))
        if isinstance(error, ImportError):
            # Adding a sibling or installing a package changes one of these folders.
            depends_on.update(entry for entry in sys.path if isinstance(entry, str))
    report = {"tools": tools, "skipped": skipped, "depends_on": sorted(depends_on - {path})}
    return pack(report, bytecode)


def _has_table(module: ModuleType, beside_agents: bool) -> bool:
    """An agent's file may use the name TOOLS for data of its own."""
    table = getattr(module, "TOOLS", None)
    if beside_agents:
        return isinstance(table, dict) and all(map(callable, table.values()))
    return table is not None


def _record_python_files(root: str) -> set[str]:
    """The returned set fills with the files beneath `root` that are imported or read as code."""
    seen: set[str] = set()
    beneath = os.path.join(root, "")

    def observe(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(path := arguments[0], str):
            if path.endswith(".py") and path.startswith(beneath):
                seen.add(path)
        elif event == "import":
            # A sibling with a cached .pyc is never opened.
            seen.update(_sibling(beneath, arguments[0]))

    sys.addaudithook(observe)
    return seen


def _sibling(beneath: str, module: str) -> list[str]:
    stem = beneath + module.removeprefix("agents.").replace(".", os.sep)
    return [path for path in (f"{stem}.py", f"{stem}{os.sep}__init__.py") if os.path.exists(path)]
