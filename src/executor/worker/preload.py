"""Imports modules ahead of the calls that need them."""

import contextlib
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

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
    "KEPT": (".kept",),
}
# Not modules, but marks that the gateway puts among their names.
_MARKS = ("TOOLS", "LOCKED", "KEPT")
# The packages' own, which each worker seeds anew.
_generators: list[Any] = []


def known_modules(names: list[str]) -> None:
    """`names` were read out of agents' text, so only the standard library's are trusted."""
    for name in names:
        top = name.partition(".")[0]
        is_safe = top in sys.stdlib_module_names and top not in _NOT_AHEAD
        for module in (name,) if is_safe and "__main__" not in name else _OWN.get(top, ()):
            # The agent's own import will raise it again, with its line.
            with contextlib.suppress(Exception):
                import_module(module, __package__)


def may_be_packages(names: list[str]) -> bool:
    """Whether any of these is yet to be loaded, and is or may import an installed package."""
    tops = (name.removeprefix("agents.").partition(".")[0] for name in names)
    known = (sys.stdlib_module_names, sys.modules, _MARKS)
    return any(all(top not in each for each in known) for top in tops)


def learned(names: list[str]) -> None:
    """A scan has seen these load in this order."""
    if not names:
        return
    stop_noticing = notice_generators(_generators.append)
    # The agent's own import will raise it again, with its line.
    with contextlib.suppress(Exception, SystemExit):
        for name in names:
            import_module(name)
        if "pydantic.plugin._loader" in names:
            _look_for_pydantic_plugins()
    stop_noticing()


def _look_for_pydantic_plugins() -> None:
    """Its first model would have it read the metadata of every installed package."""
    if not import_module("importlib.metadata").entry_points(group="pydantic"):
        type("Rehearsal", (sys.modules["pydantic"].BaseModel,), {"__annotations__": {"text": str}})


def notice_generators(notice: Callable[[Any], object]) -> Callable[[], None]:
    """Shows `notice` each `random.Random` that seeds itself, until what it returns is called."""
    kind: Any = import_module("random").Random
    usual = kind.seed

    def seed(self: object, a: object = None, version: int = 2) -> None:
        usual(self, a, version)
        if a is None:
            notice(self)

    kind.seed = seed
    return lambda: setattr(kind, "seed", usual)


def renew_randomness() -> None:
    """For a forked process. The standard `random` does so by itself."""
    for generator in _generators:
        generator.seed()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if multiprocessing := sys.modules.get("multiprocessing"):
        multiprocessing.current_process().authkey = os.urandom(32)


def packages(names: list[str]) -> None:
    for name in names:
        try:
            import_module(name)
        except Exception as error:
            print(f"cannot preload {name} in {sys.executable}: {error}", file=sys.stderr)
