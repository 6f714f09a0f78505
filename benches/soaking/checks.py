"""What must hold of a run as a whole. Each check yields what it finds wrong."""

from collections import Counter
from collections.abc import Iterator

from . import memory
from .callers import GROUPS, WITH_SERVER
from .evidence import Check, Evidence, era
from .kinds import MIX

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
# A caller of each role, in a tenant that every kind of call fits.
PIONEERS = [caller for caller in GROUPS if caller.tenant == WITH_SERVER[0]]


def judge_run(evidence: Evidence) -> None:
    for check, findings in {
        Check.PROCESSES: processes,
        Check.DESCRIPTORS: descriptors,
        Check.STEADY_MEMORY: memory.stays_steady,
        Check.MEMORY_FALLS: memory.falls_back,
        Check.DISTURBANCES: disturbances,
    }.items():
        for text in findings(evidence):
            evidence.find(check, text)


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


def disturbances(evidence: Evidence) -> Iterator[str]:
    yield from (f"{name} never happened" for name in DISTURBANCES if not evidence.happened[name])
    for kind in MIX:
        for caller in filter(kind.fits, PIONEERS):
            for modern in (True, False):
                if not evidence.kinds_seen[kind, caller.role, modern]:
                    yield f"no call of {kind} did what it is for ({caller.role}, {era(modern)})"
