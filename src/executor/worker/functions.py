"""The functions of a `TOOLS` table, as tools."""

import dataclasses
import functools
import inspect
import json
import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

from . import annotations, faults
from .channel import from_json, to_json
from .declared import TABLE_PREFIX, Tool

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def find(module: ModuleType, path: str, skipped: list[faults.Skipped]) -> list[Tool]:
    table = module.TOOLS
    if not isinstance(table, Mapping):
        raise TypeError(
            f'TOOLS must be a dict such as {{"name": function}}, not {type(table).__name__}'
        )
    tools = []
    for name, function in table.items():
        try:
            tools.append(_describe(name, function))
        except Exception as error:
            skipped.append(faults.describe(error, path, f"TOOLS[{name!r}]: "))
    return tools


def invoke(function: Callable[..., object], arguments: dict[str, Any]) -> object:
    for name in _fixed(function):
        arguments.pop(name, None)
    for parameter in annotations.parameters(function).values():
        if parameter.name in arguments:
            hint = annotations.resolve(parameter.annotation, function)
            arguments[parameter.name] = annotations.convert(arguments[parameter.name], hint)
    result = function(**arguments)
    return _collect(result) if isinstance(result, AsyncIterator) else result


async def _collect(items: AsyncIterator[object]) -> list[object]:
    return [item async for item in items]


def _fixed(function: object) -> Mapping[str, object]:
    return function.keywords if isinstance(function, functools.partial) else {}


def as_text(result: object) -> str:
    if isinstance(result, str):
        return result
    text = json.dumps(result, ensure_ascii=False, default=_plain)
    if "NaN" in text or "Infinity" in text:
        return json.dumps(json.loads(text, parse_constant=lambda _: None), ensure_ascii=False)
    return text


def _plain(value: Any) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, set | frozenset | Iterator):
        return list(value)
    if hasattr(value, "model_dump"):
        return value.model_dump()
    return annotations.plain(value)


def _describe(name: object, function: Any) -> Tool:
    if not isinstance(name, str) or not callable(function):
        raise TypeError("each entry must map a name to a function")
    description = inspect.getdoc(getattr(function, "func", function)) or ""
    properties, required = {}, []
    for parameter in annotations.parameters(function).values():
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise TypeError(f"`{parameter.name}` is positional-only, but arguments come by name")
        if parameter.kind not in _VARIADIC and parameter.name not in _fixed(function):
            properties[parameter.name] = _property(parameter, function, description)
            if parameter.default is parameter.empty:
                required.append(parameter.name)
    parameters = {"type": "object", "properties": properties}
    return {
        "entry": TABLE_PREFIX + name,
        "name": name,
        "description": description,
        "parameters": {**parameters, "required": required} if required else parameters,
        "read_only": getattr(function, "read_only", False) is True,
        "context": None,
    }


def _property(parameter: inspect.Parameter, function: object, docstring: str) -> dict[str, Any]:
    schema = annotations.schema(annotations.resolve(parameter.annotation, function))
    # As in "name (str): text" or ":param name: text".
    line = rf"^(?:[ \t]+{parameter.name}(?: \(.*?\))?|:param (?:\S+ )?{parameter.name}): +(.+)$"
    if documented := re.search(line, docstring, re.MULTILINE):
        schema.setdefault("description", documented[1])
    if parameter.default is not parameter.empty:
        try:  # noqa: SIM105
            schema["default"] = from_json(to_json(parameter.default))
        except (TypeError, ValueError):
            pass  # The argument is still optional.
    return schema
