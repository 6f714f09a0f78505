"""Imports modules ahead of the calls that need them."""

import contextlib
import sys
from importlib import import_module

# Importing these does something, or records state that belongs to one process.
_NOT_AHEAD = frozenset(
    "antigravity curses idlelib multiprocessing readline rlcompleter this tkinter turtle "
    "turtledemo".split()
)


def standard_modules(names: list[str]) -> None:
    """`names` were read out of agents' text, so only the standard library's are trusted."""
    for name in names:
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names and top not in _NOT_AHEAD and "__main__" not in name:
            # The agent's own import will raise it again, with its line.
            with contextlib.suppress(Exception):
                import_module(name)


def packages(names: list[str]) -> None:
    for name in names:
        try:
            import_module(name)
        except Exception as error:
            print(f"cannot preload {name} in {sys.executable}: {error}", file=sys.stderr)
