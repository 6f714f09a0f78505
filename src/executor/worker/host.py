"""What an agent expects its host to have made importable."""

import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from . import basic_agent

PACKAGE = "agents"

# A served folder goes after the standard library, so that its json.py replaces nothing.
_AFTER_STANDARD_LIBRARY = next(
    (index for index, entry in enumerate(sys.path) if entry.endswith("-packages")), len(sys.path)
)


def install() -> None:
    _publish(PACKAGE, _package(PACKAGE))
    _publish(f"{PACKAGE}.basic_agent", basic_agent)


def enter(path: str, root: str) -> None:
    """Makes the siblings of the file at `path`, in the served folder `root`, importable."""
    folders = list(dict.fromkeys((os.path.dirname(path), root)))
    sys.modules[PACKAGE].__path__ = folders
    sys.path[_AFTER_STANDARD_LIBRARY:_AFTER_STANDARD_LIBRARY] = folders
    sys.argv[:] = [path]


def _package(name: str) -> ModuleType:
    package = ModuleType(name)
    package.__spec__ = ModuleSpec(name, None, is_package=True)
    package.__path__ = []
    return package


def _publish(name: str, module: ModuleType) -> None:
    sys.modules[name] = module
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)
