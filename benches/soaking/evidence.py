"""All that a run saw, for the checks to judge afterwards."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum

from .gateway import Holdings


class Manner(Enum):
    WAITS = "waits for the answer"
    CANCELS = "cancelled"
    DROPS = "dropped after the request"
    BREAKS_OFF = "dropped within the request"


class Cause(Enum):
    FULL_DISK = "the disk was full"
    NO_DESCRIPTORS = "descriptors ran out"
    KILL = "a fork server or keeper was killed"
    SERVER_DOWN = "an upstream server was down"
    BROKEN_FILE = "the agent file was broken"


@dataclass(slots=True)
class Call:
    text: str
    tenant: str
    tool: str
    manner: Manner
    modern: bool
    # Which versions of the edited agent, and editions of the config, may answer it.
    versions: range = range(1)
    editions: range = range(1)
    sent: float = field(default_factory=time.monotonic)
    ended: float = math.inf
    # Whether each is an error, and its text, with a flood's filler counted and not kept.
    answers: list[tuple[bool, str]] = field(default_factory=list)
    # What was wrong with the exchange itself.
    fault: str = ""


@dataclass
class Window:
    cause: Cause
    # `None` for all of them.
    tenant: str | None
    start: float = field(default_factory=time.monotonic)
    end: float = math.inf


@dataclass
class Evidence:
    title: str
    calls: list[Call] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)
    # Disturbances whose effect was seen, and those after which the gateway did not recover.
    happened: Counter[str] = field(default_factory=Counter)
    unrecovered: list[str] = field(default_factory=list)
    marks: list[tuple[str, str]] = field(default_factory=list)
    trail: list[bytes] = field(default_factory=list)
    # At the start, then every second of traffic with the calls so far, then after the idle minute.
    first: Holdings = field(default_factory=lambda: Holdings(0, 0, 0))
    samples: list[tuple[int, Holdings]] = field(default_factory=list)
    last: Holdings = field(default_factory=lambda: Holdings(0, 0, 0))
    sleepers: int = 0
    seconds: float = 0
    exit_status: int | None = None

    @contextmanager
    def during(self, cause: Cause, tenant: str | None = None, after: float = 1) -> Iterator[None]:
        """`cause` explains errors meanwhile, and for `after` seconds more."""
        window = Window(cause, tenant)
        self.windows.append(window)
        yield
        window.end = time.monotonic() + after

    def met(self, call: Call, cause: Cause, after: float = 0) -> bool:
        return any(
            window.cause is cause
            and window.tenant in (None, call.tenant)
            and window.start <= call.ended + after
            and call.sent <= window.end
            for window in self.windows
        )
