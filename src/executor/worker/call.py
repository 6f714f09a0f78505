"""Runs one tool and words its answer."""

import sys
from collections.abc import Awaitable
from typing import Any

from . import faults, loader
from .channel import pack, to_bytes, to_json

# The gateway cuts on a character boundary, so it needs to see past the limit.
_LONGEST_CHARACTER = 4


def run(job: dict[str, Any], bytecode: bytes) -> bytes:
    path, limit = job["path"], job["max_output"]
    try:
        module = loader.execute(loader.restore(bytecode, path), path)
        result = getattr(module, job["entry"])().perform(**job["arguments"])
        if isinstance(result, Awaitable):
            result = _wait_for(result)
        return _answer(str(result), limit, structured=_structured(result))
    except SystemExit:
        raise
    except BaseException as error:
        sys.__excepthook__(type(error), error, error.__traceback__)
        return _answer(f"Error: {faults.message(error)}", limit, is_error=True)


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


def _answer(text: str, limit: int, structured: bytes = b"", is_error: bool = False) -> bytes:
    whole = to_bytes(text)
    sent = whole[: limit + _LONGEST_CHARACTER]
    if max(len(whole), len(structured)) > limit:
        structured = b""
    head = {"is_error": is_error, "text_bytes": len(sent), "whole_bytes": len(whole)}
    return pack({"answer": head}, sent + structured)
