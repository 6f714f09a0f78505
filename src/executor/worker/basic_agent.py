"""The base class that agents import when the pinned kernel file is not at hand."""

from typing import Any


class BasicAgent:
    """A subclass may set `name` and `metadata` itself, before or instead of passing them."""

    def __init__(self, name: str | None = None, metadata: dict[str, Any] | None = None) -> None:
        self.name: str = getattr(self, "name", "BasicAgent") if name is None else name
        self.metadata: dict[str, Any] = (
            getattr(self, "metadata", {"name": self.name}) if metadata is None else metadata
        )

    def perform(self, **arguments: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define perform()")

    def system_context(self) -> str | None:
        """Text for the server's instructions."""
        return None

    def to_tool(self) -> dict[str, Any]:
        function = {"name": self.name, "description": "", "parameters": _no_parameters()}
        function.update({key: self.metadata[key] for key in _DESCRIBED if key in self.metadata})
        return {"type": "function", "function": function}


_DESCRIBED = ("description", "parameters")


def _no_parameters() -> dict[str, Any]:
    return {"type": "object", "properties": {}}
