"""The storage class that agents written for a Brainstem expect, over RAPPMCP_DATA_DIR."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

_SHARED_GUID = "c0p110t0-aaaa-bbbb-cccc-123456789abc"
_LOCK = ".rappmcp-storage.lock"
_DRAFT = ".rappmcp-draft-"
_FOLDER_KEYWORDS = ("directory_name", "directory_path", "directory", "dir_name", "folder")
_FILE_KEYWORDS = ("file_path", "path", "file_name", "filename", "name")
_CONTENT_KEYWORDS = ("content", "data")

_Path = str | os.PathLike[str]
_locked_by: tuple[int, int] | None = None


class _OutsideError(ValueError):
    pass


class _Entry(str):
    """Some agents use an entry as text, and others ask for its name."""

    @property
    def name(self) -> str:
        return str(self)


class Storage:
    DEFAULT_MARKER_GUID = _SHARED_GUID

    def __init__(self, share_name: str | None = None, **ignored: object) -> None:
        self.share_name = str(share_name or "").strip().lower() or None
        self._data_dir = self._root = os.path.realpath(os.environ["RAPPMCP_DATA_DIR"])
        if self.share_name:
            self._root = os.path.join(self._root, "shares", _one_name(self.share_name))
        self.shared_memory_path = "shared_memories"
        self.default_file_name = "memory.json"
        self.set_memory_context()

    def set_memory_context(self, guid: str | None = None, *, user_guid: str | None = None) -> bool:
        guid = guid or user_guid
        if not guid or guid == _SHARED_GUID:
            self.current_guid, self.current_memory_path = None, self.shared_memory_path
        else:
            self.current_memory_path = f"memory/{_one_name(guid)}"
            self.current_guid = guid
        return True

    def read_json(self, path: _Path | None = None, *, file_path: _Path | None = None) -> Any:
        try:
            with self._reading():
                return _load(self._json_path(path or file_path))
        except json.JSONDecodeError as error:
            print(f"reading damaged JSON as empty: {error}", file=sys.stderr)
            return {}

    def write_json(
        self, data: Any, path: _Path | None = None, *, file_path: _Path | None = None
    ) -> bool:
        with self._lock():
            _save(self._json_path(path or file_path), data)
        return True

    def update_json(
        self,
        update: Callable[[Any], Any],
        path: _Path | None = None,
        *,
        file_path: _Path | None = None,
    ) -> Any:
        """Raises on a damaged file rather than replace it. `update` may also work in place."""
        target = self._json_path(path or file_path)
        with self._lock():
            data = _load(target)
            if (updated := update(data)) is not None:
                data = updated
            _save(target, data)
        return data

    def read_file(self, *path: _Path, **named: _Path) -> str | bytes | None:
        """Text, or bytes when the file is not UTF-8."""
        with self._reading():
            content = _read(self._resolve(*path, **named))
        try:
            return None if content is None else content.decode()
        except UnicodeDecodeError:
            return content

    def write_file(self, *arguments: Any, **named: Any) -> bool:
        contents = [named.pop(keyword) for keyword in _CONTENT_KEYWORDS if keyword in named]
        _refuse_unknown(named)
        if len(contents) > 1 or not (contents or arguments):
            raise TypeError("write_file takes one content: last, or as `content` or `data`")
        *path, content = (*arguments, *contents)
        if hasattr(content, "read"):
            content = content.read()
        if not isinstance(content, bytes | bytearray):
            content = str(content).encode()
        with self._lock():
            _replace(self._resolve(*path, **named), bytes(content))
        return True

    def delete_file(self, *path: _Path, **named: _Path) -> bool:
        try:
            os.remove(self._resolve(*path, **named))
        except FileNotFoundError:
            return False
        return True

    def file_exists(self, *path: _Path, **named: _Path) -> bool:
        try:
            return os.path.exists(self._resolve(*path, **named))
        except _OutsideError:
            return False

    def list_files(self, *path: _Path, **named: _Path) -> list[str]:
        try:
            names = sorted(os.listdir(self._resolve(*path, **named)))
        except FileNotFoundError:
            return []
        return [_Entry(name) for name in names if not name.startswith((_LOCK, _DRAFT))]

    def ensure_directory_exists(self, *path: _Path, **named: _Path) -> bool:
        os.makedirs(self._resolve(*path, **named), exist_ok=True)
        return True

    def _json_path(self, path: _Path | None) -> str:
        name = "user_memory.json" if self.current_guid else self.default_file_name
        return self._resolve(path) if path else self._resolve(self.current_memory_path, name)

    def _resolve(self, *parts: _Path, **named: _Path) -> str:
        """Takes one path, or a folder and a name, under whichever keywords the agent's host had."""
        _refuse_unknown(named)
        keywords = [keyword for keyword in _FOLDER_KEYWORDS + _FILE_KEYWORDS if keyword in named]
        relative = os.path.join("", *parts, *(named[keyword] for keyword in keywords))
        path = os.path.realpath(os.path.join(self._root, relative))
        if not os.path.join(path, "").startswith(os.path.join(self._root, "")):
            raise _OutsideError(f"{relative!r} is outside the storage folder")
        return path

    def _reading(self) -> contextlib.AbstractContextManager[None]:
        """Windows cannot replace a file that is open, so there readers take turns with writers."""
        return self._lock() if sys.platform == "win32" else contextlib.nullcontext()

    @contextlib.contextmanager
    def _lock(self) -> Iterator[None]:
        """One writer at a time among all calls. An update may itself write."""
        global _locked_by
        import threading

        me = (os.getpid(), threading.get_ident())
        if _locked_by == me:
            yield
            return
        with open(os.path.join(self._data_dir, _LOCK), "ab") as file:
            _wait_for_lock(file.fileno())
            _locked_by = me
            try:
                yield
            finally:
                _locked_by = None


def _refuse_unknown(keywords: Iterable[str]) -> None:
    for keyword in keywords:
        if keyword not in _FOLDER_KEYWORDS + _FILE_KEYWORDS:
            raise TypeError(
                f"storage has no keyword `{keyword}`; use `directory_name`, `file_name`, "
                "`file_path` or, to write, `content`"
            )


def _wait_for_lock(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt
        import time

        while True:  # LK_LOCK would sleep a whole second between its attempts.
            with contextlib.suppress(PermissionError):
                return msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            time.sleep(0.01)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX)


def _one_name(name: object) -> str:
    if not isinstance(name, str) or name in (".", "..") or any(c in name for c in "/\\:\0"):
        raise ValueError(f"{name!r} must be one plain name, not a path")
    return name


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return None


def _load(path: str) -> Any:
    return json.loads(_read(path) or "{}")


def _save(path: str, data: Any) -> None:
    _replace(path, json.dumps(data, indent=2, default=str).encode())


def _replace(path: str, content: bytes) -> None:
    """A reader, or a call that is killed halfway, leaves the old content or the new."""
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    # Writers hold the lock, so one name serves them all and a killed one leaves no litter.
    draft = os.path.join(folder, _DRAFT)
    with open(draft, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    os.replace(draft, path)
