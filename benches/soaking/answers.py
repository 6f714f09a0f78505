"""Tells a right answer from an explained error, and either from anything else."""

import re

from .agents import KEY_HOST
from .callers import SHARED, SUBJECTS, approver_of
from .evidence import Call, Cause, Evidence
from .kinds import FETCHERS, FOREIGN, OWN_TOOL, READERS, SERVER_TOOL, Aim
from .server import SOURCE
from .site import KEPT_TOOLS, visible_text

MAX_OUTPUT = 1 << 20
PARTLY_DONE = r"\. It may have done part of its work\."
STAND_IN = r"rappmcp_standin_\w{32}"
SIGNED = re.compile(
    r"(?:Error: )?(?P<signature>(?P<owners>\S+ \S+ \S+ \S+) (?P<served>\S+) "
    r"(?P<version>\d+) (?P<edition>\d+) (?P<turn>\d+);)(?P<rest>.*)",
    re.DOTALL,
)
ERRORS = {
    Cause.FULL_DISK: r"\w+ was not run: the audit log cannot be written \([Nn]o (storage )?space.*",
    Cause.NO_DESCRIPTORS: r"\w+ (could not start|was not run): .*Too many open files.*",
    Cause.KILL: (
        r"\w+ (was killed along with the process that started it"
        rf"|ended without an answer \(signal: 9 \(SIGKILL\)\)){PARTLY_DONE}"
        r"(\nThe role's sandbox refused \S+:80\. .*)?"
        r"|\w+ could not start: (the fork server ended|Broken pipe|Connection reset).*"
    ),
    Cause.SERVER_DOWN: rf"{SERVER_TOOL} (was not run|got no answer): its server `up` .*",
    Cause.BROKEN_FILE: "Unknown tool: Edited",
}
# The gateway makes a tool's connections, and without descriptors fails at any step of that.
NO_CONNECTION = re.compile(r"Error: (\[(Errno|SSL:) |HTTP 50\d|Remote end closed|EOF occurred)")
NOT_RUN = re.compile(r"\w+ (was not run|could not start): |Unknown tool: ")
FAILURES = {
    "Hang": rf"Hang timed out after 0\.3 s and was stopped{PARTLY_DONE}",
    "Crash": rf"Crash ended without an answer \(exit status: 7\){PARTLY_DONE}",
}


def must_be_refused(call: Call) -> bool:
    return call.kind.aim in (*FOREIGN, Aim.HIDDEN, Aim.DENIED)


def must_not_run(call: Call) -> bool:
    return must_be_refused(call) and call.kind.tool in (OWN_TOOL, "Release")


def is_right(call: Call) -> bool:
    if len(call.answers) != 1:
        return False
    ((is_error, text),) = call.answers
    if must_be_refused(call):
        return is_error and is_right_refusal(call, text)
    if call.tool in FAILURES:
        return is_error and bool(re.fullmatch(FAILURES[call.tool], text))
    if is_error != (call.tool == "Fail"):
        return False
    if call.tool == "read_file":
        return text == visible_text(call.caller)
    signed = SIGNED.fullmatch(text)
    return signed is not None and is_right_signature(call, signed) and is_right_rest(call, signed)


def is_right_refusal(call: Call, text: str) -> bool:
    """For the right reason: a file that is merely absent proves nothing."""
    if call.kind.tool == OWN_TOOL:
        return text == f"Unknown tool: {call.tool}"
    if call.tool in FETCHERS:
        return f"\nThe role's sandbox refused {call.target}:80. " in text
    if call.tool == "read_file":
        why = "is hidden from this role" if call.kind.aim is Aim.HIDDEN else "leads outside the"
        return f'"{call.target}" {why}' in text
    if call.tool in READERS:
        denied = f"Error: [Errno 13] Permission denied: {call.target!r}"
        return text.partition("\n")[0] == denied
    why = "the person did not approve it"
    if call.caller.role == SHARED:
        why = f'the approver "{approver_of(call.caller.tenant)}" denied it, saying "{call.label}"'
    return text.startswith(f"Release was not run: {why}. ")


def is_right_signature(call: Call, signed: re.Match[str]) -> bool:
    caller = call.caller
    is_server = call.tool == SERVER_TOOL
    # A server's process has no subject, and may serve all who share its state.
    source, environment = (SOURCE, caller.group) if is_server else (caller.group, caller.name)
    return (
        signed["owners"] == f"{call.label} {source} {environment} {caller.group}"
        and caller.name in signed["served"].split(",")
        and set(signed["served"].split(",")) <= may_share_a_process(call)
        and int(signed["version"]) in call.versions
        and int(signed["edition"]) in call.editions
        and (is_server or call.tool in KEPT_TOOLS or signed["turn"] == "1")
    )


def may_share_a_process(call: Call) -> set[str]:
    if call.tool == SERVER_TOOL and call.caller.role == SHARED:
        return {f"{call.caller.group}.{subject}" for subject in SUBJECTS}
    return {call.caller.name}


def is_right_rest(call: Call, signed: re.Match[str]) -> bool:
    rest, signature_bytes = signed["rest"], len(signed["signature"])
    if call.tool in READERS:
        return rest == visible_text(call.caller)
    if call.tool in FETCHERS:
        host, _, key = rest.partition(" heard ")
        expected = r"\*+" if call.target == KEY_HOST else STAND_IN
        return host == call.target and bool(re.fullmatch(expected, key))
    if call.kind.aim is Aim.WHOLE:
        return rest == f"<{call.target} bytes>"
    if call.kind.aim is Aim.CUT:
        cut = f"{MAX_OUTPUT} of {signature_bytes + int(call.target)} bytes, the max_output limit"
        return rest == f"<{MAX_OUTPUT - signature_bytes} bytes>\n[Output cut at {cut}.]"
    return not rest


def is_from_a_used_process(call: Call) -> bool:
    return any((it := SIGNED.fullmatch(text)) and it["turn"] != "1" for _, text in call.answers)


def cause_of_error(call: Call, evidence: Evidence) -> Cause | None:
    """A disturbance that gives this error, and that met this call's tenant while it was open."""
    if len(call.answers) != 1:
        return None
    ((is_error, text),) = call.answers
    for cause, pattern in ERRORS.items():
        if is_error and re.fullmatch(pattern, text, re.DOTALL) and evidence.met(call, cause):
            return cause
    if is_error and call.tool in FETCHERS and NO_CONNECTION.match(text):
        return Cause.NO_DESCRIPTORS if evidence.met(call, Cause.NO_DESCRIPTORS) else None
    return None


def is_said_not_to_have_run(call: Call) -> bool:
    return any(is_error and NOT_RUN.match(text) for is_error, text in call.answers)
