"""A run's figures as a Markdown table, then what the checks found."""

import re
from collections import Counter

from harness.report import figure, header, row

from .answers import cause_of_error, is_right
from .checks import DISTURBANCES, kinds_seen, warm_megabytes
from .evidence import Cause, Evidence, Manner
from .site import SERVER_TOOL, TENANTS

SHOWN_FINDINGS = 10
KINDS = {
    "Agents that raised": ["Fail"],
    "Agents that hung": ["Hang"],
    "Agents that crashed": ["Crash"],
    "Agents that flooded stdout, stderr or their result": ["Stdout", "Stderr", "Result"],
    "Agents that left sleepers": ["Fork"],
    "Calls to an upstream server": [SERVER_TOOL],
}


def show(evidence: Evidence, findings: dict[str, list[str]]) -> None:
    print(evidence.title)
    header("What", "Figure")
    show_calls(evidence)
    for name, label in DISTURBANCES.items():
        row(label, f"{evidence.happened[name]:,}")
    row("Calls that left a mark", f"{len(evidence.marks):,}")
    row("Audit lines", f"{len(evidence.trail):,}")
    show_holdings(evidence)
    for name, found in findings.items():
        row(name, f"**FAILED**, {len(found):,} findings" if found else "passed")
    for name, found in findings.items():
        # One of each sort, so that a common one does not hide a rare one.
        sorts = {re.sub(r"[\da-f-]{36}|\d+|^\w+ |'\w+ ", "", text): text for text in found}
        for text in list(sorts.values())[:SHOWN_FINDINGS]:
            print(f"\n{name}: {text[:600]}")


def show_calls(evidence: Evidence) -> None:
    calls = evidence.calls
    row(f"Calls, from {len(TENANTS)} tenants", f"{len(calls):,} in {evidence.seconds:.0f} s")
    row("Of those, in a session", f"{sum(not call.modern for call in calls):,}")
    row("Right answers", f"{sum(map(is_right, calls)):,}")
    causes = Counter(cause_of_error(call, evidence) for call in calls)
    for cause in Cause:
        row(f"Errors because {cause.value}", f"{causes[cause]:,}")
    manners = Counter(call.manner for call in calls)
    for manner in (Manner.CANCELS, Manner.DROPS, Manner.BREAKS_OFF):
        row(f"Calls {manner.value}", f"{manners[manner]:,}")
    seen = kinds_seen(evidence)
    for label, tools in KINDS.items():
        count = sum(seen[tool, Manner.WAITS, modern] for tool in tools for modern in (True, False))
        row(label, f"{count:,}")


def show_holdings(evidence: Evidence) -> None:
    first, last, samples = evidence.first, evidence.last, [it for _, it in evidence.samples]
    peak = max(it.processes for it in samples)
    row("Processes: start, peak, end", f"{first.processes}, {peak}, {last.processes}")
    peak = max(it.descriptors for it in samples)
    row("Descriptors: start, peak, end", f"{first.descriptors}, {peak}, {last.descriptors}")
    most = max(it.megabytes for it in samples)
    memory = first.megabytes, warm_megabytes(evidence), most, last.megabytes
    row("The gateway's memory: start, warm, peak, end", ", ".join(map(figure, memory)) + " MB")
