"""Notes that outlive a conversation. Every call is another process, so SQLite does the locking."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from agents.basic_agent import BasicAgent

FORMAT_VERSION = 1
LOCK_WAIT_SECONDS = 20
DEFAULT_LIMIT = 50
LARGEST_SQLITE_INTEGER = 2**63 - 1

# AUTOINCREMENT never reuses an id, so a repeated delete cannot remove a newer note.
SCHEMA = """
CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    created TEXT NOT NULL,
    text TEXT NOT NULL
)
"""


class NotesAgent(BasicAgent):
    def __init__(self) -> None:
        super().__init__(
            name="Notes",
            metadata={
                "description": "Add, list or delete notes that last between conversations.",
                "parameters": {
                    "type": "object",
                    "properties": {
                        "action": {"type": "string", "enum": ["add", "list", "delete"]},
                        "text": {"type": "string", "description": "add: the note."},
                        "query": {
                            "type": "string",
                            "description": "list: only notes that contain this, in any case.",
                        },
                        "limit": {
                            "type": "integer",
                            "minimum": 1,
                            "default": DEFAULT_LIMIT,
                            "description": "list: how many notes to return, newest first.",
                        },
                        "id": {"type": "integer", "description": "delete: the note's id."},
                    },
                    "required": ["action"],
                },
            },
        )

    def system_context(self) -> str:
        return "List your Notes before starting a task, and add what the next task should know."

    def perform(self, **arguments: Any) -> str:
        # A dict would reach clients that show only text as Python's repr of it.
        return json.dumps(act(arguments), ensure_ascii=False)


def act(arguments: dict[str, Any]) -> dict[str, Any]:
    match arguments.get("action"):
        case "add":
            return add_note(arguments.get("text", ""))
        case "list":
            return list_notes(arguments.get("query", ""), arguments.get("limit", DEFAULT_LIMIT))
        case "delete":
            return delete_note(arguments.get("id"))
        case _:
            raise ValueError('`action` must be "add", "list" or "delete"')


def add_note(text: str) -> dict[str, Any]:
    if not text.strip():
        raise ValueError("add needs `text`, the note to keep")
    created = datetime.now(timezone.utc).isoformat(timespec="seconds")
    with transaction() as database:
        added = database.execute("INSERT INTO notes (created, text) VALUES (?, ?)", (created, text))
        return {"added": added.lastrowid}


def list_notes(query: str, limit: int) -> dict[str, Any]:
    with transaction() as database:
        rows = database.execute("SELECT id, created, text FROM notes ORDER BY id DESC").fetchall()
    # SQLite's own LIKE ignores case for ASCII only.
    matches = [dict(row) for row in rows if query.casefold() in row["text"].casefold()]
    return {"notes": matches[: int(limit)], "total": len(matches)}


def delete_note(note_id: int | None) -> dict[str, Any]:
    if note_id is None:
        raise ValueError("delete needs `id`; list shows each note's id")
    if 0 < note_id <= LARGEST_SQLITE_INTEGER:
        with transaction() as database:
            if database.execute("DELETE FROM notes WHERE id = ?", (note_id,)).rowcount:
                return {"deleted": note_id}
    raise ValueError(f"no note has id {note_id}; list shows each note's id")


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    path = database_path()
    try:
        with closing(sqlite3.connect(path, LOCK_WAIT_SECONDS, isolation_level=None)) as database:
            database.row_factory = sqlite3.Row
            # Locking before the version is read keeps two first calls from both creating the table.
            database.execute("BEGIN IMMEDIATE")
            ensure_format(database, path)
            yield database
            database.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        raise RuntimeError(f"cannot use the notes in {path}: {error}") from error


def database_path() -> Path:
    data_dir = os.environ.get("RAPPMCP_DATA_DIR")
    if not data_dir:
        raise RuntimeError("RAPPMCP_DATA_DIR is not set; set it to the folder that keeps the notes")
    Path(data_dir).mkdir(parents=True, exist_ok=True)
    return Path(data_dir, "notes.sqlite3")


def ensure_format(database: sqlite3.Connection, path: Path) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version == 0:
        database.execute(SCHEMA)
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    elif version != FORMAT_VERSION:
        raise RuntimeError(
            f"{path} has format {version} and this agent reads format {FORMAT_VERSION}; "
            "update the agent, or move the file away to start afresh"
        )
