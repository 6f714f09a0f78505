"""Reads the rest of the worker from standard input and starts it. Nothing is read from disk."""

import os
import sys

# `-c` puts the working directory first, where a json.py would replace the real one.
sys.path[:] = filter(None, sys.path)

import json  # noqa: E402
from importlib import import_module  # noqa: E402
from importlib.machinery import ModuleSpec  # noqa: E402
from types import ModuleType  # noqa: E402
from typing import Any  # noqa: E402


class Embedded:
    """Imports the modules that came from the gateway."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in self.sources:
            return None
        return ModuleSpec(name, self, is_package=name == "_rappmcp")  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        exec(compile(self.sources[name], f"<{name}>", "exec"), vars(module))


def install(settings: dict[str, Any]) -> None:
    sys.meta_path.insert(0, Embedded(settings["sources"]))


def _boot() -> None:
    size, bundle = int(sys.argv[1]), b""
    while len(bundle) < size:
        bundle += os.read(0, size - len(bundle)) or sys.exit(0)
    settings = json.loads(bundle)
    install(settings)
    import_module("_rappmcp.main").main(settings)


if __name__ == "__main__":
    _boot()
