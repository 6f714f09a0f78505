"""Imports modules ahead of the calls that need them."""

import contextlib
import sys
from importlib import import_module

# Importing these does something, or records state that belongs to one process.
_NOT_AHEAD = frozenset(
    "antigravity curses idlelib multiprocessing readline rlcompleter this tkinter turtle "
    "turtledemo".split()
)
# Parts of the worker that only some files need, by the import that gives such a file away.
_OWN = {
    "utils": (".storage", "fcntl", "threading"),
    "TOOLS": (".functions",),
    "LOCKED": (".locked",),
}


def known_modules(names: list[str]) -> None:
    """`names` were read out of agents' text, so only the standard library's are trusted."""
    for name in names:
        top = name.partition(".")[0]
        is_safe = top in sys.stdlib_module_names and top not in _NOT_AHEAD
        for module in (name,) if is_safe and "__main__" not in name else _OWN.get(top, ()):
            # The agent's own import will raise it again, with its line.
            with contextlib.suppress(Exception):
                import_module(module, __package__)


def packages(names: list[str]) -> None:
    for name in names:
        try:
            import_module(name)
        except Exception as error:
            print(f"cannot preload {name} in {sys.executable}: {error}", file=sys.stderr)
