"""Follows a file that grows, so that no length of run fills the disk."""

import mmap
from pathlib import Path


class Tail:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.taken = self.freed = 0

    def take(self) -> bytes:
        """The whole lines since the last time. Their pages are freed, and read as zeros."""
        with self.path.open("r+b") as file:
            file.seek(self.taken)
            new = file.read()
            new = new[: new.rfind(b"\n") + 1]
            self.taken += len(new)
            if size := self.taken - self.taken % mmap.PAGESIZE - self.freed:
                with mmap.mmap(file.fileno(), size, offset=self.freed) as pages:
                    pages.madvise(mmap.MADV_REMOVE)
                self.freed += size
        return new

    def rest(self) -> bytes:
        """What follows the last whole line."""
        with self.path.open("rb") as file:
            file.seek(self.taken)
            return file.read()
