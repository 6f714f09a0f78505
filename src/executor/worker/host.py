"""What an agent expects its host to have made importable."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from . import extras, origins

# The folder of a file's outermost package, and the dotted name of its innermost.
Package = tuple[str, str]

PACKAGE = "agents"
_PACKAGES = (PACKAGE, "openrappter.agents")
_STORAGE_MODULES = ("utils.azure_file_storage", "utils.dynamics_storage", "utils.storage_factory")

# A served folder goes after the standard library, so that its json.py replaces nothing.
_AFTER_STANDARD_LIBRARY = origins.first_site(sys.path)

# The arguments of the four steps below, for interpreters that `multiprocessing` starts.
_setup: dict[str, Any] = {"package": None}


def install(settings: dict[str, Any]) -> None:
    _setup["settings"] = settings
    base = _base_from(settings["base_class"]) if settings["base_class"] else _built_in_base()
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
    folder = path.rpartition(os.sep)[0] or root
    folders = [root] if folder == root else [folder, root]
    for package in _PACKAGES:
        sys.modules[package].__path__ = [*folders, f"{root}{os.sep}{PACKAGE}"]
    sys.path[_AFTER_STANDARD_LIBRARY:_AFTER_STANDARD_LIBRARY] = folders
    sys.argv[:] = [path]


def offer(package: Package) -> None:
    """Makes `package` importable, but not what lies beside it."""
    _setup["package"] = package
    folder, name = package
    if name.startswith(f"{PACKAGE}."):
        sys.modules[PACKAGE].__path__.append(folder)
    parts = name.split(".")
    for depth, part in enumerate(parts, 1):
        if part == PACKAGE or depth == len(parts):
            sys.modules[".".join([*parts[:depth], "basic_agent"])] = sys.modules["basic_agent"]


def remember_lock(digests: dict[str, str]) -> None:
    _setup["digests"] = digests


def outer_utils() -> str | None:
    """Where a Brainstem keeps its `utils`: beside a folder named `agents`."""
    parent, name = os.path.split(_setup.get("root", ""))
    return os.path.join(parent, "utils") if name == PACKAGE else None


def _utils_spec() -> ModuleSpec:
    folders = list(sys.path)
    if outer := outer_utils():
        folders.insert(origins.first_site(folders), os.path.dirname(outer))
    spec = PathFinder.find_spec("utils", folders) or ModuleSpec("utils", None)
    # Even a plain utils.py must be able to have the storage modules beneath it.
    if spec.submodule_search_locations is None:
        spec.submodule_search_locations = []
    # A list, since a namespace's path is otherwise worked out again from sys.path.
    spec.submodule_search_locations = list(spec.submodule_search_locations)
    return spec


def _package_spec(name: str, package: Package) -> ModuleSpec | None:
    home, top = os.path.split(package[0])
    if name == top:
        return PathFinder.find_spec(name, [home])
    parent, _, child = name.rpartition(".")
    real = f"{package[1]}.{child}"
    is_alias = parent == PACKAGE and not real.startswith(f"{name}.")
    if is_alias and PathFinder.find_spec(child, [os.path.dirname(_setup["path"])]):
        return ModuleSpec(name, _Alias(real))  # type: ignore[arg-type]
    return None


class _Alias:
    """Loads `agents.NAME` under its real name, so that it runs once and may import from `..`."""

    def __init__(self, real: str) -> None:
        self._real = real

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(self._real)


def _built_in_base() -> ModuleType:
    return import_module(".basic_agent", __package__)


def _base_from(file: dict[str, str]) -> ModuleType:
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
    """Offers the file's package, and the storage modules where the user has none of that name."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if _setup["package"] and (spec := _package_spec(name, _setup["package"])):
            return spec
        if name == "utils":
            return _utils_spec()
        if name in _STORAGE_MODULES:
            # A Brainstem's own storage modules need its cloud account.
            own = [folder for folder in path or () if folder != outer_utils()]
            return PathFinder.find_spec(name, own) or ModuleSpec(name, self)  # type: ignore[arg-type]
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
