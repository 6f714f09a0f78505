"""Tells the user's own modules from the standard library's and from installed ones."""

import os
import sys
from collections.abc import Sequence
from types import ModuleType

_SITES = ("site-packages", "dist-packages")


def is_standard(name: str) -> bool:
    return name.partition(".")[0] in sys.stdlib_module_names


def is_site(folder: str) -> bool:
    return os.path.basename(folder) in _SITES


def is_in_site(path: str) -> bool:
    return any(step in _SITES for step in path.split(os.sep))


def first_site(folders: Sequence[str]) -> int:
    """Or the end, if there is none."""
    return next((index for index, it in enumerate(folders) if is_site(it)), len(folders))


def file_of(module: object) -> str | None:
    # Not `getattr`, which would wake a lazy module.
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return file if isinstance(file, str) else None


def own_file(name: str, module: object) -> str | None:
    file = file_of(module)
    return file if file and not is_standard(name) and not is_in_site(file) else None
