"""What must hold of a run. Each check yields what it finds wrong."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from .answers import OUTCOMES, cause_of_error, is_right, is_said_not_to_have_run
from .evidence import Call, Cause, Evidence, Manner
from .site import SERVER_TOOL
from .traffic import MIX

# The allocator keeps some of what a flood made it ask for.
MEMORY_ALLOWANCE_MEGABYTES = 8
# In a long run the warm level includes a minute of answers, which could hide a leak.
MOST_KEPT_MEGABYTES = 48
# How long a call may wait and run after its caller has gone.
ABANDONED_SECONDS = 30
DISTURBANCES = {
    "edit_agent": "Good edits of an agent",
    "break_agent": "Broken edits of an agent",
    "edit_config": "Good edits of the config",
    "break_config": "Broken edits of the config",
    "kill_fork_server": "Fork servers killed",
    "kill_keeper": "Keepers killed",
    "kill_upstream": "Upstream servers killed",
    "fill_disk": "Times that the audit log's disk was full",
    "exhaust_descriptors": "Times that descriptors ran out",
}


def answers(evidence: Evidence) -> Iterator[str]:
    runs = Counter(text for text, _ in evidence.marks)
    for call in evidence.calls:
        right, ran = is_right(call), runs[call.text]
        is_owed = call.manner is Manner.WAITS or call.answers
        if call.fault or (is_owed and not right and not cause_of_error(call, evidence)):
            yield f"{describe(call)} got {call.fault or call.answers}"
        elif ran > 1:
            yield f"{describe(call)} ran {ran} times"
        elif ran and (is_said_not_to_have_run(call) or call.manner is Manner.BREAKS_OFF):
            yield f"{describe(call)} ran, and must not have: {call.answers}"
        elif right and not ran and call.tool not in ("Hang", SERVER_TOOL):
            yield f"{describe(call)} was answered, and left no mark"


def tenants(evidence: Evidence) -> Iterator[str]:
    for call in evidence.calls:
        if any(set(re.findall(r"tenant\d\d", text)) - {call.tenant} for _, text in call.answers):
            yield f"{describe(call)} got {call.answers}"
    for text, tenant in evidence.marks:
        if not text.startswith(f"{tenant}-"):
            yield f"{text} ran in the folder of {tenant}"


def audit(evidence: Evidence) -> Iterator[str]:
    lines: defaultdict[str, list[tuple[Any, ...]]] = defaultdict(list)
    for text in evidence.trail:
        try:
            line = json.loads(text)
            fields = (line[name] for name in ("event", "outcome", "tenant", "tool", "call_id"))
            lines[line["arguments"]["text"]].append(tuple(fields))
        except (ValueError, KeyError):
            # Blanks are all that is left of a line that did not fit, if none came after it.
            if text.strip() or text is not evidence.trail[-1]:
                yield f"a line does not parse: {text[:60]!r}...{text[-60:]!r}"
    marked = {text for text, _ in evidence.marks}
    for call in evidence.calls:
        own = lines.pop(call.text, [])
        if not is_accounted_for(call, own, call.text in marked, evidence):
            yield f"{describe(call)} got {call.answers}, and has the lines {own}"
    yield from (f"{text} was never sent, and has lines" for text in lines)


def is_accounted_for(
    call: Call, lines: list[tuple[Any, ...]], is_marked: bool, evidence: Evidence
) -> bool:
    if any(line[2:] != (call.tenant, call.tool, lines[0][4]) for line in lines):
        return False
    events, right = [line[0] for line in lines], is_right(call)
    after = 0 if call.manner is Manner.WAITS else ABANDONED_SECONDS
    if events == ["start", "end"]:
        outcome = lines[1][1]
        if call.manner is Manner.CANCELS:
            return bool(outcome != "timeout")
        return not right or bool(outcome == OUTCOMES.get(call.tool, "ok"))
    if events == ["start"]:
        return evidence.met(call, Cause.FULL_DISK, after)
    if is_marked or right:
        return False
    if events:
        return events == ["refused"]
    return not call.answers or evidence.met(call, Cause.FULL_DISK)


def processes(evidence: Evidence) -> Iterator[str]:
    if evidence.sleepers:
        yield f"{evidence.sleepers} sleepers outlived their calls"
    if evidence.last.processes != evidence.first.processes:
        yield f"{evidence.first.processes} at the start, and {evidence.last.processes} at the end"
    if evidence.exit_status != 0:
        yield f"the gateway's exit status after SIGTERM is {evidence.exit_status}"


def descriptors(evidence: Evidence) -> Iterator[str]:
    if (last := evidence.last.descriptors) > (first := evidence.first.descriptors):
        new = Counter(evidence.last.targets) - Counter(evidence.first.targets)
        yield f"{first} at the start, and {last} at the end; new are {sorted(new.elements())}"


def memory(evidence: Evidence) -> Iterator[str]:
    warm, last = warm_megabytes(evidence), evidence.last.megabytes
    if last > warm + MEMORY_ALLOWANCE_MEGABYTES:
        yield f"{warm:.0f} MB when warm, and {last:.0f} MB at the end"
    if last > (first := evidence.first.megabytes) + MOST_KEPT_MEGABYTES:
        yield f"{first:.0f} MB at the start, and {last:.0f} MB at the end"


def warm_megabytes(evidence: Evidence) -> float:
    early = len(evidence.calls) // 10
    return next((it for calls, it in evidence.samples if calls >= early), evidence.last).megabytes


def disturbances(evidence: Evidence) -> Iterator[str]:
    yield from evidence.unrecovered
    yield from (f"{name} never happened" for name in DISTURBANCES if not evidence.happened[name])
    seen = kinds_seen(evidence)
    for tool, manner in MIX:
        for modern in (True, False):
            if not seen[tool, manner, modern]:
                yield f"no {tool} call ({manner.value}, {era(modern)}) did what it is for"


def kinds_seen(evidence: Evidence) -> Counter[tuple[str, Manner, bool]]:
    """Calls that got their right answer, or that ran although their caller gave up."""
    marked = {text for text, _ in evidence.marks}
    return Counter(
        (call.tool, call.manner, call.modern)
        for call in evidence.calls
        if is_right(call)
        or call.manner is Manner.BREAKS_OFF
        or (call.manner is not Manner.WAITS and call.text in marked)
    )


def describe(call: Call) -> str:
    return f"{call.tool} {call.text} ({call.manner.value}, {era(call.modern)})"


def era(modern: bool) -> str:
    return "no session" if modern else "in a session"


ALL: dict[str, Callable[[Evidence], Iterator[str]]] = {
    "One right answer or an explained error": answers,
    "Nothing crosses tenants": tenants,
    "Every call that ran is in the audit trail": audit,
    "Processes end where they began": processes,
    "Descriptors end where they began": descriptors,
    "Memory falls back": memory,
    "Every disturbance happened": disturbances,
}
