"""Finds the markers that authors leave on unfinished work."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from agents.basic_agent import BasicAgent
from worktree_paths import resolve_in_worktree

MARKER = re.compile(r"\b(?:TODO|FIXME|HACK|XXX)\b")
GENERATED_FOLDERS = {"__pycache__", "build", "dist", "node_modules", "target", "venv"}
DEFAULT_LIMIT = 200
# Anything larger is data or a bundle rather than source.
MAX_FILE_BYTES = 2 * 1024 * 1024
MAX_EXCERPT_CHARACTERS = 200


class TodosAgent(BasicAgent):
    def __init__(self) -> None:
        super().__init__(
            name="FindTodos",
            metadata={
                "description": (
                    "Find TODO, FIXME, HACK and XXX markers, as file:line: text. Skips hidden and "
                    "build folders, symbolic links, binary files and files over 2 MiB."
                ),
                "parameters": {
                    "type": "object",
                    "properties": {
                        "path": {
                            "type": "string",
                            "default": ".",
                            "description": "A file or folder in the worktree.",
                        },
                        "limit": {
                            "type": "integer",
                            "minimum": 1,
                            "default": DEFAULT_LIMIT,
                            "description": "How many markers to return.",
                        },
                    },
                },
                "read_only": True,
            },
        )

    def perform(self, path: str = ".", limit: int = DEFAULT_LIMIT, **_: Any) -> str:
        files = source_files(resolve_in_worktree(path))
        markers = (marker for file in files for marker in markers_in(file))
        lines = list(islice(markers, int(limit)))
        if next(markers, None):
            lines.append(f"Stopped after {limit}; narrow `path` or raise `limit` for the rest.")
        return "\n".join(lines) or f"No markers in {path}."


def source_files(start: Path) -> Iterator[Path]:
    if start.is_file():
        yield start
    for folder, subfolders, names in os.walk(start):
        visible = {name for name in subfolders if not name.startswith(".")}
        subfolders[:] = sorted(visible - GENERATED_FOLDERS)
        yield from (Path(folder, name) for name in sorted(names))


def markers_in(file: Path) -> Iterator[str]:
    try:
        if file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
            return
        content = file.read_bytes()
    except OSError as error:
        yield f"{file.as_posix()}: not searched: {error.strerror}"
        return
    if b"\0" in content:
        return
    for number, line in enumerate(content.decode(errors="replace").split("\n"), start=1):
        if marker := MARKER.search(line):
            excerpt = line[marker.start() :][:MAX_EXCERPT_CHARACTERS].rstrip()
            yield f"{file.as_posix()}:{number}: {excerpt}"
