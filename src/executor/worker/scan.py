"""Loads a file to learn which tools it offers."""

import os
import sys
from types import ModuleType
from typing import Any

from . import agent_classes, faults, host, loader, packages
from .channel import pack
from .declared import Tool


def run(job: dict[str, Any]) -> bytes:
    path = job["path"]
    package = packages.around(path)
    outside = [folder for folder in (host.outer_utils(), package and package[0]) if folder]
    beneath = tuple(os.path.join(folder, "") for folder in (job["root"], *outside))
    depends_on = _record_python_files(beneath)
    tools: list[Tool] = []
    skipped: list[faults.Skipped] = []
    bytecode, requires_env = b"", []
    try:
        code = loader.compile_file(path)
        bytecode = loader.dump(code, package)
        module = loader.execute(code, package, path)
        requires_env = _requires_env(module)
        if job["classes"]:
            tools = agent_classes.find(module, path, skipped)
        if job["table"] and _has_table(module, beside_agents=bool(tools)):
            from . import functions

            tools += functions.find(module, path, skipped)
        elif not job["classes"]:
            skipped.append(faults.NO_TABLE)
    except BaseException as error:
        skipped.append(faults.describe(error, path))
        if isinstance(error, ImportError):
            # Adding a sibling or installing a package changes one of these folders.
            depends_on.update(entry for entry in sys.path if isinstance(entry, str))
            depends_on.update(outside)
    if outside:
        depends_on.update(_imported_files(beneath[1:]))
    report = {"tools": tools, "skipped": skipped, "depends_on": sorted(depends_on - {path})}
    return pack({**report, "requires_env": requires_env}, bytecode)


def _requires_env(module: ModuleType) -> list[str]:
    manifest = vars(module).get("__manifest__")
    names = manifest.get("requires_env") if isinstance(manifest, dict) else None
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def _has_table(module: ModuleType, beside_agents: bool) -> bool:
    """An agent's file may use the name TOOLS for data of its own."""
    table = getattr(module, "TOOLS", None)
    if beside_agents:
        return isinstance(table, dict) and all(map(callable, table.values()))
    return table is not None


def _imported_files(beneath: tuple[str, ...]) -> list[str]:
    # Not `getattr`, which would wake a lazy module.
    modules = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
    files = (vars(module).get("__file__") for module in modules)
    return [file for file in files if isinstance(file, str) and file.startswith(beneath)]


def _record_python_files(beneath: tuple[str, ...]) -> set[str]:
    """The returned set fills with the files in these folders that are imported or read as code."""
    seen: set[str] = set()

    def observe(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(path := arguments[0], str):
            if path.endswith(".py") and path.startswith(beneath):
                seen.add(path)
        elif event == "import":
            # A sibling with a cached .pyc is never opened.
            seen.update(_sibling(beneath[0], arguments[0]))

    sys.addaudithook(observe)
    return seen


def _sibling(beneath: str, module: str) -> list[str]:
    stem = beneath + module.removeprefix("agents.").replace(".", os.sep)
    return [path for path in (f"{stem}.py", f"{stem}{os.sep}__init__.py") if os.path.exists(path)]
