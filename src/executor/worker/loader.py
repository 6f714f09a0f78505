"""Turns an agent file into a module."""

import marshal
import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import MAGIC_NUMBER
from types import CodeType, ModuleType

from .host import PACKAGE


def compile_file(path: str) -> CodeType:
    # Bytes, so that Python itself honours a BOM or a coding line.
    with open(path, "rb") as file:
        return compile(file.read(), path, "exec", dont_inherit=True)


def dump(code: CodeType) -> bytes:
    return MAGIC_NUMBER + marshal.dumps(code)


def restore(bytecode: bytes, path: str) -> CodeType:
    """The code that the scan compiled, unless the interpreter was replaced since."""
    if not bytecode.startswith(MAGIC_NUMBER):
        return compile_file(path)
    code: CodeType = marshal.loads(memoryview(bytecode)[len(MAGIC_NUMBER) :])
    return code


def execute(code: CodeType, path: str) -> ModuleType:
    stem = os.path.basename(path).partition(".")[0]
    name = f"{PACKAGE}.{stem}"
    module = ModuleType(name)
    module.__file__ = path
    module.__package__ = PACKAGE
    module.__loader__ = loader = SourceFileLoader(name, path)
    module.__spec__ = ModuleSpec(name, loader, origin=path)
    sys.modules[name] = module
    setattr(sys.modules[PACKAGE], stem, module)
    # A sibling that imports this file back must not run it a second time.
    if stem not in sys.stdlib_module_names and stem.endswith(("_agent", "tools")):
        sys.modules.setdefault(stem, module)
    exec(code, vars(module))
    return module
