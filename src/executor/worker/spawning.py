"""Lets the new interpreters that `multiprocessing` starts import an agent, as its worker can."""

from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_BECOME_HOST = """
install(settings)
from _rappmcp import host, locked
host.install(settings)
locked.inherit(globals())
host.enter(path, root)
if package:
    host.offer(package)
"""


class _BecomeHost:
    """Runs when the child unpickles it, which is before the child unpickles its work."""

    def __init__(self, setup: dict[str, Any]) -> None:
        self.setup = setup

    def __reduce__(self) -> tuple[Any, ...]:
        boot = self.setup["settings"]["sources"]["_rappmcp.boot"]
        return exec, (boot + _BECOME_HOST, {"__name__": "_rappmcp.boot", **self.setup})


def spec_that_passes_on(setup: dict[str, Any], path: Sequence[str] | None) -> ModuleSpec | None:
    class Loader(SourceFileLoader):
        def exec_module(self, module: ModuleType) -> None:
            super().exec_module(module)
            usual = module.get_preparation_data
            vars(module)["get_preparation_data"] = lambda name: {
                **usual(name),
                "rappmcp": _BecomeHost(setup),
            }

    spec = PathFinder.find_spec("multiprocessing.spawn", path)
    if spec and spec.origin:
        spec.loader = Loader(spec.name, spec.origin)
    return spec
