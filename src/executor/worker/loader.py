"""Turns an agent file into a module."""

import marshal
import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import MAGIC_NUMBER
from types import CodeType, ModuleType

from .host import PACKAGE, Package, offer


def compile_file(path: str) -> CodeType:
    # Bytes, so that Python itself honours a BOM or a coding line.
    with open(path, "rb") as file:
        return compile(file.read(), path, "exec", dont_inherit=True)


def dump(code: CodeType, package: Package | None = None) -> bytes:
    return MAGIC_NUMBER + marshal.dumps((code, package))


def restore(bytecode: bytes, path: str) -> tuple[CodeType, Package | None]:
    """What the scan compiled and found, unless the interpreter was replaced since."""
    if not bytecode.startswith(MAGIC_NUMBER):
        from . import packages

        return compile_file(path), packages.around(path)
    code, package = marshal.loads(memoryview(bytecode)[len(MAGIC_NUMBER) :])
    return code, package


def execute(code: CodeType, package: Package | None, path: str) -> ModuleType:
    stem = path.rpartition(os.sep)[2].partition(".")[0]
    parent = package[1] if package else PACKAGE
    name = f"{parent}.{stem}"
    if package:
        offer(package)
        vars(import_module(parent)).setdefault("basic_agent", sys.modules["basic_agent"])
        if name in sys.modules:  # An __init__.py imported it.
            return sys.modules[name]
    module = ModuleType(name)
    module.__file__ = path
    module.__package__ = parent
    module.__loader__ = loader = SourceFileLoader(name, path)
    module.__spec__ = ModuleSpec(name, loader, origin=path)
    sys.modules[name] = module
    setattr(sys.modules[parent], stem, module)
    # A sibling that imports this file back must not run it a second time.
    if stem not in sys.stdlib_module_names and stem.endswith(("_agent", "tools")):
        sys.modules.setdefault(stem, module)
    exec(code, vars(module))
    return module
