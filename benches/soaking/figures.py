"""A run's figures as a Markdown table, then what the checks found."""

from collections.abc import Callable

from harness.report import figure, header, row

from . import memory
from .approvers import FOREIGN_DECISIONS
from .callers import CALLERS, TENANTS
from .checks import DISTURBANCES
from .evidence import Cause, Check, Evidence
from .kinds import FETCHERS, FOREIGN, OWN_TOOL, READERS, SERVER_TOOL, Aim, Kind, Manner
from .ledger import AUDIT_LINES
from .site import KEPT_TOOLS
from .verdicts import IN_SESSION, MARKED, RIGHT

# Of the calls that did what their kind is for.
KINDS: dict[str, Callable[[Kind], bool]] = {
    "Calls to a kept worker": lambda it: it.tool in KEPT_TOOLS,
    "Calls to an upstream server": lambda it: it.tool == SERVER_TOOL,
    "Others' tools that were unknown": lambda it: it.tool == OWN_TOOL and it.aim in FOREIGN,
    "Own files read": lambda it: it.tool in READERS and it.aim is Aim.OWN,
    "Hidden files refused": lambda it: it.aim is Aim.HIDDEN,
    "Others' files refused": lambda it: it.tool in READERS and it.aim in FOREIGN,
    "Listed hosts reached": lambda it: it.tool in FETCHERS and it.aim is Aim.OWN,
    "Others' hosts refused": lambda it: it.tool in FETCHERS and it.aim in FOREIGN,
    "Requests with a key": lambda it: it.aim is Aim.KEY,
    "Approvals granted": lambda it: it.aim is Aim.GRANTED,
    "Approvals denied": lambda it: it.aim is Aim.DENIED,
    "Large results that came whole": lambda it: it.aim is Aim.WHOLE,
    "Large results that were cut": lambda it: it.aim is Aim.CUT and it.manner is Manner.WAITS,
    "Agents that raised": lambda it: it.tool == "Fail",
    "Agents that hung": lambda it: it.tool == "Hang",
    "Agents that crashed": lambda it: it.tool == "Crash",
    "Agents that flooded stdout or stderr": lambda it: it.tool in ("Stdout", "Stderr"),
    "Agents that left sleepers": lambda it: it.tool == "Fork",
    "Calls cancelled": lambda it: it.manner is Manner.CANCELS,
    "Calls dropped after the request": lambda it: it.manner is Manner.DROPS,
    "Calls dropped within the request": lambda it: it.manner is Manner.BREAKS_OFF,
}


def show(evidence: Evidence) -> None:
    print(evidence.title)
    header("What", "Figure")
    show_calls(evidence)
    for name, label in DISTURBANCES.items():
        row(label, f"{evidence.happened[name]:,}")
    for label in (FOREIGN_DECISIONS, MARKED, AUDIT_LINES):
        row(label, f"{evidence.counts[label]:,}")
    show_holdings(evidence)
    for check in Check:
        row(check.value, verdict(check, evidence))
    for examples in evidence.examples.values():
        for text in examples.values():
            print(f"\n{text}")


def verdict(check: Check, evidence: Evidence) -> str:
    if check is Check.STEADY_MEMORY and not memory.can_judge(evidence):
        return f"not judged: that takes {memory.FEWEST_CALLS_TO_JUDGE:,} calls"
    found = evidence.findings[check]
    return f"**FAILED**, {found:,} findings" if found else "passed"


def show_calls(evidence: Evidence) -> None:
    callers = f"{len(CALLERS)} callers in {len(TENANTS)} tenants"
    row(f"Calls, from {callers}", f"{evidence.sent:,} in {evidence.seconds:.0f} s")
    row("The soak's own share of the processor time", f"{evidence.own_share:.0%}")
    for label in (IN_SESSION, RIGHT):
        row(label, f"{evidence.counts[label]:,}")
    for cause in Cause:
        row(f"Errors because {cause.value}", f"{evidence.causes[cause]:,}")
    for label, is_counted in KINDS.items():
        seen = evidence.kinds_seen.items()
        row(label, f"{sum(count for (kind, _, _), count in seen if is_counted(kind)):,}")


def show_holdings(evidence: Evidence) -> None:
    moments = evidence.first, evidence.peak, evidence.last
    row("Processes: start, peak, end", ", ".join(str(it.processes) for it in moments))
    row("Descriptors: start, peak, end", ", ".join(str(it.descriptors) for it in moments))
    megabytes = ", ".join(figure(it.megabytes) for it in moments)
    row("The gateway's memory: start, peak, end", f"{megabytes} MB")
    row("After each tenth", f"{', '.join(map(figure, evidence.tenths))} MB")
    row("From the second tenth to the last", f"{memory.change(evidence):+.1%}")
