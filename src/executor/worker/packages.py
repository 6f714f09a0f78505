"""The Python package that an agent's file is part of. Most files are in none."""

import os
import sys

from .host import PACKAGE, Package


def around(path: str) -> Package | None:
    """None also where the package's name already means something else."""
    own_folder = home = os.path.dirname(path)
    names: list[str] = []
    while os.path.basename(home).isidentifier() and os.path.isfile(f"{home}/__init__.py"):
        home, name = os.path.split(home)
        names.insert(0, name)
    if not names or names == [PACKAGE]:
        return None
    top = names[0]
    folder = os.path.join(home, top)
    is_taken = (
        top in sys.stdlib_module_names
        or os.path.isfile(os.path.join(own_folder, f"{top}.py"))
        or (top in sys.modules and folder not in getattr(sys.modules[top], "__path__", ()))
    )
    return None if is_taken and top != PACKAGE else (folder, ".".join(names))
