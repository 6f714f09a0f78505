"""Under `locked`, lets Python load only the bytes that the lock lists, or an installed package.

The gateway compares the folder with the lock too, but a file may change just after it has looked.
"""

import hashlib
import os
import sys
from importlib.machinery import ExtensionFileLoader, SourceFileLoader, SourcelessFileLoader
from types import CodeType
from typing import Any

from . import host, loader
from .faults import LOCK_FILE


def enforce(root: str, digests: dict[str, str]) -> None:
    """Call before the folder is on `sys.path`."""
    host.remember_lock(digests)
    beneath_root = os.path.join(os.path.normpath(root), "")
    folders = (os.path.join(os.path.normpath(entry), "") for entry in sys.path)
    installed = tuple(folder for folder in folders if not beneath_root.startswith(folder))
    listed = {
        os.path.normpath(os.path.join(root, name)): digest for name, digest in digests.items()
    }

    def compile_listed(path: str) -> CodeType:
        with open(path, "rb") as file:
            source = file.read()
        digest = hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()
        if listed.get(os.path.abspath(path)) != digest:
            raise ImportError(f"{path} differs from {LOCK_FILE}, or is not in it", name=LOCK_FILE)
        return compile(source, path, "exec", dont_inherit=True)

    def guard(kind: type, method: str) -> None:
        usual = getattr(kind, method)

        def guarded(self: Any, argument: Any) -> Any:
            path = os.path.abspath(self.path)
            # An editable install can put a part of the folder itself on `sys.path`.
            if path not in listed and path.startswith(installed):
                return usual(self, argument)
            # This also passes over any cached .pyc, and refuses what has no source.
            return compile_listed(self.path)

        setattr(kind, method, guarded)

    loader.compile_file = compile_listed
    guard(SourceFileLoader, "get_code")
    guard(SourcelessFileLoader, "get_code")
    guard(ExtensionFileLoader, "create_module")


def inherit(setup: dict[str, Any]) -> None:
    """Holds an interpreter that `multiprocessing` starts to its parent's lock, if it has one."""
    if "digests" in setup:
        enforce(setup["root"], setup["digests"])
