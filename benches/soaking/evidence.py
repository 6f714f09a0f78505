"""What a run has seen and found. A call is kept only until it has been judged."""

import math
import re
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from .callers import Caller
from .kinds import Kind

SHOWN_FINDINGS = 10


class Cause(Enum):
    FULL_DISK = "the disk was full"
    NO_DESCRIPTORS = "descriptors ran out"
    KILL = "a fork server or keeper was killed"
    SERVER_DOWN = "an upstream server was down"
    BROKEN_FILE = "the agent file was broken"


class Check(Enum):
    ANSWERS = "One right answer or an explained error"
    CROSSING = "Nothing crosses a role, tenant or subject"
    SECRETS = "No key or hidden text gets out"
    APPROVALS = "Only what its own approver granted runs"
    AUDIT = "Every call that ran is in the audit trail"
    PROCESSES = "Processes end where they began"
    DESCRIPTORS = "Descriptors end where they began"
    STEADY_MEMORY = "Memory after the last tenth is within 10% of that after the second"
    MEMORY_FALLS = "Memory falls back"
    DISTURBANCES = "Every disturbance and kind of call happened"


class Line(NamedTuple):
    """Of the audit trail."""

    event: str
    outcome: str | None
    call_id: str
    approved_by: str | None
    hosts: list[str]
    blocked: list[str]


@dataclass(slots=True)
class Call:
    number: int
    caller: Caller
    kind: Kind
    modern: bool
    tool: str
    # A path, a host or a size.
    target: str
    # Which versions of the edited agent, and editions of the config, may answer it.
    versions: range = range(1)
    editions: range = range(1)
    sent: float = field(default_factory=time.monotonic)
    ended: float = math.inf
    # Whether each is an error, and its text, with a large result's filler compared and not kept.
    answers: list[tuple[bool, str]] = field(default_factory=list)
    # What was wrong with the exchange itself.
    fault: str = ""
    is_granted: bool = False
    # The owner of each folder in which it left a mark.
    marks: list[str] = field(default_factory=list)
    # Each mock host that it reached, and the key that arrived there.
    visits: list[tuple[str, str]] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)

    @property
    def label(self) -> str:
        return f"{self.caller.name}-{self.number}"

    @property
    def arguments(self) -> dict[str, str]:
        if self.tool == "read_file":
            return {"path": self.target}
        return {"text": f"{self.label} {self.target}".strip()}

    def __str__(self) -> str:
        return f"{self.kind} {self.label} {self.target} ({era(self.modern)})"


@dataclass
class Window:
    cause: Cause
    # `None` for all of them.
    tenant: str | None
    start: float = field(default_factory=time.monotonic)
    end: float = math.inf


@dataclass(frozen=True)
class Holdings:
    processes: int = 0
    descriptors: int = 0
    megabytes: float = 0
    # What each descriptor leads to.
    targets: tuple[str, ...] = ()


@dataclass
class Evidence:
    title: str
    planned_calls: int
    sent: int = 0
    # By number, the oldest first.
    unjudged: dict[int, Call] = field(default_factory=dict)
    windows: list[Window] = field(default_factory=list)
    # Disturbances whose effect was seen.
    happened: Counter[str] = field(default_factory=Counter)
    # Calls that did what their kind is for, by kind, role and era.
    kinds_seen: Counter[tuple[Kind, str, bool]] = field(default_factory=Counter)
    causes: Counter[Cause] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    findings: Counter[Check] = field(default_factory=Counter)
    examples: defaultdict[Check, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    # At the start, the most of each during the traffic, and after the idle minute.
    first: Holdings = Holdings()
    peak: Holdings = Holdings()
    last: Holdings = Holdings()
    # The gateway's memory after each tenth of the calls.
    tenths: list[float] = field(default_factory=list)
    sleepers: int = 0
    seconds: float = 0
    # The soak's own part of all the processor time that the traffic took.
    own_share: float = 0
    exit_status: int | None = None

    def find(self, check: Check, text: str) -> None:
        """Keeps one of each sort, so that a common one does not hide a rare one."""
        self.findings[check] += 1
        sort = re.sub(r"[\da-f_-]{32,}|\d+|ann|bob|shared|apart|^.*? got|'\w+ ", "", text[:600])
        if len(examples := self.examples[check]) < SHOWN_FINDINGS and sort not in examples:
            examples[sort] = f"{check.value}: {text[:600]}"
            print(f"FAILED {examples[sort]}", file=sys.stderr)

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
            and window.tenant in (None, call.caller.tenant)
            and window.start <= call.ended + after
            and call.sent <= window.end
            for window in self.windows
        )


def era(modern: bool) -> str:
    return "no session" if modern else "in a session"
