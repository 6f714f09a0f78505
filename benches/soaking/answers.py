"""Tells a right answer from an explained error, and either from anything else."""

import re

from .agents import FLOOD_BYTES
from .evidence import Call, Cause, Evidence
from .site import SERVER_TOOL

MAX_OUTPUT = 1 << 20
PARTLY_DONE = r"\. It may have done part of its work\."
SIGNED = re.compile(r"(\S+) (\S+) (\S+) (\S+) (\S+) (\d+) (\d+);")
ERRORS = {
    Cause.FULL_DISK: r"\w+ was not run: the audit log cannot be written \([Nn]o (storage )?space.*",
    Cause.NO_DESCRIPTORS: r"\w+ (could not start|was not run): .*Too many open files.*",
    Cause.KILL: (
        r"\w+ (was killed along with the process that started it"
        rf"|ended without an answer \(signal: 9 \(SIGKILL\)\)){PARTLY_DONE}"
        r"|\w+ could not start: (the fork server ended|Broken pipe|Connection reset).*"
    ),
    Cause.SERVER_DOWN: rf"{SERVER_TOOL} (was not run|got no answer): its server `up` .*",
    Cause.BROKEN_FILE: "Unknown tool: Edited",
}
NOT_RUN = re.compile(r"\w+ (was not run|could not start): |Unknown tool: ")
# The audit trail's word for a right answer, where it is not `ok`.
OUTCOMES = {"Fail": "error", "Hang": "timeout", "Crash": "crash"}


def is_right(call: Call) -> bool:
    if len(call.answers) != 1:
        return False
    ((is_error, text),) = call.answers
    if is_error != (call.tool in OUTCOMES):
        return False
    if call.tool == SERVER_TOOL:
        return text == call.text
    if call.tool == "Hang":
        return bool(
            re.fullmatch(rf"Hang timed out after 0\.3 s and was stopped{PARTLY_DONE}", text)
        )
    if call.tool == "Crash":
        crashed = rf"Crash ended without an answer \(exit status: 7\){PARTLY_DONE}"
        return bool(re.fullmatch(crashed, text))
    if not (signed := SIGNED.search(text)):
        return False
    version, edition = int(signed[6]), int(signed[7])
    expected = f"{call.text} {' '.join([call.tenant] * 4)} {version} {edition};"
    if call.tool == "Fail":
        expected = f"Error: {expected}"
    if call.tool == "Result":
        cut = f"{MAX_OUTPUT} of {len(expected) + FLOOD_BYTES} bytes, the max_output limit"
        expected += f"<{MAX_OUTPUT} bytes>\n[Output cut at {cut}.]"
    return text == expected and version in call.versions and edition in call.editions


def cause_of_error(call: Call, evidence: Evidence) -> Cause | None:
    """A disturbance that gives this error, and that met this call's tenant while it was open."""
    if len(call.answers) != 1:
        return None
    ((is_error, text),) = call.answers
    for cause, pattern in ERRORS.items():
        if is_error and re.fullmatch(pattern, text, re.DOTALL) and evidence.met(call, cause):
            return cause
    return None


def is_said_not_to_have_run(call: Call) -> bool:
    return any(is_error and NOT_RUN.match(text) for is_error, text in call.answers)
