"""Loads a file to learn which tools it offers."""

import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

from . import agent_classes, faults, host, loader, origins, packages, preload
from .channel import pack
from .declared import Tool
from .sources import Sources

if TYPE_CHECKING:
    from .learning import Learner

_MAX_DATA_FILES = 1000


def run(job: dict[str, Any]) -> bytes:
    path = job["path"]
    package = packages.around(path)
    outside = [folder for folder in (host.outer_utils(), package and package[0]) if folder]
    beneath = tuple(os.path.join(folder, "") for folder in (job["root"], *outside))
    sources = Sources(beneath)
    depends_on = sources.code
    learner = _learner(job, sources)
    tools: list[Tool] = []
    skipped: list[faults.Skipped] = []
    bytecode, requires_env = b"", []
    try:
        code = loader.compile_file(path)
        bytecode = loader.dump(code, package)
        try:
            module = loader.execute(code, package, path)
        finally:
            if learner:
                learner.stop()
        if learner and preload.may_be_packages(job["imports"]):
            learner.doubt_late_imports()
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
    report = {
        "findings": {
            "tools": tools,
            "skipped": skipped,
            "requires_env": requires_env,
            "slowness": learner and learner.doubt,
        },
        "depends_on": sorted(depends_on - {path}),
        "data": sorted(sources.data) if len(sources.data) <= _MAX_DATA_FILES else None,
        "variables": sorted(set(sources.variables)),
        "is_local": sources.is_local,
        # Last, since it reads variables itself.
        "packages": learner and learner.packages(),
    }
    return pack(report, bytecode)


def _learner(job: dict[str, Any], sources: Sources) -> "Learner | None":
    if job["reuse"] or not preload.may_be_packages(job["imports"]):
        return None
    from .learning import Learner

    return Learner(job["path"], sources, job["call_variables"])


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
    files = map(origins.file_of, list(sys.modules.values()))
    return [file for file in files if file and file.startswith(beneath)]
