"""The gateway's memory after each tenth of the calls, and its bounds."""

import statistics
import sys
import time
from collections.abc import Iterator

from .evidence import Evidence

# A tenth is measured by the samples in this last part of it.
MEASURED_PART = 0.25
MOST_CHANGE = 0.10
# Sessions keep a minute of answers, so the second tenth must end well after the first minute.
FEWEST_CALLS_TO_JUDGE = 300_000
# The allocator keeps some of what a flood made it ask for.
ALLOWANCE_MEGABYTES = 8
# In a long run the warm level includes a minute of answers, which could hide a leak.
MOST_KEPT_MEGABYTES = 48


class Meter:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.samples: list[float] = []
        self.started = time.monotonic()

    def sample(self, megabytes: float) -> None:
        """A tenth's samples end with the first after it, so it always has one."""
        evidence, tenths = self.evidence, self.evidence.tenths
        progress = 10 * evidence.sent / evidence.planned_calls
        while len(tenths) < 10 and progress >= len(tenths) + 1 - MEASURED_PART:
            self.samples.append(megabytes)
            if progress < len(tenths) + 1:
                return
            tenths.append(statistics.median(self.samples))
            print(
                f"tenth {len(tenths)}: {evidence.sent:,} calls in "
                f"{time.monotonic() - self.started:.0f} s, {tenths[-1]:.1f} MB "
                f"({min(self.samples):.1f} to {max(self.samples):.1f} in {len(self.samples)} "
                f"samples), {evidence.findings.total():,} findings",
                file=sys.stderr,
            )
            self.samples = []


def can_judge(evidence: Evidence) -> bool:
    return evidence.planned_calls >= FEWEST_CALLS_TO_JUDGE


def change(evidence: Evidence) -> float:
    return evidence.tenths[9] / evidence.tenths[1] - 1


def stays_steady(evidence: Evidence) -> Iterator[str]:
    if can_judge(evidence) and abs(change(evidence)) > MOST_CHANGE:
        second, last = evidence.tenths[1], evidence.tenths[9]
        yield f"{second:.1f} MB after the second tenth, and {last:.1f} MB after the last"


def falls_back(evidence: Evidence) -> Iterator[str]:
    warm, last = evidence.tenths[0], evidence.last.megabytes
    if last > warm + ALLOWANCE_MEGABYTES:
        yield f"{warm:.0f} MB when warm, and {last:.0f} MB at the end"
    if last > (first := evidence.first.megabytes) + MOST_KEPT_MEGABYTES:
        yield f"{first:.0f} MB at the start, and {last:.0f} MB at the end"
