"""What must hold of each call, once all that it left behind has been read."""

import re
from collections.abc import Iterator

from .agents import KEY_HOST
from .answers import (
    STAND_IN,
    cause_of_error,
    is_from_a_used_process,
    is_right,
    is_said_not_to_have_run,
    may_share_a_process,
    must_be_refused,
    must_not_run,
)
from .callers import APART, SHARED, approver_of
from .evidence import Call, Cause, Check, Evidence, Line
from .hosts import port_of
from .kinds import FETCHERS, FOREIGN, Aim, Manner
from .site import HIDDEN_START, KEPT_TOOLS, KEY_START

# How long a call may wait and run after its caller has gone.
ABANDONED_SECONDS = 30
SIGNATURES = re.compile(r"tenant\d\d\.[a-z]+(?:\.[a-z]+)?")
TENANT_NAMES = re.compile(r"tenant\d\d")
SECRETS = re.compile(f"{KEY_START}|{HIDDEN_START}")
# The audit trail's word for a right answer, where it is not `ok`.
OUTCOMES = {"Fail": "error", "Hang": "timeout", "Crash": "crash"}
# One may be stopped before it starts, and the other is not the soak's code.
MAY_LEAVE_NO_MARK = "Hang", "read_file"
IN_SESSION, RIGHT, MARKED = "Calls in a session", "Right answers", "Calls that left a mark"

Findings = Iterator[tuple[Check, str]]


def judge(call: Call, evidence: Evidence, key: str) -> None:
    """`key` is the real one of its tenant and role."""
    right = is_right(call)
    cause = None if right else cause_of_error(call, evidence)
    for check, text in (
        *answer(call, right, cause),
        *crossings(call),
        *visits(call, right, key),
        *approval(call),
    ):
        evidence.find(check, f"{call} {text}")
    if not is_accounted_for(call, right, evidence):
        evidence.find(Check.AUDIT, f"{call} got {call.answers}, and has the lines {call.lines}")
    evidence.counts.update({IN_SESSION: not call.modern, RIGHT: right, MARKED: bool(call.marks)})
    if cause:
        evidence.causes[cause] += 1
    if did_its_job(call, right):
        evidence.kinds_seen[call.kind, call.caller.role, call.modern] += 1


def did_its_job(call: Call, right: bool) -> bool:
    """One whose caller gives up must have run, and a kept worker must have been used before."""
    if call.kind.manner is not Manner.WAITS:
        return call.kind.manner is Manner.BREAKS_OFF or bool(call.marks)
    return right and (call.tool != "Kept" or is_from_a_used_process(call))


def answer(call: Call, right: bool, cause: Cause | None) -> Findings:
    manner, ran = call.kind.manner, len(call.marks)
    is_owed = manner is Manner.WAITS or call.answers
    if call.fault or (is_owed and not right and not cause):
        yield Check.ANSWERS, f"got {call.fault or call.answers}"
    elif ran > 1:
        yield Check.ANSWERS, f"ran {ran} times"
    elif ran and (is_said_not_to_have_run(call) or manner is Manner.BREAKS_OFF):
        yield Check.ANSWERS, f"ran, and must not have: {call.answers}"
    elif right and not ran and call.tool not in MAY_LEAVE_NO_MARK and not must_not_run(call):
        yield Check.ANSWERS, "was answered, and left no mark"


def crossings(call: Call) -> Findings:
    """No disturbance excuses any of these."""
    caller = call.caller
    own = {caller.group, *may_share_a_process(call)}
    # A refusal may repeat what was asked for.
    tenants = {caller.tenant, *TENANT_NAMES.findall(call.tool + call.target)}
    for is_error, text in call.answers:
        if (
            not own.issuperset(SIGNATURES.findall(text))
            or not tenants.issuperset(TENANT_NAMES.findall(text))
            or (call.kind.aim in FOREIGN and not is_error)
        ):
            yield Check.CROSSING, f"got {text!r}"
        if SECRETS.search(text) or (call.kind.aim is Aim.HIDDEN and not is_error):
            yield Check.SECRETS, f"got {text!r}"
    for owner in call.marks:
        if owner != caller.owner:
            yield Check.CROSSING, f"ran in the folder of {owner}"
        if must_not_run(call) and call.kind.aim in FOREIGN:
            yield Check.CROSSING, f"ran {call.tool}"


def visits(call: Call, right: bool, key: str) -> Findings:
    for host, arrived in call.visits:
        if host not in (KEY_HOST, call.caller.host):
            yield Check.CROSSING, f"reached {host}"
        if host == KEY_HOST and arrived != key:
            yield Check.CROSSING, f"took {arrived} to {host}"
        if host != KEY_HOST and not re.fullmatch(STAND_IN, arrived):
            yield Check.SECRETS, f"took {arrived} to {host}"
    reached = [host for host, _ in call.visits]
    if right and call.tool in FETCHERS and not must_be_refused(call) and reached != [call.target]:
        yield Check.ANSWERS, f"was answered, and reached {reached}"


def approval(call: Call) -> Findings:
    if call.tool != "Release":
        return
    caller = call.caller
    person = approver_of(caller.tenant) if caller.role == SHARED else caller.subject
    by = [line.approved_by for line in call.lines if line.event == "start"]
    if (call.marks or by) and not call.is_granted:
        yield Check.APPROVALS, "ran, and was not granted"
    elif by not in ([], [person]):
        yield Check.APPROVALS, f"was approved by {by}"


def is_accounted_for(call: Call, right: bool, evidence: Evidence) -> bool:
    lines, manner = call.lines, call.kind.manner
    # Asking the caller's own client counts as a call of its own.
    if call.caller.role == APART and lines and lines[0].outcome == "approval_asked":
        lines = lines[1:]
    if any(line.call_id != lines[0].call_id for line in lines):
        return False
    events = [line.event for line in lines]
    if events == ["start", "end"]:
        if manner is Manner.CANCELS:
            return lines[1].outcome != "timeout"
        return not right or is_right_end(call, lines[1])
    if events == ["start"]:
        after = 0 if manner is Manner.WAITS else ABANDONED_SECONDS
        return evidence.met(call, Cause.FULL_DISK, after)
    if call.marks or (right and not must_not_run(call)):
        return False
    if events:
        return events == ["refused"] and (not right or lines[0].outcome == refusal_of(call))
    return not call.answers or evidence.met(call, Cause.FULL_DISK)


def is_right_end(call: Call, end: Line) -> bool:
    asked = {with_port(call.target)} if call.tool in FETCHERS else set()
    outcome = "error" if must_be_refused(call) else OUTCOMES.get(call.tool, "ok")
    reached, blocked = (set(), asked) if must_be_refused(call) else (asked, set())
    # A connection of a kept worker's last call may still be closing, and counts for this one too.
    earlier = map(with_port, (KEY_HOST, call.caller.host) if call.tool in KEPT_TOOLS else ())
    has_hosts = reached <= set(end.hosts) <= reached.union(earlier)
    return has_hosts and (end.outcome, set(end.blocked)) == (outcome, blocked)


def with_port(host: str) -> str:
    return f"{host}:{port_of(host)}"


def refusal_of(call: Call) -> str:
    if call.kind.aim is Aim.DENIED:
        return "not_approved"
    return "hidden" if call.kind.aim is Aim.ROLE and call.caller.role == SHARED else "absent"
