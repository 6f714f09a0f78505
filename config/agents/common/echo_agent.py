"""The smallest agent: a connection check, and a file to copy when writing another."""

from typing import Any

from agents.basic_agent import BasicAgent


class EchoAgent(BasicAgent):
    def __init__(self) -> None:
        super().__init__(
            name="Echo",
            metadata={
                "description": "Return the text unchanged, to check that tool calls work.",
                "parameters": {
                    "type": "object",
                    "properties": {"text": {"type": "string", "description": "Text to return."}},
                    "required": ["text"],
                },
                "read_only": True,
            },
        )

    def perform(self, text: str = "", **_: Any) -> str:
        return text
