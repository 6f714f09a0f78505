"""Shared by the agents in this folder. Its name does not end in `_agent.py`, so it is no tool."""

from pathlib import Path


def resolve_in_worktree(path: str) -> Path:
    """Returns an existing path relative to the working directory, which it may not leave."""
    worktree = Path.cwd().resolve()
    resolved = (worktree / path).resolve()
    if not resolved.is_relative_to(worktree):
        raise ValueError(f"{path} is outside the worktree; give a path beneath {worktree}")
    if not resolved.exists():
        raise ValueError(f"{path} does not exist; paths are relative to {worktree}")
    return resolved.relative_to(worktree)
