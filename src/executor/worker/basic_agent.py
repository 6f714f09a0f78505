"""The base class that agents import."""

from typing import Any


class BasicAgent:
    name: str
    metadata: dict[str, Any]

    def __init__(self, name: str | None = None, metadata: dict[str, Any] | None = None) -> None:
        if name is not None:
            self.name = name
        elif not hasattr(self, "name"):
            self.name = "BasicAgent"
        if metadata is not None:
            self.metadata = metadata
        elif not hasattr(self, "metadata"):
            self.metadata = {"name": self.name, "description": ""}

    def perform(self, **arguments: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define perform()")

    def system_context(self) -> str | None:
        """Text for the server's instructions."""
        return None

    def to_tool(self) -> dict[str, Any]:
        function = {
            "name": self.name,
            "description": self.metadata.get("description", ""),
            "parameters": self.metadata.get("parameters", {"type": "object", "properties": {}}),
        }
        return {"type": "function", "function": function}
