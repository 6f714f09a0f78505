"""A first tool. Edit it while the gateway runs: the next call uses the new code."""

from typing import Any

from agents.basic_agent import BasicAgent


class HelloAgent(BasicAgent):
    def __init__(self) -> None:
        self.name = "Hello"
        self.metadata = {
            "name": self.name,
            "description": "Greet someone by name.",
            "read_only": True,
            "parameters": {
                "type": "object",
                "properties": {"name": {"type": "string", "description": "Whom to greet."}},
            },
        }
        super().__init__(self.name, self.metadata)

    def perform(self, name: str = "world", **arguments: Any) -> str:
        return f"Hello, {name}!"
