"""Runs one tool and words its answer."""

import sys
from collections.abc import Awaitable, Callable
from types import ModuleType, TracebackType
from typing import Any

from . import faults, loader
from .channel import pack, to_bytes, to_json
from .declared import TABLE_PREFIX
from .extras import Result


class Code:
    """A file's module and its agents, each made by the first call that needs it."""

    def __init__(self, job: dict[str, Any], bytecode: bytes) -> None:
        self._path, self._bytecode = job["path"], bytecode
        self.is_unsynced: bool = job["is_unsynced"]
        self._agents: dict[str, Any] = {}
        self.module: ModuleType | None = None
        self.wait_for: Callable[[Awaitable[object]], object] = _wait_for

    def load(self) -> ModuleType:
        if self.module is None:
            self.module = loader.execute(*loader.restore(self._bytecode, self._path), self._path)
        return self.module

    def agent(self, name: str) -> Any:
        if name not in self._agents:
            self._agents[name] = getattr(self.load(), name)()
        return self._agents[name]


def run(job: dict[str, Any], code: Code) -> bytes:
    entry = job["entry"]
    # The gateway does the cutting, and must see a secret or a character that lies across its cut.
    limit = job["max_output"] + job["margin"]
    arguments = job["arguments"] | job["bound"]
    as_text: Callable[[object], str] = str
    try:
        if entry.startswith(TABLE_PREFIX):
            from . import functions

            as_text = functions.as_text
            function = code.load().TOOLS[entry.removeprefix(TABLE_PREFIX)]
            result = functions.invoke(function, arguments)
        else:
            result = code.agent(entry).perform(**arguments)
        if type(result) is str:
            return _text(result, limit)
        if isinstance(result, Awaitable):
            result = code.wait_for(result)
        if isinstance(result, Result):
            return _blocks(result, limit)
        return _text(as_text(result), limit, _structured(result))
    except BaseException as error:
        # `sys.exit("why")` is an error with a message; any other exit has only its status.
        if isinstance(error, SystemExit) and isinstance(error.code, int | None):
            raise
        frames = _from_the_tool(error.__traceback__)
        sys.__excepthook__(type(error), error.with_traceback(frames), frames)
        return _text(faults.for_caller(error, code.is_unsynced), limit, is_error=True)


def _from_the_tool(frames: TracebackType | None) -> TracebackType | None:
    """Leaves out the worker's own frames, which come first."""
    while frames and frames.tb_next and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    return frames


def _wait_for(pending: Awaitable[object]) -> object:
    import asyncio

    async def wait() -> object:
        return await pending

    return asyncio.run(wait())


def _structured(result: object) -> bytes:
    try:
        return to_bytes(to_json(result)) if isinstance(result, dict) else b""
    except (TypeError, ValueError, RecursionError):
        return b""


def _blocks(result: Result, limit: int) -> bytes:
    structured = _structured(result.structured)
    if result.structured and not structured:
        from . import functions

        structured = to_bytes(functions.as_text(result.structured))
    if structured and not result.content:
        return _text(structured.decode(), limit, structured, result.is_error)
    blocks = to_bytes(to_json(result.content))
    if len(blocks) > limit:
        # Only text can be sent in part.
        texts = (
            block.get("text") or f"[A block of type {block.get('type')} is left out: max_output.]"
            for block in result.content
        )
        return _text("\n".join(texts), limit, structured, result.is_error)
    head = {"is_error": result.is_error, "blocks": True, "omitted": {}}
    return _answer(head, blocks, structured, limit)


def _text(text: str, limit: int, structured: bytes = b"", is_error: bool = False) -> bytes:
    whole = to_bytes(text)
    head = {"is_error": is_error, "omitted": {"bytes": max(len(whole) - limit, 0)}}
    return _answer(head, whole[:limit], structured, limit)


def _answer(head: dict[str, Any], text: bytes, structured: bytes, limit: int) -> bytes:
    if len(structured) > limit:
        head["omitted"]["structured"], structured = True, b""
    head["text_bytes"] = len(text)
    return pack({"answer": head}, text + structured)
