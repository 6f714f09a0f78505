"""Between Python type annotations and JSON."""

import collections.abc
import dataclasses
import datetime
import enum
import inspect
import pathlib
import sys
import types
import typing
from typing import Any

_SCALARS = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_FORMATS = {datetime.datetime: "date-time", datetime.date: "date"}
_SEQUENCES = (collections.abc.Sequence, collections.abc.Iterable)
_UNIONS = (typing.Union, types.UnionType)


def parameters(function: Any) -> collections.abc.Mapping[str, inspect.Parameter]:
    """From Python 3.14, a plain signature fails on a name that only type checkers import."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
    return inspect.signature(function).parameters


def resolve(annotation: object, function: Any) -> Any:
    """Evaluates a postponed annotation. One that cannot be evaluated allows any value."""
    holder = types.SimpleNamespace(__annotations__={"it": annotation})
    scope = getattr(inspect.unwrap(getattr(function, "func", function)), "__globals__", {})
    try:
        return typing.get_type_hints(holder, scope, include_extras=True)["it"]
    except Exception:
        return Any


def schema(hint: Any, within: tuple[type, ...] = ()) -> dict[str, Any]:
    """`within` holds the enclosing dataclasses, since one may contain itself."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is typing.Annotated:
        notes = [note for note in arguments[1:] if isinstance(note, str)]
        return schema(arguments[0], within) | ({"description": notes[0]} if notes else {})
    if origin is typing.Literal:
        return _choice(arguments)
    if origin in _UNIONS:
        options = [schema(option, within) for option in arguments]
        return {"anyOf": options} if all(options) else {}
    if not isinstance(origin, type):
        return {}
    if issubclass(origin, enum.Enum):
        return _choice(origin)
    if origin in _SCALARS:
        return {"type": _SCALARS[origin]}
    if origin in _FORMATS:
        return {"type": "string", "format": _FORMATS[origin]}
    if dataclasses.is_dataclass(origin):
        return {"type": "object"} if origin in within else _record(origin, (*within, origin))
    if issubclass(origin, pathlib.PurePath | bytes):
        return {"type": "string"}
    if issubclass(origin, collections.abc.Mapping):
        values = schema(arguments[-1], within) if arguments else {}
        return {"type": "object"} | ({"additionalProperties": values} if values else {})
    if issubclass(origin, collections.abc.Iterable):
        return {"type": "array", "items": schema(_item(arguments), within)}
    return {}


def convert(value: Any, hint: Any) -> Any:
    """Gives a JSON value the type that the function asked for, where JSON has no such type."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if value is None:
        return None
    if origin is typing.Annotated:
        return convert(value, arguments[0])
    if origin in _UNIONS:
        options = [option for option in arguments if option is not type(None)]
        return convert(value, options[0]) if len(options) == 1 else value
    if origin in (list, tuple, set, frozenset) and isinstance(value, list):
        return origin(convert(item, _item(arguments)) for item in value)
    if origin in _SEQUENCES and isinstance(value, list):
        return [convert(item, _item(arguments)) for item in value]
    if origin in (dict, collections.abc.Mapping) and arguments and isinstance(value, dict):
        return {key: convert(item, arguments[-1]) for key, item in value.items()}
    if origin in (datetime.date, datetime.datetime) and isinstance(value, str):
        # Python 3.10 does not read a Z.
        return origin.fromisoformat(value.replace("Z", "+00:00"))
    if isinstance(origin, type) and dataclasses.is_dataclass(origin) and isinstance(value, dict):
        hints = _field_hints(origin)
        return origin(**{name: convert(item, hints.get(name)) for name, item in value.items()})
    if origin is int and isinstance(value, float) and value.is_integer():
        return int(value)
    if origin is bytes and isinstance(value, str):
        return value.encode()
    if isinstance(origin, type) and issubclass(origin, enum.Enum | pathlib.PurePath):
        return origin(value)
    return value


def plain(value: object) -> object:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, enum.Enum):
        return plain(value.value)
    return value if type(value) in _SCALARS else str(value)


def _field_hints(cls: type) -> dict[str, Any]:
    try:
        return typing.get_type_hints(cls, include_extras=True)
    except Exception:
        return {}


def _record(cls: type, within: tuple[type, ...]) -> dict[str, Any]:
    hints = _field_hints(cls)
    fields = parameters(cls)
    return {
        "type": "object",
        "properties": {name: schema(hints.get(name), within) for name in fields},
        "required": [name for name, field in fields.items() if field.default is field.empty],
        "additionalProperties": False,
    }


def _item(arguments: tuple[Any, ...]) -> Any:
    kinds = [argument for argument in arguments if argument is not ...]
    return kinds[0] if kinds and all(kind == kinds[0] for kind in kinds) else Any


def _choice(options: collections.abc.Iterable[object]) -> dict[str, Any]:
    values = [plain(option) for option in options]
    kinds = {_SCALARS[type(value)] for value in values}
    return ({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": values}
