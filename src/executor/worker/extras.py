"""What a tool gets from `import rappmcp`."""

from collections.abc import Iterable
from typing import Any

from .channel import Channel, pack

__all__ = ["Result", "progress"]

_MAX_MESSAGE = 1000
_INFINITY = float("inf")

# Set while a call runs, and only in the worker itself.
_channel: Channel | None = None
# How far the gateway must see past its cut of a message.
_margin = 0


class Result:
    """An answer made of MCP content blocks. A string stands for a text block."""

    def __init__(
        self,
        content: Iterable[dict[str, Any] | str] | dict[str, Any] | str = (),
        structured: dict[str, Any] | None = None,
        is_error: bool = False,
    ) -> None:
        blocks = [content] if isinstance(content, str | dict) else content
        self.content = [
            {"type": "text", "text": block} if isinstance(block, str) else block for block in blocks
        ]
        if not all(isinstance(block, dict) for block in self.content):
            raise TypeError("each content block of a Result must be a dict or a string")
        if not isinstance(structured, dict | None):
            raise TypeError("the structured part of a Result must be a dict")
        self.structured = structured
        self.is_error = bool(is_error)


def progress(done: float, total: float | None = None, message: str | None = None) -> None:
    """Tells the caller how far the call is, if the caller asked to hear."""
    # JSON has neither NaN nor infinity, and both fail these comparisons.
    if _channel and abs(float(done)) < _INFINITY and abs(float(total or 0)) < _INFINITY:
        report = {
            "done": float(done),
            "total": None if total is None else float(total),
            "message": None if message is None else str(message)[: _MAX_MESSAGE + _margin],
        }
        _channel.send(pack({"progress": report}))
