"""What an agent expects its host to have made importable."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from . import extras

PACKAGE = "agents"
_PACKAGES = (PACKAGE, "openrappter.agents")
_STORAGE_MODULES = ("utils.azure_file_storage", "utils.dynamics_storage", "utils.storage_factory")

# A served folder goes after the standard library, so that its json.py replaces nothing.
_AFTER_STANDARD_LIBRARY = next(
    (index for index, entry in enumerate(sys.path) if entry.endswith("-packages")), len(sys.path)
)

# The arguments of `install` and `enter`, for interpreters that `multiprocessing` starts.
_setup: dict[str, Any] = {}


def install(settings: dict[str, Any]) -> None:
    _setup["settings"] = settings
    base = _kernel(settings["kernel"]) if settings["kernel"] else _built_in_base()
    # Many files put an outdated copy on sys.path first, so every name is taken beforehand.
    for package in ("openrappter", *_PACKAGES):
        _publish(package, _package(package))
    for name in ("basic_agent", *(f"{package}.basic_agent" for package in _PACKAGES)):
        _publish(name, base)
    _publish("rappmcp", extras)
    sys.meta_path.insert(0, _Finder())


def enter(path: str, root: str) -> None:
    """Makes the siblings of the file at `path`, in the served folder `root`, importable."""
    _setup.update(path=path, root=root)
    folders = list(dict.fromkeys((os.path.dirname(path), root)))
    for package in _PACKAGES:
        sys.modules[package].__path__ = [*folders, os.path.join(root, PACKAGE)]
    sys.path[_AFTER_STANDARD_LIBRARY:_AFTER_STANDARD_LIBRARY] = folders
    sys.argv[:] = [path]


def _built_in_base() -> ModuleType:
    return import_module(".basic_agent", __package__)


def _kernel(file: dict[str, str]) -> ModuleType:
    module = ModuleType(f"{PACKAGE}.basic_agent")
    module.__file__ = file["path"]
    module.__spec__ = ModuleSpec(module.__name__, None, origin=file["path"])
    sys.modules[module.__name__] = module
    exec(compile(file["source"], file["path"], "exec"), vars(module))
    return module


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


class _Finder:
    """Offers the storage modules where the user has none of that name."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if name == "utils":
            spec = PathFinder.find_spec(name, path) or ModuleSpec(name, None)
            # Even a plain utils.py must be able to have the storage modules beneath it.
            if spec.submodule_search_locations is None:
                spec.submodule_search_locations = []
            return spec
        if name in _STORAGE_MODULES:
            return PathFinder.find_spec(name, path) or ModuleSpec(name, self)  # type: ignore[arg-type]
        if name == "multiprocessing.spawn":
            from . import spawning

            return spawning.spec_that_passes_on(_setup, path)
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        from .storage import Storage

        names = ("AzureFileStorageManager", "DynamicsStorageManager", "get_storage_manager")
        vars(module).update(dict.fromkeys(names, Storage))
