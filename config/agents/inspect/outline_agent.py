"""Shows the shape of a Python file, so that a model reads only the lines that it needs."""

import ast
from collections.abc import Iterator
from typing import Any

from agents.basic_agent import BasicAgent
from worktree_paths import resolve_in_worktree

Definition = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


class OutlineAgent(BasicAgent):
    def __init__(self) -> None:
        super().__init__(
            name="OutlinePython",
            metadata={
                "description": (
                    "List a Python file's classes and functions with their line ranges, "
                    "signatures and first docstring lines. The file is parsed, never run."
                ),
                "parameters": {
                    "type": "object",
                    "properties": {
                        "path": {"type": "string", "description": "A Python file in the worktree."}
                    },
                    "required": ["path"],
                },
                "read_only": True,
            },
        )

    def perform(self, path: str = "", **_: Any) -> str:
        file = resolve_in_worktree(path)
        if not file.is_file():
            raise ValueError(f"{file} is not a file; name one Python file")
        try:
            # From bytes, the parser honours a BOM or a coding line.
            module = ast.parse(file.read_bytes(), file.name)
        except (SyntaxError, ValueError) as error:
            raise ValueError(f"{file} is not valid Python: {error}") from error
        return "\n".join(outline(module)) or f"{file} defines no classes or functions."


def outline(parent: ast.AST, depth: int = 0) -> Iterator[str]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, Definition):
            start = min(part.lineno for part in (node, *node.decorator_list))
            lines = f"{start}-{node.end_lineno}"
            summary = (ast.get_docstring(node) or "").partition("\n")[0]
            comment = f"  # {summary}" if summary else ""
            yield f"{lines:<12}{'    ' * depth}{signature(node)}{comment}"
            yield from outline(node, depth + 1)
        elif not isinstance(node, ast.expr):
            yield from outline(node, depth)


def signature(node: Definition) -> str:
    decorators = "".join(f"@{ast.unparse(decorator)} " for decorator in node.decorator_list)
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(ast.unparse(base) for base in (*node.bases, *node.keywords))
        return f"{decorators}class {node.name}" + (f"({bases})" if bases else "")
    keyword = "async def" if isinstance(node, ast.AsyncFunctionDef) else "def"
    returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    return f"{decorators}{keyword} {node.name}({ast.unparse(node.args)}){returns}"
