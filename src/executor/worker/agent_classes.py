"""Finds the agent classes of a module and describes them as tools."""

from types import ModuleType
from typing import Any

from . import faults
from .channel import to_json
from .declared import Tool


def find(module: ModuleType, path: str, skipped: list[faults.Skipped]) -> list[Tool]:
    tools: dict[type, Tool] = {}
    for entry, value in list(vars(module).items()):
        if _is_agent(entry, value, module) and value not in tools:
            try:
                tools[value] = _describe(entry, value())
            except (Exception, SystemExit) as error:
                fault = faults.describe(error, path, f"class {entry}: ")
                fault["line"] = fault["line"] or _class_line(value, path)
                skipped.append(fault)
    return _without_clashes(tools, path, skipped)


def _class_line(cls: type, path: str) -> int | None:
    import ast

    with open(path, "rb") as file:
        nodes = ast.walk(ast.parse(file.read()))
    classes = (node for node in nodes if isinstance(node, ast.ClassDef))
    return next((node.lineno for node in classes if node.name == cls.__name__), None)


def _is_agent(entry: str, value: object, module: ModuleType) -> bool:
    return (
        isinstance(value, type)
        and value.__module__ == module.__name__
        and callable(getattr(value, "perform", None))
        and not any(name == "BasicAgent" or name[:1] == "_" for name in (entry, value.__name__))
    )


def _describe(entry: str, agent: Any) -> Tool:
    metadata = getattr(agent, "metadata", None)
    if not hasattr(agent, "metadata"):
        raise TypeError("it has no metadata; set `self.metadata` to a dict in its constructor")
    if not isinstance(metadata, dict):
        raise TypeError(f"metadata must be a dict, not {type(metadata).__name__}")
    if hasattr(agent, "to_tool"):
        function = agent.to_tool()["function"]
    else:
        function = {**metadata, "name": getattr(agent, "name", metadata.get("name"))}
    tool: Tool = {
        "entry": entry,
        "name": function.get("name"),
        "description": function.get("description"),
        "parameters": function.get("parameters"),
        "read_only": metadata.get("read_only") is True or getattr(agent, "read_only", 0) is True,
        "context": _context(entry, agent),
    }
    to_json(tool)  # Metadata that is not JSON must cost this class alone.
    return tool


def _context(entry: str, agent: Any) -> str | None:
    try:
        context = agent.system_context() if hasattr(agent, "system_context") else None
    except Exception as error:
        print(f"{entry}.system_context() failed: {faults.message(error)}")
        return None
    return context.strip() or None if isinstance(context, str) else None


def _without_clashes(
    tools: dict[type, Tool], path: str, skipped: list[faults.Skipped]
) -> list[Tool]:
    """A subclass that keeps its base's name is an alias. Any other clash costs both classes."""
    kept = []
    for cls, tool in tools.items():
        rivals = [
            other for other in tools if other is not cls and tools[other]["name"] == tool["name"]
        ]
        if any(issubclass(cls, rival) for rival in rivals):
            continue
        if strangers := [rival.__name__ for rival in rivals if not issubclass(rival, cls)]:
            reason = (
                f"class {tool['entry']}: {strangers[0]} is also named `{tool['name']}`; rename one"
            )
            skipped.append({"line": _class_line(cls, path), "reason": reason, "fault": None})
        else:
            kept.append(tool)
    return kept
