"""Reads the marks, the audit trail and the log as they grow, and has each call judged in time."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .callers import approver_of
from .evidence import Check, Evidence, Line
from .namespaces import SCRATCH
from .site import HIDDEN_START, KEY_START, STATE, Site
from .tails import Tail
from .verdicts import ABANDONED_SECONDS, judge

# By then a call has left all that it will. Anything later is found as belonging to no call.
SETTLED_SECONDS = 2 * ABANDONED_SECONDS
LOG = SCRATCH / "home/gateway.log"
AUDIT_LINES = "Audit lines"


class Ledger:
    def __init__(self, site: Site, evidence: Evidence) -> None:
        self.site, self.evidence = site, evidence
        self.trail, self.log = Tail(site.trail), Tail(LOG)
        self.marks: dict[Path, Tail] = {}
        self.owners: dict[Path, str] = {}
        self.marks_of: defaultdict[str, list[Path]] = defaultdict(list)
        self.awaited: set[bytes] = set()
        self.log_ending = b""
        self.next_to_judge = 1

    def catch_up(self) -> None:
        self.read_log()
        self.read_marks()
        # Reading the trail frees pages of a disk that is meant to be full.
        if not self.site.filler.exists():
            settled = time.monotonic() - SETTLED_SECONDS
            self.read_trail()
            self.judge_calls(ended_by=settled)

    def close(self) -> None:
        """Once the gateway has exited."""
        self.catch_up()
        self.judge_calls(ended_by=math.inf)
        # Blanks are all that is left of a line that did not fit, if none came after it.
        if rest := self.trail.rest().strip():
            self.evidence.find(Check.AUDIT, f"the trail ends in {rest[:60]!r}")
        for folder in ("data", "home", "agents", "kept"):
            for path in (SCRATCH / folder).rglob("*"):
                if path.is_file() and path != LOG:
                    self.search(path.read_bytes(), str(path))
        self.search(self.log.rest(), "the log")

    def judge_calls(self, ended_by: float) -> None:
        evidence, calls = self.evidence, self.evidence.unjudged
        while (call := calls.get(self.next_to_judge)) and call.ended <= ended_by:
            judge(calls.pop(call.number), evidence, self.site.keys[call.caller.group])
            self.next_to_judge += 1
        if call:
            evidence.windows = [it for it in evidence.windows if it.end >= call.sent]

    def search(self, text: bytes, where: str) -> None:
        for start in (KEY_START, HIDDEN_START):
            if (at := text.find(start.encode())) >= 0:
                self.evidence.find(Check.SECRETS, f"{where} has {text[at : at + 60]!r}")

    def read_log(self) -> None:
        new = self.log.take()
        self.search(new, "the log")
        self.awaited = {words for words in self.awaited if words not in new}
        self.log_ending = (self.log_ending + new[-2000:])[-2000:]

    def watch_log(self, words: str) -> Callable[[], bool]:
        """Tells whether `words` have been logged since now."""
        self.read_log()
        self.awaited.add(words.encode())

        def is_logged() -> bool:
            self.read_log()
            return words.encode() not in self.awaited

        return is_logged

    def read_marks(self) -> None:
        for pattern in ("*/*/data/marks", "*/*/subjects/*/data/marks"):
            for path in STATE.glob(pattern):
                for label in self.marks.setdefault(path, Tail(path)).take().decode().split():
                    self.note_mark(path, label)

    def note_mark(self, path: Path, label: str) -> None:
        caller, _, number = label.rpartition("-")
        if path not in self.owners:
            tenant, role, folder, *_ = path.relative_to(STATE).parts
            # A subject's folder is named by a digest, so it belongs to whoever came first.
            subject = [caller.rpartition(".")[2]] if folder == "subjects" else []
            self.owners[path] = ".".join([tenant, role, *subject])
            self.marks_of[self.owners[path]].append(path)
        if (call := self.evidence.unjudged.get(int(number))) and call.label == label:
            call.marks.append(self.owners[path])
        else:
            self.evidence.find(Check.ANSWERS, f"{label} ran, and no such call was open")

    def read_trail(self) -> None:
        new = self.trail.take()
        self.search(new, "the audit trail")
        for text in new.splitlines():
            self.evidence.counts[AUDIT_LINES] += 1
            try:
                self.note_line(json.loads(text))
            except (ValueError, KeyError, TypeError):
                self.evidence.find(Check.AUDIT, f"a line does not parse: {text!r}")

    def note_line(self, line: Any) -> None:
        if line["event"] == "admin":
            if line["subject"] != approver_of(line["tenant"]):
                self.evidence.find(Check.APPROVALS, f"a stranger decided: {line}")
            return
        if not (call := self.evidence.unjudged.get(int(line["trace_id"], 16))):
            return self.evidence.find(Check.AUDIT, f"no such call was open: {line}")
        caller = call.caller
        written = [line[name] for name in ("tenant", "role", "subject", "tool", "arguments")]
        if written != [caller.tenant, caller.role, caller.subject, call.tool, call.arguments]:
            self.evidence.find(Check.AUDIT, f"{call} got a line of {written}")
        facts = line["event"], line["outcome"], line["call_id"], line.get("approved_by")
        call.lines.append(Line(*facts, line.get("hosts", []), line.get("blocked", [])))
