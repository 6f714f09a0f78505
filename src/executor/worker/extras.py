"""What a tool gets from `import rappmcp`."""

import _thread
from collections.abc import Iterable, Mapping
from typing import Any

from .channel import Channel, pack

__all__ = ["Answer", "CannotAsk", "Result", "ask", "progress"]

_MAX_MESSAGE = 1000
# The gateway checks the limit itself, but ends a call whose frame is far over it.
_MAX_QUESTION_FRAME = 128 << 10
_INFINITY = float("inf")

# Set while a call runs, and only in the worker itself.
_channel: Channel | None = None
# How far the gateway must see past its cut of a message.
_margin = 0
# Held while a question waits, since its answer is the channel's next frame.
_asking = _thread.allocate_lock()
_FIELD_TYPES: dict[object, str] = {str: "string", int: "integer", float: "number", bool: "boolean"}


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


class CannotAsk(RuntimeError):
    """Nobody can be asked, or the question is not one that MCP allows."""


class Answer(dict[str, Any]):
    """The fields that the person filled in. It is true if they accepted, even with no fields."""

    def __init__(self, action: str, content: Mapping[str, Any]) -> None:
        super().__init__(content)
        self.action = action

    def __bool__(self) -> bool:
        return self.action == "accept"


def ask(message: str, fields: Mapping[str, Any] | None = None) -> Answer:
    """Waits for the person behind the caller to answer.

    `fields` is a form's JSON Schema, or maps each name to a type, a list of choices or a schema.
    """
    question = {"message": str(message), "requestedSchema": _form(fields or {})}
    frame = pack({"ask": question})
    if len(frame) > _MAX_QUESTION_FRAME:
        raise CannotAsk("the question is not one that MCP allows: it is over 64 KiB")
    with _asking:
        if _channel:
            _channel.send(frame)
        response, _ = (_channel and _channel.receive()) or ({}, b"")
    if "answered" not in response:
        raise CannotAsk(response.get("unasked", "only a running call's own process can ask"))
    return Answer(response["answered"]["action"], response["answered"].get("content", {}))


def _form(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    if fields.get("type") == "object":
        return {"properties": {}, **fields}
    schemas = {name: _field(name, field) for name, field in fields.items()}
    required = [name for name, schema in schemas.items() if "default" not in schema]
    return {"type": "object", "properties": schemas, "required": required}


def _field(name: str, field: object) -> Mapping[str, Any]:
    if isinstance(field, dict):
        return field
    if isinstance(field, list | tuple):
        return {"enum": list(field)}
    if field in _FIELD_TYPES:
        return {"type": _FIELD_TYPES[field]}
    raise TypeError(f"the field {name!r} must be str, int, float, bool, a list or a JSON Schema")
